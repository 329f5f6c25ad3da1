// The primitives, and the contract of each one's kernel, written `inputs; attributes -> outputs`.
//
// Plug-ins are built against these contracts, so a kernel that needs another takes a new name.
//
// For all of them:
// - Operands may have any strides unless they are called dense (row-major with no gaps).
// - `x?` may be absent. Outputs hold garbage on entry unless they are called updated.
// - An output overlaps an input only where that is said, and then element for element.
// - A kernel is not launched when all its outputs are empty, but an input may be empty.
// - "Floating" is float16, bfloat16, float32 or float64. The "wide" dtype of a half type is
//   float32, in which it is computed; any other floating dtype is its own wide dtype.
// - Indices are int64 and the kernel checks them all, and does so before it updates an output.
// - The bits of a result depend on the operands' values, shapes and strides, never on the threads.
// - `stream` is a host int64[2], {seed, offset}. Element i of the output, in row-major order, draws
//   from Philox4x32-10 as formulas/philox.h lays down. Each launch has an offset of its own.
//
// The elementwise primitives are not listed here: each formula in formulas/ is one, under its
// kName, and has a second under kName + "_backward" when formulas::kHasBackwardKernel says so.
//   operands...; compute dtype -> result
//   grad, saved value, the operands after the first...; compute dtype -> the first's gradient
// The inputs broadcast to the output and have any dtypes. They are converted to the compute dtype
// (float32, float64 or int64), and the result to the output's. The output may be an input.
#pragma once

#include "tensor/primitive.h"

namespace wherry::primitives {

/// source -> result. Broadcasts, and converts between any dtypes: to bool by `!= 0`, between
/// integers by wrapping, from floating to integer by truncation. Strides may be negative.
inline const Primitive kCopy("copy");

/// ; start, step -> dense [n] of any dtype but bool. The attributes are integers for an integer
/// result and reals for a floating one, whose elements are computed in double.
inline const Primitive kArange("arange");

/// stream; low, high (reals) -> dense floating in [low, high), also after rounding to a half type.
inline const Primitive kUniform("uniform");
/// stream; mean, deviation (reals) -> dense floating.
inline const Primitive kNormal("normal");
/// stream; low, high -> dense int64 in [low, high).
inline const Primitive kRandomIntegers("random_integers");
/// dense floating x, stream; p (a real below 1) -> dense x / (1 - p) times a mask of 0 and 1. The
/// mask depends on the stream and the position alone, so backward is this same launch.
inline const Primitive kDropout("dropout");

/// x -> dense result of x's rank, reduced over the axes where its size is 1. A floating result has
/// x's dtype or its wide one, and the error of a sum grows no faster than pairwise summation's.
/// Sums and products of integers and bools are int64. Extremes keep the dtype, propagate NaN and
/// never see an empty x.
inline const Primitive kSum("sum");
inline const Primitive kProduct("product");
inline const Primitive kMax("max");
inline const Primitive kMin("min");

/// dense x [outer, n, inner], n > 0; largest -> dense values and indices [outer, inner] of the
/// first extreme along n. NaN beats every number.
inline const Primitive kArgExtreme("arg_extreme");

/// dense x [outer, n, inner], floating or int64 -> the same, scanned along n in double or int64.
inline const Primitive kCumulativeSum("cumulative_sum");
inline const Primitive kCumulativeProduct("cumulative_product");

/// dense x [rows, n]; descending -> dense values and indices [rows, k], the first k <= n of each
/// row in stable order. NaN is the largest value.
inline const Primitive kSort("sort");

/// dense bool mask [n] -> dense [count], the positions of its `count` true elements.
inline const Primitive kNonzero("nonzero");

/// source, index of the same rank; dim -> result of index's shape, as `gather`.
inline const Primitive kGather("gather");
/// index, values of index's shape; dim, accumulate -> updated destination, as `scatter_` or
/// `scatter_add_`. Repeated indices act in row-major order.
inline const Primitive kScatter("scatter");

/// source [d1 .. dk, rest...], k dense indices [n]; negative indices count from the end ->
/// result [n, rest...].
inline const Primitive kTake("take");
/// values [n, rest...], k dense indices [n]; negative indices count from the end, accumulate ->
/// updated destination [d1 .. dk, rest...]. Repeated indices act in order.
inline const Primitive kPut("put");

/// a [batch..., m, k], b [batch..., k, n], dense bias? [n] -> dense [batch..., m, n]. One dtype,
/// any but bool. The batch shapes are equal, perhaps through zero strides, and k may be 0.
inline const Primitive kMatmul("matmul");

/// dense floating x [rows, n]; logarithm -> dense softmax, or its logarithm, of each row.
inline const Primitive kSoftmax("softmax");
/// dense grad, dense result of the forward launch; logarithm -> dense gradient of x.
inline const Primitive kSoftmaxBackward("softmax_backward");

/// dense floating x [rows, n], dense weight? and bias? [n] of x's dtype; epsilon (real) ->
/// dense result, and wide mean and inverse deviation [rows].
inline const Primitive kLayerNorm("layer_norm");
/// dense grad, x, weight?, mean, inverse deviation -> dense gradients of x?, weight? and bias?.
inline const Primitive kLayerNormBackward("layer_norm_backward");

/// dense floating logits [rows, classes], dense targets [rows]; ignored target -> wide dense
/// losses [rows], 0 where ignored, and the wide log-sum-exp of each row in two parts [rows, 2]:
/// the row's maximum, and the logarithm of the sum after subtracting it.
inline const Primitive kCrossEntropy("cross_entropy");
/// wide grad [rows], logits, targets, log-sum-exp; ignored target -> dense gradient of the logits.
inline const Primitive kCrossEntropyBackward("cross_entropy_backward");

/// floating q [b, h, l, d], k [b, g, s, d], v [b, g, s, e], mask? [b, h, l, s], stream?;
/// scale (real), causal, dropout (a real below 1) -> result [b, h, l, e], and the dense wide
/// log-sum-exp of each row of scores [b, h, l, 2], in two parts as for cross-entropy.
/// g divides h, and each head of k and v serves a run of h / g heads of q.
/// The last stride of every operand but the mask is 1, and no size is 0. A bool mask keeps where it
/// is true, and one of q's dtype is added. Causal keeps column j of row i when j <= i. A row that
/// keeps nothing gives zeros. Dropout, with the stream, equals kDropout on the dense [b, h, l, s]
/// probabilities. Scratch memory is linear in l and s, or bounded by a constant.
inline const Primitive kAttention("attention");
/// grad, q, k, v, mask?, stream?, result, log-sum-exp; the same attributes -> gradients of q, k, v.
inline const Primitive kAttentionBackward("attention_backward");

}  // namespace wherry::primitives
