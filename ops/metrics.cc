#include "wherry/metrics.h"

#include <cmath>

#include "ops/op.h"
#include "ops/widened.h"
#include "tensor/primitives/distances.h"
#include "wherry/indexing.h"
#include "wherry/patterns.h"
#include "wherry/products.h"
#include "wherry/rearranging.h"

namespace wherry {

using namespace detail;

namespace {

/// Some of the points of `a` [batch, features, p] against all those of `b` [batch, features, r].
/// The features come first, so that however few they are, the loops run along the points.
struct Block {
  Tensor of_a(const Tensor& a) const { return narrow(of_b(a), 2, point, points); }
  Tensor of_b(const Tensor& b) const { return narrow(b, 0, batch, batches); }
  /// Its part of [batch, p, r].
  Tensor of_pairs(const Tensor& pairs) const { return narrow(of_b(pairs), 1, point, points); }
  /// [batch, features, p, r].
  Tensor differences(const Tensor& a, const Tensor& b) const {
    return unsqueeze(of_a(a), 3) - unsqueeze(of_b(b), 2);
  }

  int64_t batch;
  int64_t batches;
  int64_t point;
  int64_t points;
};

/// All the differences at once could fill the memory. A block's fit a cache, or keep a GPU busy.
template <class Visit>
void for_each_block(const Tensor& a, const Tensor& b, Visit visit) {
  if (a.numel() == 0 || b.numel() == 0) return;
  const int64_t budget = a.device().is_cpu() ? 1 << 18 : 1 << 25;
  const int64_t points = std::max<int64_t>(budget / (b.size(1) * b.size(2)), 1);
  const int64_t batches = std::max<int64_t>(points / a.size(2), 1);
  for (int64_t batch = 0; batch < a.size(0); batch += batches) {
    for (int64_t point = 0; point < a.size(2); point += points) {
      visit(Block{batch, std::min(batches, a.size(0) - batch), point,
                  std::min(points, a.size(2) - point)});
    }
  }
}

/// `grad` times the slope of each distance in each of its differences.
Tensor pulls(const Tensor& differences, const Tensor& distances, const Tensor& grad, double p) {
  if (p == 1) return sign(differences) * grad;
  if (std::isinf(p)) return sign(differences) * (abs(differences) == distances) * grad;
  const Tensor is_zero = distances == 0;
  const Tensor divisors = masked_fill(distances, is_zero, 1);
  if (p == 2) return differences * masked_fill(grad / divisors, is_zero, 0);
  const Tensor ratios = masked_fill(abs(differences) / divisors, differences == 0, 1);
  return sign(differences) * pow(ratios, p - 1) * grad;
}

void distances_backward(Backward& pass, double p) {
  const Tensor a = pass.saved(0);
  const Tensor b = pass.saved(1);
  const Tensor distances = pass.saved(2);
  Tensor grad_a = zeros(a.shape(), a.options());
  Tensor grad_b = zeros(b.shape(), b.options());
  if (p > 0) {
    for_each_block(a, b, [&](const Block& block) {
      const Tensor each = pulls(block.differences(a, b), unsqueeze(block.of_pairs(distances), 1),
                                unsqueeze(block.of_pairs(pass.grad()), 1), p);
      if (pass.needs(0)) copy_(block.of_a(grad_a), sum(each, 3));
      if (pass.needs(1)) sub_(block.of_b(grad_b), sum(each, 2));
    });
  }
  pass.give(0, std::move(grad_a));
  pass.give(1, std::move(grad_b));
}

/// Which of the pairs are read. The distances of the others may be anything.
enum class Pairs : std::uint8_t { kAll, kAboveDiagonal };

/// Whether the features fill a kernel's vectors better than the points of the smaller set would.
bool goes_by_rows(const Tensor& x1, const Tensor& x2, double p) {
  constexpr int64_t kManyPoints = 32;
  const int64_t points = std::min(x1.size(-2), x2.size(-2));
  return p == 0 || (points < kManyPoints && (x2.size(-2) < 4 || x1.size(-1) >= 2 * points));
}

Tensor direct_distances(const Tensor& x1, const Tensor& x2, Shape batch, double p, Pairs pairs) {
  const bool is_common = p == 1 || p == 2 || std::isinf(p);
  const bool by_rows = (is_common || p == 0) && goes_by_rows(x1, x2, p) &&
                       has_kernel(primitives::kRowDistances, x1.device());
  const auto stacked = [&](const Tensor& x) {
    Shape shape = batch;
    shape.append({x.size(-2), x.size(-1)});
    return view(contiguous(expand(x, shape)), {checked_numel(batch), x.size(-2), x.size(-1)});
  };
  const auto by_feature = [&](const Tensor& x) {
    return by_rows ? transpose(stacked(x), 1, 2) : stacked(transpose(x, -1, -2));
  };
  const Tensor a = by_feature(x1);
  const Tensor b = x2.is_same(x1) ? a : by_feature(x2);
  const Tensor distances = allocate(Shape{a.size(0), a.size(2), b.size(2)}, a.dtype(), a.device());
  if (by_rows) {
    launch(primitives::kRowDistances, {transpose(alias(a), 1, 2), transpose(alias(b), 1, 2)},
           {distances}, {p, pairs == Pairs::kAboveDiagonal});
  } else if (is_common && has_kernel(primitives::kDistances, a.device())) {
    launch(primitives::kDistances, {a, b}, {distances}, {p});
  } else {
    const NoGradGuard no_grad;
    if (a.size(1) == 0) zero_(distances);
    for_each_block(a, b, [&](const Block& block) {
      copy_(block.of_pairs(distances), norm(block.differences(a, b), p, 1));
    });
  }
  record({distances}, {a, b}, {a, b, distances},
         [p](Backward& pass) { distances_backward(pass, p); });
  batch.append({a.size(2), b.size(2)});
  return view(distances, batch);
}

/// Two more columns bring the squared lengths into the one product.
Tensor distances_by_product(const Tensor& x1, const Tensor& x2) {
  const Tensor squares1 = sum(square(x1), -1, true);
  const Tensor squares2 = sum(square(x2), -1, true);
  const Tensor squares = matmul(cat({x1 * -2, squares1, ones_like(squares1)}, -1),
                                transpose(cat({x2, ones_like(squares2), squares2}, -1), -1, -2));
  Tensor distances = alias(squares);
  sqrt_(clamp_min_(distances, 0));
  record({distances}, {squares}, {distances}, [](Backward& pass) {
    const Tensor distances = pass.saved(0);
    pass.give(0, pass.grad() / mul_(masked_fill(distances, distances == 0, INFINITY), 2));
  });
  return distances;
}

Tensor shrinkage(const Tensor& input, double p, int64_t dim, double maxnorm) {
  check(p > 0, "p must be positive, but it is ", p);
  check(maxnorm >= 0, "maxnorm cannot be negative, but is ", maxnorm);
  check(input.dim() >= 2, "the tensor needs two dimensions, but its shape is ", input.shape());
  Dims others;
  while (others.size() < input.dim()) others.push_back(others.size());
  others.erase(wrap_dim(dim, input.dim()));
  const Tensor norms = norm(input.is_complex() ? input : widened(input), p, others, true);
  return where(norms > maxnorm, maxnorm / (norms + 1e-7), 1);
}

}  // namespace

Tensor dist(const Tensor& input, const Tensor& other, double p) {
  WHERRY_OP(dist, input, other, p);
  return norm(input - other, p);
}

Tensor cdist(const Tensor& x1, const Tensor& x2, double p, std::string_view compute_mode) {
  WHERRY_OP(cdist, x1, x2, p, compute_mode);
  const bool always = compute_mode == "use_mm_for_euclid_dist";
  const bool never = compute_mode == "donot_use_mm_for_euclid_dist";
  check<ValueError>(always || never || compute_mode == "use_mm_for_euclid_dist_if_necessary", "'",
                    compute_mode, "' is no compute_mode");
  check(x1.dim() >= 2 && x2.dim() >= 2 && x1.size(-1) == x2.size(-1),
        "the operands must be matrices with as many columns, but their shapes are ", x1.shape(),
        " and ", x2.shape());
  check(x1.dtype() == x2.dtype(), "the operands are ", x1.dtype(), " and ", x2.dtype(),
        ". Convert one with to().");
  check(p >= 0, "p cannot be negative, but is ", p);
  const Shape batch =
      broadcast_shapes(x1.shape().slice(0, x1.dim() - 2), x2.shape().slice(0, x2.dim() - 2));
  constexpr int64_t kFewRows = 25;
  const bool multiplies =
      p == 2 && !never && (always || std::max(x1.size(-2), x2.size(-2)) > kFewRows);
  return to(multiplies ? distances_by_product(widened(x1), widened(x2))
                       : direct_distances(widened(x1), widened(x2), batch, p, Pairs::kAll),
            x1.dtype());
}

Tensor pdist(const Tensor& input, double p) {
  WHERRY_OP(pdist, input, p);
  check(input.dim() == 2, "the input must be a matrix, but its shape is ", input.shape());
  check(p >= 0, "p cannot be negative, but is ", p);
  const Tensor points = widened(input);
  // Each band of rows meets only those from its first one on, which saves half the work.
  constexpr int64_t kBands = 8;
  const int64_t count = input.size(0);
  const int64_t height = std::max<int64_t>(count / kBands + 1, 128);
  std::vector<Tensor> bands;
  for (int64_t first = 0; first < count || bands.empty(); first += height) {
    const Tensor rest = first == 0 ? points : slice(points, 0, first, count);
    const Tensor band = rest.size(0) <= height ? rest : narrow(rest, 0, 0, height);
    const Tensor all = direct_distances(band, rest, {}, p, Pairs::kAboveDiagonal);
    const Tensor pairs = triu_indices(all.size(0), all.size(1), 1, {.device = input.device()});
    bands.push_back(index(all, {pairs[0], pairs[1]}));
  }
  return to(bands.size() == 1 ? bands[0] : cat(bands), input.dtype());
}

Tensor renorm(const Tensor& input, double p, int64_t dim, double maxnorm) {
  WHERRY_OP(renorm, input, p, dim, maxnorm);
  return contiguous(to(input * shrinkage(input, p, dim, maxnorm), input.dtype()));
}

Tensor renorm_(const Tensor& input, double p, int64_t dim, double maxnorm) {
  WHERRY_OP(renorm_, input, p, dim, maxnorm);
  return mul_(input, shrinkage(records({input}) ? clone(input) : input, p, dim, maxnorm));
}

}  // namespace wherry
