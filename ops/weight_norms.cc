#include "wherry/weight_norms.h"

#include "autograd/interrupts.h"
#include "ops/op.h"
#include "ops/widened.h"
#include "wherry/normalization.h"
#include "wherry/products.h"

namespace wherry {

using namespace detail;

namespace {

/// The weight with a row for each slice along `dim`, which the singular vectors must fit.
Tensor as_matrix(const Tensor& weight, int64_t dim, const Tensor& u, const Tensor& v) {
  const Tensor moved = movedim(weight, dim, 0);
  Tensor matrix = reshape(moved, {moved.size(0), product(moved.shape(), 1, moved.dim())});
  check(u.shape() == matrix.size(0) && v.shape() == matrix.size(1), "the weight is a matrix of ",
        matrix.shape(), " but u and v have shapes ", u.shape(), " and ", v.shape());
  return matrix;
}

}  // namespace

Tensor norm_except_dim(const Tensor& v, int64_t pow, int64_t dim) {
  WHERRY_OP(norm_except_dim, v, pow, dim);
  const auto p = static_cast<double>(pow);
  if (dim == -1) return norm(v, p);
  dim = existing_dim(dim, v.dim());
  // The extra dimension keeps the list from being empty, which would mean all of them.
  Dims others;
  for (int64_t other = 0; other <= v.dim(); ++other) {
    if (other != dim) others.push_back(other);
  }
  return squeeze(norm(unsqueeze(v, -1), p, others, true), -1);
}

Tensor weight_norm(const Tensor& v, const Tensor& g, int64_t dim) {
  WHERRY_OP(weight_norm, v, g, dim);
  const Tensor values = widened(v);
  const Tensor norms = norm_except_dim(values, 2, dim);
  check(g.shape() == norms.shape(), "g must have shape ", norms.shape(), " for a v of shape ",
        v.shape(), ", but it has ", g.shape());
  return to(values * (g / norms), v.dtype());
}

Tensor spectral_norm(const Tensor& weight, const Tensor& u, const Tensor& v, int64_t dim) {
  WHERRY_OP(spectral_norm, weight, u, v, dim);
  // The copies let a later iteration change the vectors before this call's backward pass.
  const auto constant = [](const Tensor& vector) { return clone(widened(detach(vector))); };
  const Tensor values = widened(weight);
  const Tensor largest = dot(constant(u), mv(as_matrix(values, dim, u, v), constant(v)));
  return to(values / largest, weight.dtype());
}

std::vector<Tensor> power_iteration_(const Tensor& weight, const Tensor& u, const Tensor& v,
                                     int64_t iterations, int64_t dim, double eps, bool v_first) {
  WHERRY_OP(power_iteration_, weight, u, v, iterations, dim, eps, v_first);
  check<ValueError>(iterations >= 0, "there cannot be ", iterations, " iterations");
  const NoGradGuard no_grad;
  const Tensor matrix = as_matrix(widened(weight), dim, u, v);
  for (const Tensor& vector : {u, v}) check_writable(vector, false);
  Tensor left = widened(u);
  Tensor right = widened(v);
  Interrupts interrupts;
  for (int64_t iteration = 0; iteration < iterations; ++iteration) {
    interrupts.poll();
    if (!v_first) left = normalize(mv(matrix, right), 2, 0, eps);
    right = normalize(matmul(left, matrix), 2, 0, eps);
    if (v_first) left = normalize(mv(matrix, right), 2, 0, eps);
  }
  return {copy_(u, left), copy_(v, right)};
}

}  // namespace wherry
