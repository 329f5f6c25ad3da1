#include "wherry/counting.h"

#include <cmath>

#include "formulas/arithmetic.h"
#include "ops/apply_formula.h"
#include "ops/comparable.h"
#include "ops/picks.h"
#include "tensor/primitives/uniqueness.h"
#include "wherry/calculus.h"
#include "wherry/indexing.h"
#include "wherry/rearranging.h"
#include "wherry/scans.h"
#include "wherry/searching.h"
#include "wherry/sorting.h"

namespace wherry {

using namespace detail;

namespace {

/// The sum of the weights at each of `length` positions, or the int64 count.
Tensor tally(const Tensor& positions, int64_t length, const Tensor& weights = {}) {
  const Tensor values = weights.defined() ? weights : ones({}, positions.options());
  Tensor totals = zeros(length, values.options());
  write_picks(totals, {Picks::Form::kElements, 0, {positions}}, values, /*accumulate=*/true);
  return totals;
}

struct Range {
  double low;
  double high;
};

Range range_of(const Tensor& input) {
  return {min(input).item<double>(), max(input).item<double>()};
}

/// A range of no width gets `margin` on each side.
Range checked_range(Range range, double margin, int64_t bins) {
  check(bins > 0, "the number of bins must be positive, but it is ", bins);
  checked_numel(bins);
  check(std::isfinite(range.low) && std::isfinite(range.high) && range.low <= range.high,
        "the bins cannot run from ", range.low, " to ", range.high);
  return range.low < range.high ? range : Range{range.low - margin, range.high + margin};
}

/// Whether each element differs from the one before it in its row.
Tensor starts_of_runs(const Tensor& rows) {
  Tensor starts = ones(rows.shape(), {kBool, rows.device()});
  copy_(slice(starts, -1, 1, std::nullopt),
        slice(rows, -1, 1, std::nullopt) != slice(rows, -1, 0, -1));
  return starts;
}

/// A vector that orders as the columns of a matrix do, when they are compared from the top.
Tensor keys_of_columns(Tensor rows) {
  const int64_t count = rows.size(1);
  // A comparison stops at the first difference, and so beats sorting each of many rows.
  constexpr int64_t kFewRows = 4;
  if (rows.size(0) > kFewRows && has_kernel(primitives::kRankColumns, rows.device())) {
    Tensor ranks = allocate(Shape{count}, kInt64, rows.device());
    launch(primitives::kRankColumns, {comparable(rows)}, {ranks});
    return ranks;
  }
  // Each round ranks every row at once and merges them in pairs, so many rows cost few launches.
  check(rows.size(0) == 1 || count <= INT32_MAX, "there are too many slices: ", count);
  while (rows.size(0) > 1) {
    const auto [sorted, order] = sort(rows);
    const Tensor ranks = scatter_(empty_like(order), 1, order, cumsum(starts_of_runs(sorted), 1));
    rows = slice(ranks, 0, 0, std::nullopt, 2) * (count + 1);
    add_(narrow(rows, 0, 0, ranks.size(0) / 2), slice(ranks, 0, 1, std::nullopt, 2));
  }
  return rows[0];
}

/// A matrix off the tape, with a column for each slice along `dim`.
Tensor slices_as_columns(const Tensor& input, int64_t dim) {
  const Shape folded = fold_around(input.shape(), dim);
  check(folded[0] * folded[2] > 0, "the slices of shape ", input.shape(), " along dimension ", dim,
        " are empty");
  return reshape(movedim(alias(input), dim, -1), {folded[0] * folded[2], folded[1]});
}

/// Which run each element of a vector is in, counted from 0.
Tensor numbers_of_runs(const Tensor& starts) {
  if (!has_kernel(primitives::kNumberRuns, starts.device())) return sub_(cumsum(starts, 0), 1);
  Tensor runs = allocate(starts.shape(), kInt64, starts.device());
  launch(primitives::kNumberRuns, {dense(starts)}, {runs});
  return runs;
}

/// The length of each run, from where each begins and the length of them all.
Tensor lengths_of_runs(const Tensor& firsts, int64_t total) {
  Tensor lengths = empty_like(firsts);
  const auto last_of = [](const Tensor& x) { return slice(x, 0, -1, std::nullopt); };
  apply_into<formulas::Sub>(slice(lengths, 0, 0, -1), slice(firsts, 0, 1, std::nullopt),
                            slice(firsts, 0, 0, -1));
  apply_into<formulas::Sub>(last_of(lengths), Scalar(total), last_of(firsts));
  return lengths;
}

/// The first of each run of slices, as they lie in `order`, or in place if that is undefined.
Unique firsts_of_runs(const Tensor& input, std::optional<int64_t> dim, const Tensor& starts,
                      const Tensor& order, bool return_inverse, bool return_counts) {
  const Tensor firsts = true_positions(starts);
  const Tensor chosen = order.defined() ? index_select(order, 0, firsts) : firsts;
  Unique result = {index_select(dim ? input : flatten(input), dim.value_or(0), chosen)};
  if (return_inverse) {
    Tensor runs = numbers_of_runs(starts);
    if (order.defined()) runs = scatter_(empty_like(runs), 0, order, runs);
    result.inverse = dim ? runs : alias(runs, input.shape());
  }
  if (return_counts) result.counts = lengths_of_runs(firsts, starts.numel());
  return result;
}

}  // namespace

Tensor bincount(const Tensor& input, const Tensor& weights, int64_t minlength) {
  WHERRY_OP(bincount, input, weights, minlength);
  check(input.dim() == 1, "the input must be a vector, but its shape is ", input.shape());
  check(category(input.dtype()) == Category::kInteger || input.numel() == 0,
        "the input must be integers, but it is ", input.dtype());
  check(minlength >= 0, "minlength cannot be negative, but is ", minlength);
  if (input.numel() == 0) return zeros(minlength, {kInt64, input.device()});
  const Tensor positions = to(input, kInt64);
  const std::vector<int64_t> ends = stack({min(positions), max(positions)}).to_vector<int64_t>();
  check(ends[0] >= 0, "the input cannot be negative, but holds ", ends[0]);
  const int64_t length = std::max(checked_numel(ends[1]) + 1, minlength);
  if (!weights.defined()) return tally(positions, length);
  check_real(weights, "the weights");
  check(weights.shape() == input.shape(), "the weights have shape ", weights.shape(),
        ", but the input has shape ", input.shape());
  return tally(positions, length, weights.dtype() == kFloat32 ? weights : to(weights, kFloat64));
}

Tensor histc(const Tensor& input, int64_t bins, double min, double max) {
  WHERRY_OP(histc, input, bins, min, max);
  Tensor values = flatten(comparable(input));
  if (!values.is_floating_point()) values = to(values, kFloat64);
  const auto [low, high] =
      checked_range(min == max && input.numel() > 0 ? range_of(values) : Range{min, max}, 1, bins);
  const Tensor is_outside = ~((values >= low) & (values <= high));
  const Tensor places = to(div_(mul_(values - low, bins), high - low), kInt64);
  const Tensor counts =
      tally(masked_fill_(clamp_(places, 0, bins - 1), is_outside, bins), bins + 1);
  return to(narrow(counts, 0, 0, bins), input.dtype());
}

Histogram histogram(const Tensor& input, const Tensor& bins, const Tensor& weight, bool density) {
  WHERRY_OP(histogram, input, bins, weight, density);
  check_floating(input);
  check(bins.dim() == 1 && bins.numel() > 1, "the edges must be a vector of two or more, but ",
        "their shape is ", bins.shape());
  for (const Tensor& other : {bins, weight}) {
    if (!other.defined() || other.dtype() == input.dtype()) continue;
    fail("the edges and the weights must be ", input.dtype(), " as the input is, not ",
         other.dtype());
  }
  Tensor weights;
  if (weight.defined()) {
    check(weight.numel() == input.numel() && (input.dim() == 0 || weight.shape() == input.shape()),
          "the weights have shape ", weight.shape(), ", but the input has shape ", input.shape());
    weights = to(flatten(weight), wide(weight.dtype()));
  }
  // The first place and the last hold what lies outside.
  const int64_t count = bins.numel() - 1;
  const Tensor values = flatten(alias(input));
  const Tensor places =
      masked_fill_(bucketize(values, bins, false, true), values == bins[-1], count);
  Tensor totals = to(narrow(tally(places, count + 2, weights), 0, 1, count), wide(input.dtype()));
  if (density) totals = totals / sum(totals) / diff(to(alias(bins), totals.dtype()));
  return {to(totals, input.dtype()), clone(alias(bins))};
}

Histogram histogram(const Tensor& input, int64_t bins,
                    const std::optional<std::vector<double>>& range, const Tensor& weight,
                    bool density) {
  WHERRY_NAMED_OP("histogram.count", histogram, input, bins, range, weight, density);
  check_floating(input);
  check(!range || range->size() == 2, "the range must be two numbers");
  const Range wanted = range               ? Range{(*range)[0], (*range)[1]}
                       : input.numel() > 0 ? range_of(alias(input))
                                           : Range{0, 1};
  const auto [low, high] = checked_range(wanted, 0.5, bins);
  return histogram(input, linspace(low, high, bins + 1, input.options()), weight, density);
}

Unique unique(const Tensor& input, bool return_inverse, bool return_counts,
              std::optional<int64_t> dim) {
  WHERRY_OP(unique, input, return_inverse, return_counts, dim);
  check_real(input);
  const auto [sorted, order] =
      sort(dim ? keys_of_columns(slices_as_columns(input, existing_dim(*dim, input.dim())))
               : flatten(alias(input)));
  return firsts_of_runs(input, dim, starts_of_runs(sorted), order, return_inverse, return_counts);
}

Unique unique_consecutive(const Tensor& input, bool return_inverse, bool return_counts,
                          std::optional<int64_t> dim) {
  WHERRY_OP(unique_consecutive, input, return_inverse, return_counts, dim);
  if (dim) {
    const Tensor columns = slices_as_columns(input, existing_dim(*dim, input.dim()));
    return firsts_of_runs(input, dim, any(starts_of_runs(columns), 0), {}, return_inverse,
                          return_counts);
  }
  const Tensor rows = contiguous(input);  // So that it is copied once at most.
  return firsts_of_runs(rows, dim, starts_of_runs(flatten(alias(rows))), {}, return_inverse,
                        return_counts);
}

}  // namespace wherry
