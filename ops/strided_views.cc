#include "wherry/strided_views.h"

#include <algorithm>

#include "ops/op.h"
#include "tensor/complex_parts.h"
#include "tensor/devices.h"
#include "tensor/unused_strides.h"
#include "wherry/indexing.h"

namespace wherry {

using namespace detail;

namespace {

void check_within_storage(const Layout& layout, const Tensor& input) {
  check(layout.shape.size() == layout.strides.size(), "the size ", layout.shape,
        " and the strides ", layout.strides, " differ in length");
  check(layout.offset >= 0, "the offset cannot be negative, but is ", layout.offset);
  const bool is_empty = checked_numel(layout.shape) == 0;
  __int128 last = layout.offset;
  for (int64_t dim = 0; dim < layout.shape.size(); ++dim) {
    check(layout.strides[dim] >= 0, "the strides ", layout.strides, " include a negative one");
    last += __int128{layout.shape[dim] - 1} * layout.strides[dim];
  }
  const int64_t length = input.impl().storage->bytes() / input.element_size();
  check(is_empty || last < length, "the size ", layout.shape, ", strides ", layout.strides,
        " and offset ", layout.offset, " reach beyond a storage of ", length, " elements");
}

/// Whether every element of `part` is one of `whole`, which has neither gaps nor overlaps.
bool covers(const Layout& whole, const Layout& part) {
  return extent(whole) == checked_numel(whole.shape) && !may_overlap_itself(whole) &&
         part.offset >= whole.offset && part.offset + extent(part) <= whole.offset + extent(whole);
}

Layout moved_back(Layout layout, int64_t distance) {
  layout.offset -= distance;
  return layout;
}

/// Adds up the gradient in a buffer that stands for the storage, and reads the input's part of it.
/// Elements of the input that share a place share its gradient.
Tensor gradient_through_storage(const Tensor& grad, const Layout& input, const Layout& view) {
  const int64_t first = std::min(input.offset, view.offset);
  const int64_t length = std::max(input.offset + extent(input), view.offset + extent(view)) - first;
  const Tensor places = arange(length, {kInt64, grad.device()});
  const auto places_of = [&](const Layout& layout) {
    return flatten(alias(places, moved_back(layout, first)));
  };
  const Tensor own = places_of(input);
  Tensor totals = index_add_(zeros(length, grad.options()), 0, places_of(view), flatten(grad));
  if (may_overlap_itself(input)) {
    totals = totals / clamp_min(index_add_(zeros_like(places), 0, own, ones_like(own)), 1);
  }
  return reshape(index_select(totals, 0, own), input.shape);
}

}  // namespace

Tensor unfold(const Tensor& input, int64_t dimension, int64_t size, int64_t step) {
  WHERRY_OP(unfold, input, dimension, size, step);
  const int64_t dim = wrap_dim(dimension, input.dim());
  const int64_t length = input.dim() > 0 ? input.size(dim) : 1;
  check(size >= 0 && size <= length, "a window of ", size, " does not fit in dimension ", dim,
        " of size ", length);
  check(step > 0, "the step must be positive, but it is ", step);
  if (input.dim() == 0) return narrow(unsqueeze(input, 0), 0, 0, size);
  const int64_t count = (length - size) / step + 1;
  Shape shape = input.shape();
  shape[dim] = count;
  shape.push_back(size);
  checked_numel(shape);
  return part_of(input, [&](Layout& layout) {
    layout.shape = shape;
    layout.strides.push_back(layout.strides[dim]);
    if (count > 1) layout.strides[dim] *= step;
  });
}

Tensor as_strided(const Tensor& input, const Shape& size, const Shape& stride,
                  std::optional<int64_t> storage_offset) {
  WHERRY_OP(as_strided, input, size, stride, storage_offset);
  Layout layout = {size, stride, storage_offset.value_or(input.storage_offset())};
  check_within_storage(layout, input);
  tame_unused_strides(layout);
  const Layout& own = input.impl().layout;
  if (checked_numel(size) == 0) layout.offset = own.offset;

  Tensor result = view_of(input, layout);
  if (result.impl().root && !covers(result.impl().root->layout, layout)) {
    // The root's gradient has no place for some of the elements, so the tape cannot follow writes.
    const NoGradGuard no_grad;
    result = view_of(input, layout);
  }
  record({result}, {input}, {}, [own, layout](Backward& pass) {
    if (!covers(own, layout)) {
      return pass.give(0, gradient_through_storage(pass.grad(), own, layout));
    }
    pass.give(0, {own.strides, moved_back(layout, own.offset)}, pass.grad());
  });
  return result;
}

Tensor view_as_dtype(const Tensor& input, Dtype dtype) {
  WHERRY_NAMED_OP("view.dtype", view_as_dtype, input, dtype);
  const int64_t old_size = input.element_size();
  const int64_t new_size = element_size(dtype);
  Layout layout = input.impl().layout;
  const auto require = [&](bool condition, const char* cause) {
    check(condition, input.dtype(), " elements in the shape ", input.shape(), " with strides ",
          input.strides(), " cannot be seen as ", dtype, ": ", cause);
  };
  const auto recount = [&](int64_t& count, const char* cause) {
    require(count * old_size % new_size == 0, cause);
    count = count * old_size / new_size;
  };
  if (old_size != new_size) {
    require(input.dim() > 0 && layout.strides.back() == 1, "the last stride must be 1");
    recount(layout.shape.back(), "the last size is no whole number of them");
    recount(layout.offset, "the offset is no whole number of them");
    for (int64_t dim = 0; dim < input.dim() - 1; ++dim) {
      recount(layout.strides[dim], "a stride is no whole number of them");
    }
    checked_numel(layout.shape);
    const auto address = reinterpret_cast<std::uintptr_t>(input.impl().storage->buffer());
    const bool is_handle =
        !input.device().is_cpu() && backend_of(input.device()).memory.buffers_are_addresses == 0;
    require(is_handle || address % element_size(to_real(dtype)) == 0,
            "the memory is not aligned for them");
  }
  return alias_as(input, layout, dtype);
}

}  // namespace wherry
