#include "wherry/quantiles.h"

#include <cmath>

#include "ops/op.h"
#include "ops/require.h"
#include "ops/widened.h"
#include "tensor/primitives/selection.h"
#include "wherry/indexing.h"
#include "wherry/running.h"
#include "wherry/sorting.h"

namespace wherry {

using namespace detail;

namespace {

enum class Nans : std::uint8_t { kWin, kSkipped };

/// The lines of a tensor along one dimension, from each of which one element is chosen.
class Lines {
 public:
  Lines(const Tensor& input, int64_t dim) : input_(input), dim_(wrap_dim(dim, input.dim())) {
    check_real(input);
    lines_ = input.dim() > 0 ? movedim(alias(input), dim_, -1) : unsqueeze(alias(input), 0);
    check<IndexError>(length() > 0, "there are no elements to choose from in shape ",
                      input.shape());
  }

  /// Off the tape, along the last dimension.
  const Tensor& values() const { return lines_; }
  int64_t length() const { return lines_.size(-1); }

  /// The positions that a stable sort gives the `ranks`, which are as `chosen` takes positions.
  Tensor positions_at(const Tensor& ranks) const {
    if (!has_kernel(primitives::kSelectRank, lines_.device())) {
      return gather(argsort(lines_), -1, ranks);
    }
    const int64_t count = ranks.numel();
    Tensor positions = allocate(ranks.shape(), kInt64, ranks.device());
    launch(primitives::kSelectRank, {dense(lines_, {count, length()}), dense(ranks, count)},
           {alias(positions, Shape{count})});
    return positions;
  }

  /// `positions` has the shape of `values`, with a last size of 1.
  ValuesAndIndices chosen(const Tensor& positions, bool keepdim) const {
    Shape shape = input_.shape();
    if (!shape.empty()) shape[dim_] = 1;
    const Tensor indices = dense(positions);
    const Tensor values = gather(input_, dim_, alias(indices, shape));
    if (!shape.empty() && !keepdim) shape.erase(dim_);
    return {view(values, shape), alias(indices, shape)};
  }

