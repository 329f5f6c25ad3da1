// The one place where FLOPs are counted. Every op and every derivative that multiplies matrices
// ends in one of these kernels. The counts are those of the plain algorithms, whatever a kernel
// saves by Winograd's or by skipping what a causal mask hides.
#include "profiler/kernels.h"
#include "tensor/primitives.h"
#include "tensor/primitives/convolution.h"
#include "tensor/primitives/packed_convolution.h"
#include "tensor/primitives/packed_linear.h"
#include "tensor/primitives/recurrent.h"

namespace wherry::detail::profiler {
namespace {

/// 0 for an operand that was left out.
double elements(const WherryTensor& tensor) {
  double count = tensor.rank >= 0 ? 1 : 0;
  for (int dim = 0; dim < tensor.rank; ++dim) count *= static_cast<double>(tensor.shape[dim]);
  return count;
}

double size(const WherryTensor& tensor, int dim) {
  return static_cast<double>(tensor.shape[dim < 0 ? dim + tensor.rank : dim]);
}

/// Each element of the result is a sum over the last axis of the first input.
double product(const WherryCall& call) {
  return elements(call.outputs[0]) * size(call.inputs[0], -1);
}

/// In every direction, each place of the features meets each element of the weight.
double convolution(const WherryTensor& features, const WherryTensor& weight) {
  return elements(features) / size(features, 1) * elements(weight);
}

/// With `qkv` at q, k and v, for so many products as wide as a key and as wide as a value.
double attention(const WherryTensor* qkv, int with_keys, int with_values) {
  const double scores = elements(qkv[0]) / size(qkv[0], -1) * size(qkv[1], -2);
  return scores * (with_keys * size(qkv[0], -1) + with_values * size(qkv[2], -1));
}

double recurrence(const WherryCall& call, const WherryTensor& projection) {
  return size(call.outputs[0], 0) * (elements(call.inputs[1]) + elements(projection));
}

double multiplications(const Primitive& primitive, const WherryCall& call) {
  using namespace primitives;
  const auto is = [&](const Primitive& other) { return primitive.name() == other.name(); };
  const WherryTensor* const inputs = call.inputs;
  if (is(kMatmul) || is(kPackedLinear)) return product(call);
  if (is(kConvolution) || is(kPackedConvolution)) return convolution(call.outputs[0], inputs[1]);
  if (is(kTransposedConvolution)) return convolution(inputs[0], inputs[1]);
  if (is(kConvolutionWeightGradient)) return convolution(inputs[1], call.outputs[0]);
  if (is(kAttention)) return attention(inputs, 1, 1);
  // The scores are computed again, and each of the two products has two derivatives.
  if (is(kAttentionBackward)) return attention(inputs + 1, 3, 2);
  if (is(kRecurrence)) return recurrence(call, inputs[3]);
  if (is(kRecurrenceBackward)) return recurrence(call, inputs[2]);
  return 0;
}

}  // namespace

double flops_of(const Primitive& primitive, const WherryCall& call) {
  return 2 * multiplications(primitive, call);
}

}  // namespace wherry::detail::profiler
