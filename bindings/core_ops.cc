// The Python signatures of creation, elementwise ops, views, reductions and products.
#include "bindings/op_families.h"
#include "wherry/elementwise_list.h"

namespace wherry::bindings {
namespace {

// clang-format off
void bind_creation(PyObject* module) {
  bind_ops(module, {
      {kFunction, "empty(*size, **options)", "A tensor whose elements are not yet written."},
      {kFunction, "zeros(*size, **options)", "A tensor of zeros."},
      {kFunction, "ones(*size, **options)", "A tensor of ones."},
      {kFunction, "full(size, fill_value, **options)", "A tensor of one value."},
      {kFunction, "empty_like(input, **options)", "`empty` in the shape and dtype of the input."},
      {kFunction, "zeros_like(input, **options)", "`zeros` in the shape and dtype of the input."},
      {kFunction, "ones_like(input, **options)", "`ones` in the shape and dtype of the input."},
      {kFunction, "full_like(input, fill_value, **options)", "`full` in the shape and dtype of the input."},
      {kFunction, "arange(end, **options)", "Values a step apart, up to but without the end."},
      {kFunction, "arange.start(start, end, step=1, **options)"},
      {kFunction, "linspace(start, end, steps, **options)", "Evenly spaced values, with both ends."},
      {kFunction, "eye(n, m=None, **options)", "A matrix with ones on its diagonal."},
      {kBoth, "clone(input, *, memory_format=None)", "A copy on storage of its own."},
      {kBoth, "clone.format(input, *, memory_format)"},
      {kBoth, "detach(input)", "The same elements, off the tape."},
      {kMethod, "contiguous(input)", "This tensor if it is row-major with no gaps, else a copy that is."},
      {kMethod, "contiguous.format(input, *, memory_format)"},
      {kMethod, "copy_(input, src)", "Overwrites this tensor, broadcasting and converting."},
      {kMethod, "copy_.non_blocking(input, src, non_blocking)"},
      {kMethod, "fill_(input, value)", "Sets every element to one value."},
      {kMethod, "zero_(input)", "Sets every element to zero."},
      {kPrivate, "to.dtype(input, dtype)"},
      {kPrivate, "to.device(input, device)"},
      {kPrivate, "to.non_blocking(input, device, non_blocking)"},
      {kPrivate, "to.format(input, memory_format)"},
  });
}

void bind_elementwise(PyObject* module) {
#define WHERRY_UNARY(name, Formula) {kAll, #name "(input)", "`" #name "` of each element."},
#define WHERRY_BINARY(name, Formula) {kAll, #name "(input, other)", "`" #name "` of each pair of elements, after broadcasting."},
  bind_ops(module, {
      WHERRY_DETAIL_UNARY_OPS(WHERRY_UNARY)
      WHERRY_DETAIL_BINARY_OPS(WHERRY_BINARY)
      {kAll, "add.alpha(input, other, *, alpha)"},
      {kAll, "sub.alpha(input, other, *, alpha)"},
      {kAll, "div.rounded(input, other, *, rounding_mode)"},
      {kAll, "div(input, other, *, rounding_mode=None)"},
      {kAll, "pow(input, exponent)", "Each element raised to a power."},
      {kAll, "bitwise_not(input)", "Flips every bit of an integer, or negates a bool."},
      {kAll, "addcmul(input, tensor1, tensor2, *, value=1)", "`input + value * tensor1 * tensor2`."},
      {kAll, "addcdiv(input, tensor1, tensor2, *, value=1)", "`input + value * tensor1 / tensor2`."},
      {kAll, "lerp(input, end, weight)", "`input + weight * (end - input)`."},
      {kAll, "clamp(input, min=None, max=None)", "Holds each element between the bounds."},
      {kAll, "clamp_min(input, min)", "Raises each element to at least the bound."},
      {kAll, "clamp_max(input, max)", "Lowers each element to at most the bound."},
      {kAll, "masked_fill(input, mask, value)", "The input, with one value where the mask holds."},
      {kFunction, "where(condition, input, other)", "`input` where the condition holds, else `other`."},
      {kAll, "nan_to_num(input, nan=None, posinf=None, neginf=None)", "Replaces NaN and the infinities with finite numbers."},
      {kBoth, "logaddexp(input, other)", "`log(exp(input) + exp(other))`, without overflow."},
      {kBoth, "isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", "`|input - other| <= atol + rtol * |other|`."},
      {kBoth, "allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)", "Whether `isclose` holds everywhere."},
      {kBoth, "equal(input, other)", "Whether the shapes and all the elements are equal."},
      {kPrivate, "gelu(input, approximate='none')", "`input` times the normal distribution function. `approximate` is 'none' or 'tanh'."},
      {kPrivate, "softplus(input, beta=1.0, threshold=20.0)", "`log(1 + exp(beta * input)) / beta`, or `input` where `beta * input` exceeds the threshold."},
      {kPrivate, "silu(input)"},
      {kPrivate, "silu_(input)"},
      {kPrivate, "leaky_relu(input, negative_slope=0.01)"},
      {kPrivate, "leaky_relu_(input, negative_slope=0.01)", "`leaky_relu`, in place."},
      {kPrivate, "elu(input, alpha=1.0)"},
      {kPrivate, "elu_(input, alpha=1.0)", "`elu`, in place."},
      {kPrivate, "hardtanh(input, min_val=-1.0, max_val=1.0)"},
      {kPrivate, "hardtanh_(input, min_val=-1.0, max_val=1.0)", "`hardtanh`, in place."},
  });
#undef WHERRY_BINARY
#undef WHERRY_UNARY
}

void bind_shapes(PyObject* module) {
  bind_ops(module, {
      {kMethod, "view(input, *size)", "The same elements in another shape, never copied."},
      {kBoth, "reshape(input, *shape)", "The same elements in another shape, copied if need be."},
      {kBoth, "flatten(input, start_dim=0, end_dim=-1)", "Merges a run of dimensions."},
      {kBoth, "unflatten(input, dim, sizes)", "Splits one dimension into several."},
      {kBoth, "squeeze(input)", "Drops dimensions of size 1."},
      {kBoth, "squeeze.dim(input, *dim)"},
      {kBoth, "unsqueeze(input, dim)", "Inserts a dimension of size 1."},
      {kBoth, "permute(input, *dims)", "A view with the dimensions in another order."},
      {kBoth, "transpose(input, dim0, dim1)", "A view with two dimensions swapped."},
      {kBoth, "movedim(input, source, destination)", "A view with some dimensions moved."},
      {kBoth, "t(input)", "The transpose of a matrix."},
      {kMethod, "expand(input, *size)", "A view that repeats along dimensions of size 1."},
      {kPrivate, "broadcast_tensors(tensors)"},
      {kBoth, "select(input, dim, index)", "A view of one position along a dimension."},
      {kBoth, "narrow(input, dim, start, length)", "A view of a run of positions along a dimension."},
      {kBoth, "diagonal(input, offset=0, dim1=0, dim2=1)", "A view of a diagonal."},
      {kPrivate, "slice(input, dim, start=None, end=None, step=1)"},
      {kPrivate, "split(input, split_size, dim=0)"},
      {kBoth, "split_with_sizes(input, split_sizes, dim=0)", "Views of consecutive pieces of these sizes."},
      {kBoth, "chunk(input, chunks, dim=0)", "Views of at most this many pieces of one size."},
      {kBoth, "unbind(input, dim=0)", "A view of each position along a dimension."},
      {kFunction, "cat(tensors, dim=0)", "Joins tensors along a dimension that they have."},
      {kFunction, "stack(tensors, dim=0)", "Joins tensors along a new dimension."},
      {kBoth, "flip(input, *dims)", "A copy, reversed along these dimensions."},
      {kMethod, "repeat(input, *repeats)", "A copy, tiled along each dimension."},
      {kAll, "tril(input, diagonal=0)", "A copy with zeros above a diagonal."},
      {kAll, "triu(input, diagonal=0)", "A copy with zeros below a diagonal."},
  });
}

void bind_reductions_and_products(PyObject* module) {
  bind_ops(module, {
      {kBoth, "sum(input, dim=None, keepdim=False, *, dtype=None)", "The sum. Integers and bools give int64."},
      {kBoth, "mean(input, dim=None, keepdim=False, *, dtype=None)", "The mean."},
      {kBoth, "prod(input, dim=None, keepdim=False, *, dtype=None)", "The product."},
      {kBoth, "amax(input, dim=None, keepdim=False)", "The largest value. Ties share the gradient."},
      {kBoth, "amin(input, dim=None, keepdim=False)", "The smallest value. Ties share the gradient."},
      {kBoth, "max(input)", "The largest of all elements, along a dimension with its index, or of two tensors."},
      {kBoth, "min(input)", "The smallest of all elements, along a dimension with its index, or of two tensors."},
      {kBoth, "all(input, dim=None, keepdim=False)", "Whether all the elements differ from zero."},
      {kBoth, "any(input, dim=None, keepdim=False)", "Whether any element differs from zero."},
      {kBoth, "count_nonzero(input, dim=None)", "How many elements differ from zero."},
      {kBoth, "cumsum(input, dim, *, dtype=None)", "The running sum along a dimension."},
      {kBoth, "cumprod(input, dim, *, dtype=None)", "The running product along a dimension."},
      {kBoth, "logsumexp(input, dim, keepdim=False)", "`log(sum(exp(input)))`, without overflow."},
      {kMethod, "sum_to_size(input, *size)", "Sums down to a shape that broadcasts to this one."},
      {kPrivate, "var(input, dim=None, correction=1, keepdim=False)"},
      {kPrivate, "std(input, dim=None, correction=1, keepdim=False)"},
      {kPrivate, "norm(input, p=2, dim=None, keepdim=False)"},
      {kBoth, "matmul(input, other)", "The matrix product, broadcast over leading dimensions."},
      {kBoth, "mm(input, mat2)", "The product of two matrices."},
      {kBoth, "bmm(input, mat2)", "The products of two equal batches of matrices."},
      {kBoth, "mv(input, vec)", "The product of a matrix and a vector."},
      {kBoth, "dot(input, tensor)", "The inner product of two vectors."},
      {kBoth, "addmm(input, mat1, mat2, *, beta=1, alpha=1)", "`beta * input + alpha * mm(mat1, mat2)`."},
      {kBoth, "baddbmm(input, batch1, batch2, *, beta=1, alpha=1)", "`beta * input + alpha * bmm(batch1, batch2)`."},
      {kBoth, "outer(input, vec2)", "The outer product of two vectors."},
      {kPrivate, "linear(input, weight, bias=None)", "`input @ weight.T + bias`."},
  });
}

constexpr std::string_view kAliases[][2] = {
    {"absolute", "abs"}, {"arccos", "acos"}, {"arcsin", "asin"}, {"arctan", "atan"},
    {"arctan2", "atan2"}, {"clip", "clamp"}, {"concat", "cat"}, {"concatenate", "cat"},
    {"divide", "div"}, {"fix", "trunc"}, {"greater", "gt"}, {"greater_equal", "ge"},
    {"less", "lt"}, {"less_equal", "le"}, {"moveaxis", "movedim"}, {"multiply", "mul"},
    {"negative", "neg"}, {"not_equal", "ne"}, {"subtract", "sub"}, {"swapdims", "transpose"},
};

/// The in-place methods that PyTorch has as functions too.
constexpr std::string_view kInPlaceFunctions[] = {
    "abs_", "acos_", "asin_", "atan_", "ceil_", "clamp_", "clamp_max_", "clamp_min_", "clip_", "cos_",
    "cosh_", "erf_", "exp_", "expm1_", "fill_", "fix_", "floor_", "log10_", "log1p_", "log2_", "log_",
    "nan_to_num_", "neg_", "negative_", "reciprocal_", "relu_", "round_", "rsqrt_", "sigmoid_", "sin_",
    "sinh_", "sqrt_", "square_", "tan_", "tanh_", "trunc_", "zero_",
};
// clang-format on

}  // namespace

void bind_core_ops(PyObject* module) {
  bind_creation(module);
  bind_elementwise(module);
  bind_shapes(module);
  bind_reductions_and_products(module);
  for (const auto& [alias, name] : kAliases) bind_alias(module, alias, name);
  for (const std::string_view name : kInPlaceFunctions) publish(module, name);
}

}  // namespace wherry::bindings
