#include "wherry/contractions.h"

#include "ops/overwrite.h"
#include "ops/terms.h"
#include "tensor/complex_parts.h"
#include "wherry/products.h"

namespace wherry {

using namespace detail;

namespace {

Dims counting(int64_t first, int64_t count) {
  Dims numbers;
  while (numbers.size() < count) numbers.push_back(first + numbers.size());
  return numbers;
}

/// The shape with ones in front up to `rank`, and a further 1 after or before each size.
Shape spaced(const Shape& shape, int64_t rank, bool is_outer) {
  Shape result = Shape::filled(2 * (rank - shape.size()), 1);
  for (const int64_t size : shape) result.append(is_outer ? Shape{size, 1} : Shape{1, size});
  return result;
}

}  // namespace

Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b) {
  WHERRY_OP(tensordot, a, b, dims_a, dims_b);
  check(dims_a.size() == dims_b.size(), "the dimensions ", dims_a, " and ", dims_b,
        " differ in number");
  check(a.dtype() == b.dtype(), "the operands are ", a.dtype(), " and ", b.dtype(),
        ". Convert one with to().");
  for (const int64_t dim : dims_a) existing_dim(dim, a.dim());
  const DimSet summed_a = dim_set(dims_a, a.dim());
  const DimSet summed_b = dim_set(dims_b, b.dim());
  Dims labels_b = counting(a.dim(), b.dim());
  for (int64_t i = 0; i < dims_a.size(); ++i) {
    const int64_t size_a = a.size(dims_a[i]);
    const int64_t size_b = b.size(dims_b[i]);
    check(size_a == size_b || size_a == 1 || size_b == 1, "dimension ", dims_a[i], " of shape ",
          a.shape(), " and dimension ", dims_b[i], " of shape ", b.shape(), " differ in size");
    labels_b[wrap_dim(dims_b[i], b.dim())] = wrap_dim(dims_a[i], a.dim());
  }
  Dims output;
  for (int64_t label = 0; label < a.dim() + b.dim(); ++label) {
    if (!(label < a.dim() ? summed_a[label] : summed_b[label - a.dim()])) output.push_back(label);
  }
  return contiguous(contract({{a, counting(0, a.dim())}, {b, labels_b}}, output));
}

Tensor tensordot(const Tensor& a, const Tensor& b, int64_t dims) {
  WHERRY_NAMED_OP("tensordot.count", tensordot, a, b, dims);
  check(dims >= 0 && dims <= std::min(a.dim(), b.dim()), "the shapes ", a.shape(), " and ",
        b.shape(), " cannot be summed over ", dims, " dimensions");
  return tensordot(a, b, counting(-dims, dims), counting(0, dims));
}

Tensor inner(const Tensor& input, const Tensor& other) {
  WHERRY_OP(inner, input, other);
  if (input.dim() == 0 || other.dim() == 0) return input * other;
  check(input.size(-1) == other.size(-1), "the shapes ", input.shape(), " and ", other.shape(),
        " differ in their last size");
  return tensordot(input, other, -1, -1);
}

Tensor chain_matmul(const std::vector<Tensor>& matrices) {
  WHERRY_OP(chain_matmul, matrices);
  check(!matrices.empty(), "the list of matrices is empty");
  std::vector<Term> terms;
  for (const Tensor& matrix : matrices) {
    const int64_t at = std::ssize(terms);
    check(matrix.dim() == 2, "tensor ", at, " has shape ", matrix.shape(), ", and is no matrix");
    const Shape& before = matrices[std::max<int64_t>(at - 1, 0)].shape();
    check(at == 0 || before[1] == matrix.size(0), "the shapes ", before, " and ", matrix.shape(),
          " cannot be multiplied");
    terms.push_back({matrix, {at, at + 1}});
  }
  if (matrices.size() == 1) return clone(matrices[0]);
  return contiguous(contract(std::move(terms), {0, std::ssize(matrices)}));
}

Tensor kron(const Tensor& input, const Tensor& other) {
  WHERRY_OP(kron, input, other);
  const int64_t rank = std::max(input.dim(), other.dim());
  const Tensor blocks = reshape(contiguous(input), spaced(input.shape(), rank, true)) *
                        reshape(contiguous(other), spaced(other.shape(), rank, false));
  Shape shape;
  for (int64_t dim = 0; dim < rank; ++dim) {
    shape.push_back(product(blocks.shape(), 2 * dim, 2 * dim + 2));
  }
  return reshape(blocks, shape);
}

Tensor trace(const Tensor& input) {
  WHERRY_OP(trace, input);
  check(input.dim() == 2, "the input must be a matrix, but its shape is ", input.shape());
  return sum(diagonal(input));
}

Tensor addmv(const Tensor& input, const Tensor& mat, const Tensor& vec, Scalar beta, Scalar alpha) {
  WHERRY_OP(addmv, input, mat, vec, beta, alpha);
  check(input.dim() <= 1 && mat.dim() == 2 && vec.dim() == 1,
        "a vector, a matrix and a vector are needed, but the shapes are ", input.shape(), ", ",
        mat.shape(), " and ", vec.shape());
  return squeeze(addmm(unsqueeze(input, -1), mat, unsqueeze(vec, 1), beta, alpha), 1);
}

Tensor addr(const Tensor& input, const Tensor& vec1, const Tensor& vec2, Scalar beta,
            Scalar alpha) {
  WHERRY_OP(addr, input, vec1, vec2, beta, alpha);
  const Dtype dtype = promote_types(input.dtype(), promote_types(vec1.dtype(), vec2.dtype()));
  check(is_differentiable(dtype) || !is_differentiable(promote_types(beta.dtype(), alpha.dtype())),
        "beta and alpha must be integers, since the tensors are ", dtype);
  const Tensor column = to(vec1, wide(dtype));
  const Tensor products = outer(equals(alpha, 1) ? column : column * alpha, to(vec2, wide(dtype)));
  check(broadcasts_to(input.shape(), products.shape()), "the input's shape ", input.shape(),
        " does not broadcast to the product's, ", products.shape());
  // With no weight the input is not read, but still has a gradient.
  if (equals(beta, 0))
    return to(records({input}) ? products + zero_(clone(input)) : products, dtype);
  return to(add_(to(products, wide(dtype)), input, beta), dtype);
}

Tensor addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, Scalar beta,
              Scalar alpha) {
  WHERRY_OP(addbmm, input, batch1, batch2, beta, alpha);
  check(batch1.dim() == 3 && batch2.dim() == 3 && batch1.size(0) == batch2.size(0) &&
            batch1.size(2) == batch2.size(1),
        "the shapes ", batch1.shape(), " and ", batch2.shape(),
        " are not those of two batches of matrices that can be multiplied");
  return addmm(input, flatten(transpose(batch1, 0, 1), 1), flatten(batch2, 0, 1), beta, alpha);
}

#define WHERRY_DEFINE_IN_PLACE(name)                                                        \
  Tensor name##_(const Tensor& input, const Tensor& left, const Tensor& right, Scalar beta, \
                 Scalar alpha) {                                                            \
    WHERRY_OP(name##_, input, left, right, beta, alpha);                                    \
    return overwrite(input, name(input, left, right, beta, alpha));                         \
  }
WHERRY_DEFINE_IN_PLACE(addmv)
WHERRY_DEFINE_IN_PLACE(addr)
WHERRY_DEFINE_IN_PLACE(addmm)
WHERRY_DEFINE_IN_PLACE(addbmm)
WHERRY_DEFINE_IN_PLACE(baddbmm)
#undef WHERRY_DEFINE_IN_PLACE

}  // namespace wherry
