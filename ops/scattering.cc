// Writing at row-major positions, under a mask, or into a part of a copy.
#include "wherry/scattering.h"

#include "ops/overwrite.h"
#include "ops/picks.h"
#include "ops/require.h"
#include "wherry/scans.h"

namespace wherry {

using namespace detail;

namespace {

Picks flat_picks(const Tensor& index) {
  return {Picks::Form::kSlicesFromEitherEnd, 0, {flatten(positions_of(index))}};
}

/// A copy of `input`, with `src` in the view that `part` makes of it.
template <class Part>
Tensor with_part(const Tensor& input, const Tensor& src, Part part) {
  Tensor result = clone(input);
  const Tensor window = part(result);
  check(src.shape() == window.shape(), "the source has shape ", src.shape(),
        ", but its place has shape ", window.shape());
  copy_(window, src);
  return result;
}

}  // namespace

Tensor take(const Tensor& input, const Tensor& index) {
  WHERRY_OP(take, input, index);
  return view(read_picks(flatten(input), flat_picks(index)), index.shape());
}

Tensor put_(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate) {
  WHERRY_OP(put_, input, index, source, accumulate);
  check_same_dtype(input, source);
  check<IndexError>(index.numel() == source.numel(), "there are ", index.numel(), " positions but ",
                    source.numel(), " values");
  if (!view_strides(input.impl().layout, input.numel())) {
    return copy_(input, put_(contiguous(input), index, source, accumulate));
  }
  write_picks(flatten(input), flat_picks(index), flatten(source), accumulate);
  return input;
}

Tensor put(const Tensor& input, const Tensor& index, const Tensor& source, bool accumulate) {
  WHERRY_OP(put, input, index, source, accumulate);
  return put_(clone(input), index, source, accumulate);
}

Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  WHERRY_OP(masked_scatter, input, mask, source);
  check(mask.dtype() == kBool, "the mask must be bool, but it is ", mask.dtype());
  check_same_dtype(input, source);
  const Shape shape = broadcast_shapes(input.shape(), mask.shape());
  const Tensor places = flatten(expand(mask, shape));
  const std::string shortage =
      join({"the mask has more places than the ", source.numel(), " elements of the source"});
  if (!input.device().is_cpu() && source.numel() > 0) {
    // Counting the places would mean waiting, so every element reads from the source.
    const Tensor counts = cumsum(places, 0);
    require_all(counts <= source.numel(), shortage);
    const Tensor values = take(source, clamp(counts - 1, 0, source.numel() - 1));
    return contiguous(where(reshape(places, shape), view(values, shape), input));
  }
  const Tensor positions = true_positions(places);
  check(positions.numel() <= source.numel(), shortage);
  return put_(clone(expand(input, shape), MemoryFormat::kContiguous), positions,
              narrow(flatten(source), 0, 0, positions.numel()));
}

Tensor masked_scatter_(const Tensor& input, const Tensor& mask, const Tensor& source) {
  WHERRY_OP(masked_scatter_, input, mask, source);
  return overwrite(input, masked_scatter(input, mask, source));
}

Tensor select_scatter(const Tensor& input, const Tensor& src, int64_t dim, int64_t index) {
  WHERRY_OP(select_scatter, input, src, dim, index);
  return with_part(input, src, [&](const Tensor& copy) { return select(copy, dim, index); });
}

Tensor slice_scatter(const Tensor& input, const Tensor& src, int64_t dim,
                     std::optional<int64_t> start, std::optional<int64_t> end, int64_t step) {
  WHERRY_OP(slice_scatter, input, src, dim, start, end, step);
  return with_part(input, src,
                   [&](const Tensor& copy) { return slice(copy, dim, start, end, step); });
}

Tensor diagonal_scatter(const Tensor& input, const Tensor& src, int64_t offset, int64_t dim1,
                        int64_t dim2) {
  WHERRY_OP(diagonal_scatter, input, src, offset, dim1, dim2);
  return with_part(input, src,
                   [&](const Tensor& copy) { return diagonal(copy, offset, dim1, dim2); });
}

}  // namespace wherry
