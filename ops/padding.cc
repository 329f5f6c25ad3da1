#include "wherry/padding.h"

#include "ops/op.h"
#include "tensor/memory_format.h"
#include "wherry/rearranging.h"

namespace wherry {

using namespace detail;

namespace {

struct Border {
  int64_t dim;
  int64_t before;
  int64_t after;
};
using Borders = std::vector<Border>;

/// What is left when the negative amounts have been cut off.
Tensor cropped(Tensor tensor, const Borders& borders) {
  for (const auto& [dim, before, after] : borders) {
    if (before >= 0 && after >= 0) continue;
    const int64_t start = std::max<int64_t>(-before, 0);
    const int64_t length = tensor.size(dim) - start + std::min<int64_t>(after, 0);
    check(length >= 0, "the padding ", Shape{before, after}, " cuts more than the ",
          tensor.size(dim), " elements of dimension ", dim);
    tensor = narrow(tensor, dim, start, length);
  }
  return tensor;
}

Borders only_growing(Borders borders) {
  for (Border& border : borders) {
    border = {border.dim, std::max<int64_t>(border.before, 0), std::max<int64_t>(border.after, 0)};
  }
  return borders;
}

/// The part of a padded tensor that lies within the borders from `first` on.
Tensor inside(Tensor padded, const Borders& borders, int64_t first = 0) {
  for (const auto& [dim, before, after] : std::span(borders).subspan(first)) {
    padded = narrow(padded, dim, before, padded.size(dim) - before - after);
  }
  return padded;
}

/// Fills the borders of one dimension of `padded` from what lies between them.
void extend(const Tensor& padded, Border border, std::string_view mode) {
  const int64_t dim = border.dim;
  const int64_t first = border.before;
  const int64_t end = padded.size(dim) - border.after;
  const auto fill = [&](int64_t start, int64_t length, bool is_before) {
    if (length == 0) return;
    Tensor source;
    if (mode == "reflect") {
      source = flip(narrow(padded, dim, is_before ? first + 1 : end - 1 - length, length), dim);
    } else if (mode == "replicate") {
      source = narrow(padded, dim, is_before ? first : end - 1, 1);
    } else {
      source = narrow(padded, dim, is_before ? end - length : first, length);
    }
    const Tensor place = narrow(padded, dim, start, length);
    if (records({padded})) return void(copy_(place, source));
    // They share no element, which `copy_` cannot tell, so it would copy the source first.
    launch(primitives::kCopy, {source}, {place});
  };
  fill(0, border.before, true);
  fill(end, border.after, false);
}

/// A new tensor with `input` between borders, none of which is negative.
Tensor framed(const Tensor& input, const Borders& borders, std::string_view mode, Scalar value,
              MemoryFormat format) {
  Shape shape = input.shape();
  for (const auto& [dim, before, after] : borders) shape[dim] += before + after;
  Tensor result = allocate(layout_in(shape, format), input.dtype(), input.device());
  if (mode == "constant") fill_(result, value);
  copy_(inside(result, borders), input);
  if (mode == "constant") return result;
  // Each dimension takes along the borders of those before it, which fills the corners.
  for (int64_t at = 0; at < std::ssize(borders); ++at) {
    extend(inside(result, borders, at + 1), borders[at], mode);
  }
  return result;
}

/// Its derivative cuts what it adds, and adds zeros where it cuts.
Tensor padded_by_constant(const Tensor& input, const Borders& borders, Scalar value) {
  const Tensor kept = cropped(alias(input), borders);
  const bool grows = std::any_of(borders.begin(), borders.end(), [](const Border& border) {
    return border.before > 0 || border.after > 0;
  });
  Tensor result =
      grows ? framed(kept, only_growing(borders), "constant", value, suggested_format(input))
            : clone(kept);
  record({result}, {input}, {}, [borders](Backward& pass) {
    Borders opposite = borders;
    for (Border& border : opposite) border = {border.dim, -border.before, -border.after};
    pass.give(0, padded_by_constant(pass.grad(), opposite, 0));
  });
  return result;
}

/// Throws unless the borders can be drawn from the input's own elements.
void check_sources(const Tensor& input, const Borders& borders, std::string_view mode) {
  const int64_t padded_dims = std::ssize(borders);
  const int64_t others = input.dim() - padded_dims;
  check<NotImplementedError>(
      padded_dims >= 1 && padded_dims <= 3 && (others == 1 || others == 2), "mode '", mode,
      "' pads one to three dimensions and leaves one or two, ", "but it was asked to pad ",
      padded_dims, " of the shape ", input.shape());
  check(product(input.shape(), others - 1, input.dim()) > 0,
        "only the batch may be empty in mode '", mode, "', but the shape is ", input.shape());
  if (mode == "replicate") return;
  for (const auto& [dim, before, after] : borders) {
    const int64_t most = input.size(dim) - (mode == "reflect" ? 1 : 0);
    check(std::max(before, after) <= most, "mode '", mode, "' can add at most ", most,
          " to each end of dimension ", dim, " of the shape ", input.shape(), ", not ",
          Shape{before, after});
  }
}

}  // namespace

Tensor pad(const Tensor& input, const Shape& pad, std::string_view mode,
           std::optional<Scalar> value) {
  WHERRY_NAMED_OP("pad", wherry::pad, input, pad, mode, value);
  check<NotImplementedError>(
      mode == "constant" || mode == "reflect" || mode == "replicate" || mode == "circular",
      "the mode must be 'constant', 'reflect', 'replicate' or 'circular', not '", mode, "'");
  check(pad.size() % 2 == 0 && pad.size() / 2 <= input.dim(), "the padding ", pad,
        " needs two amounts for each of at most ", input.dim(), " dimensions");
  constexpr int64_t kLargest = INT64_MAX / 4;
  Borders borders;
  for (int64_t at = 0; at < pad.size(); at += 2) {
    const Border border = {input.dim() - 1 - at / 2, pad[at], pad[at + 1]};
    check(std::max({border.before, border.after, input.size(border.dim)}) < kLargest &&
              std::min(border.before, border.after) > -kLargest,
          "the padding ", pad, " of the shape ", input.shape(), " is too large");
    borders.push_back(border);
  }
  if (mode == "constant") return padded_by_constant(input, borders, value.value_or(0));

  const Borders growing = only_growing(borders);
  const MemoryFormat format = suggested_format(input);
  check(!value || !value->to<bool>(), "mode '", mode, "' takes no value");
  if (mode == "circular") {
    const Tensor kept = cropped(input, borders);
    check_sources(kept, borders, mode);
    return framed(kept, growing, mode, 0, MemoryFormat::kContiguous);
  }
  // These borders may draw on elements that are then cut off.
  check_sources(input, borders, mode);
  Tensor whole = framed(input, growing, mode, 0, format);
  const Tensor kept = cropped(whole, borders);
  if (kept.is_same(whole)) return whole;
  check(product(kept.shape(), borders.back().dim, kept.dim()) > 0, "the padding ", pad,
        " leaves nothing of the shape ", input.shape());
  return clone(kept, format);
}

}  // namespace wherry
