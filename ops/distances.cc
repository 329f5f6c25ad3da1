#include "wherry/distances.h"

#include "ops/loss_parts.h"

namespace wherry {

using namespace detail;

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  WHERRY_OP(cosine_similarity, x1, x2, dim, eps);
  check(eps >= 0, "eps must not be negative, but it is ", eps);
  const Precision precision{x1, x2};
  const Shape common = broadcast_shapes(x1.shape(), x2.shape());
  dim = wrap_dim(dim, common.size());
  const auto directions = [&](const Tensor& x) {
    // A vector is normalised once, however many it is compared with.
    Shape shape = Shape::filled(common.size() - x.dim(), 1);
    shape.append(x.shape());
    if (!shape.empty()) shape[dim] = common[dim];
    // With nothing to compare it to, a vector that is only broadcast to its length costs nothing.
    if (x1.numel() == 0 || x2.numel() == 0) shape = common;
    const Tensor vectors = expand(precision.widen(x), shape);
    return vectors / floored(norm(vectors, 2, dim, true), eps);
  };
  return precision.narrow(sum(directions(x1) * directions(x2), dim));
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  WHERRY_OP(pairwise_distance, x1, x2, p, eps, keepdim);
  if (!is_floating_point(result_type(x1, x2))) return norm(x1 - x2 + eps, p, -1, keepdim);
  const Precision precision{x1, x2};
  return precision.narrow(norm(precision.widen(x1) - precision.widen(x2) + eps, p, -1, keepdim));
}

}  // namespace wherry