 private:
  const Tensor& input_;
  int64_t dim_;
  Tensor lines_;
};

ValuesAndIndices middle(const Tensor& input, int64_t dim, bool keepdim, Nans nans) {
  const Lines lines(input, dim);
  const int64_t length = lines.length();
  const Tensor gaps = sum(isnan(lines.values()), -1, true);
  const Tensor rank = nans == Nans::kWin ? where(gaps > 0, length - gaps, (length - 1) / 2)
                                         : div(length - 1 - gaps, 2, "trunc");
  return lines.chosen(lines.positions_at(rank), keepdim);
}

Tensor middle_of_all(const Tensor& input, Nans nans) {
  if (input.numel() == 0 && input.is_floating_point()) return sum(input) + NAN;
  check(input.numel() > 0, "a tensor of shape ", input.shape(), " has no elements");
  Tensor result = alias(middle(flatten(alias(input)), 0, false, nans).values);
  record({result}, {input}, {input, result}, [](Backward& pass) {
    const Tensor input = pass.saved(0);
    const Tensor is_tied = (input == pass.saved(1)) | (isnan(input) & isnan(pass.saved(1)));
    pass.give(0, where(is_tied, pass.grad() / sum(is_tied), 0));
  });
  return result;
}

/// The fractions in a dtype that can tell `length` ranks apart.
Tensor fractions_of(const Operand& q, const Tensor& input, int64_t length) {
  const Dtype dtype = length > (1 << 24) ? kFloat64 : wide(input.dtype());
  if (!q.is_tensor()) {
    check(q.scalar().real() >= 0 && q.scalar().real() <= 1, "q must be from 0 to 1, but it is ",
          q.scalar());
    return full({}, q.scalar(), {dtype, input.device()});
  }
  const Tensor& given = q.tensor();
  check(given.dim() <= 1, "q must be a number or a vector, but its shape is ", given.shape());
  check(given.dtype() == input.dtype(), "the input is ", input.dtype(), " but q is ", given.dtype(),
        ". Convert one with to().");
  require_all((given >= 0) & (given <= 1), "every q must be from 0 to 1");
  return to(to(given, dtype), input.device());
}

Tensor at_ranks(const Tensor& sorted, const Tensor& ranks, std::string_view interpolation) {
  const auto at = [&](const Tensor& whole) { return gather(sorted, -1, to(whole, kInt64)); };
  const Tensor fixed = detach(ranks);
  if (interpolation == "lower") return at(fixed);
  if (interpolation == "higher") return at(ceil(fixed));
  if (interpolation == "nearest") return at(round(fixed));
  if (interpolation == "midpoint") return lerp(at(fixed), at(ceil(fixed)), 0.5);
  check(interpolation == "linear", "interpolation must be 'linear', 'lower', 'higher', ",
        "'midpoint' or 'nearest', not '", interpolation, "'");
  return lerp(at(fixed), at(ceil(fixed)), to(ranks - floor(fixed), sorted.dtype()));
}

Tensor quantiles(const Tensor& input, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                 std::string_view interpolation, Nans nans) {
  check(input.numel() > 0, "a tensor of shape ", input.shape(), " has no elements");
  const int64_t along = wrap_dim(dim.value_or(0), input.dim());
  const bool is_whole = !dim || input.dim() == 0;
  const Tensor values = widened(input);
  const Tensor sorted = sort(is_whole ? flatten(values) : movedim(values, along, -1)).values;
  const int64_t length = sorted.size(-1);
  const Tensor fractions = fractions_of(q, input, length);
  const Tensor count = length - sum(isnan(sorted), -1, true);
  Tensor ranks = clamp_min(count - 1, 0) * flatten(fractions);
  if (nans == Nans::kWin) ranks = where(count < length, length - 1, ranks);

  Shape shape = is_whole ? Shape::filled(keepdim ? input.dim() : 0, 1) : input.shape();
  if (!is_whole) shape[along] = 1;
  if (!is_whole && !keepdim) shape.erase(along);
  if (fractions.dim() > 0) shape.insert(0, fractions.numel());
  const Tensor found = to(at_ranks(sorted, ranks, interpolation), input.dtype());
  return view(contiguous(movedim(found, -1, 0)), shape);
}

}  // namespace

Tensor msort(const Tensor& input) {
  WHERRY_OP(msort, input);
  return sort(input, 0).values;
}

ValuesAndIndices kthvalue(const Tensor& input, int64_t k, int64_t dim, bool keepdim) {
  WHERRY_OP(kthvalue, input, k, dim, keepdim);
  const Lines lines(input, dim);
  check(k >= 1 && k <= lines.length(), "k is ", k, ", but must be from 1 to ", lines.length());
  // The first few are found fastest by keeping the best so far.
  if (k <= lines.length() / 64) {
    return lines.chosen(clone(narrow(topk(lines.values(), k, -1, false).indices, -1, k - 1, 1)),
                        keepdim);
  }
  const Tensor ranks =
      full(narrow(lines.values(), -1, 0, 1).shape(), k - 1, {kInt64, input.device()});
  return lines.chosen(lines.positions_at(ranks), keepdim);
}

ValuesAndIndices mode(const Tensor& input, int64_t dim, bool keepdim) {
  WHERRY_OP(mode, input, dim, keepdim);
  const Lines lines(input, dim);
  const auto [sorted, order] = sort(lines.values());
  const Tensor ranks = arange(lines.length(), order.options());
  const Tensor starts = zeros(order.shape(), order.options());
  const auto after_first = [](const Tensor& x) { return slice(x, -1, 1, std::nullopt); };
  copy_(after_first(starts),
        after_first(ranks) * (after_first(sorted) != slice(sorted, -1, 0, -1)));
  const Tensor end_of_longest_run = argmax(ranks - cummax(starts, -1).values, -1, true);
  return lines.chosen(gather(order, -1, end_of_longest_run), keepdim);
}

Tensor median(const Tensor& input) {
  WHERRY_OP(median, input);
  return middle_of_all(input, Nans::kWin);
}

ValuesAndIndices median(const Tensor& input, int64_t dim, bool keepdim) {
  WHERRY_NAMED_OP("median.dim", median, input, dim, keepdim);
  return middle(input, dim, keepdim, Nans::kWin);
}

Tensor nanmedian(const Tensor& input) {
  WHERRY_OP(nanmedian, input);
  return middle_of_all(input, Nans::kSkipped);
}

ValuesAndIndices nanmedian(const Tensor& input, int64_t dim, bool keepdim) {
  WHERRY_NAMED_OP("nanmedian.dim", nanmedian, input, dim, keepdim);
  return middle(input, dim, keepdim, Nans::kSkipped);
}

Tensor quantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                std::string_view interpolation) {
  WHERRY_OP(quantile, input, q, dim, keepdim, interpolation);
  return quantiles(input, q, dim, keepdim, interpolation, Nans::kWin);
}

Tensor nanquantile(const Tensor& input, const Operand& q, std::optional<int64_t> dim, bool keepdim,
                   std::string_view interpolation) {
  WHERRY_OP(nanquantile, input, q, dim, keepdim, interpolation);
  return quantiles(input, q, dim, keepdim, interpolation, Nans::kSkipped);
}

}  // namespace wherry
