#include "tensor/layout.h"

#include <algorithm>

#include "tensor/check.h"

namespace wherry::detail {
namespace {

/// Leaves room to count bytes, and to add two counts, without overflow.
constexpr int64_t kMaxNumel = int64_t{1} << 58;

/// The dimensions from outermost to innermost in memory. One whose stride tells nothing, because
/// it has one element or is broadcast, keeps its place.
Dims memory_order(const Shape& shape, const Shape& strides) {
  Dims order;
  Dims telling;
  for (int64_t dim = 0; dim < shape.size(); ++dim) {
    order.push_back(dim);
    if (shape[dim] > 1 && strides[dim] != 0) telling.push_back(dim);
  }
  Dims sorted = telling;
  std::sort(sorted.begin(), sorted.end(), [&](int64_t a, int64_t b) {
    return strides[a] != strides[b] ? strides[a] > strides[b] : a < b;
  });
  for (int64_t i = 0; i < telling.size(); ++i) order[telling[i]] = sorted[i];
  return order;
}

}  // namespace

int64_t checked_numel(const Shape& shape) {
  check(shape.size() <= kWherryMaxRank, "a tensor has at most ", int{kWherryMaxRank},
        " dimensions, but this one would have ", shape.size());
  int64_t span = 1;  // Zeros count as ones here, so that the strides cannot overflow either.
  bool is_empty = false;
  for (const int64_t size : shape) {
    check(size >= 0, "the shape ", shape, " has a negative size");
    is_empty |= size == 0;
    const bool overflows = __builtin_mul_overflow(span, std::max<int64_t>(size, 1), &span);
    check(!overflows && span <= kMaxNumel, "the shape ", shape, " has too many elements");
  }
  return is_empty ? 0 : span;
}

int64_t product(const Shape& shape, int64_t first, int64_t last) {
  int64_t result = 1;
  for (int64_t dim = first; dim < last; ++dim) result *= shape[dim];
  return result;
}

void fail_dim(int64_t dim, int64_t rank) {
  check<IndexError>(rank > 0, "dimension ", dim, " was given, but the tensor has no dimensions");
  fail<IndexError>("dimension ", dim, " is out of range (expected ", -rank, " to ", rank - 1, ")");
}

DimSet dim_set(const Dims& dims, int64_t rank) {
  DimSet set;
  for (const int64_t given : dims) {
    const int64_t dim = wrap_dim(given, rank);
    check(!set[dim], "dimension ", dim, " appears twice in ", dims);
    set[dim] = true;
  }
  return set;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (int64_t i = 0, dim = result.size() - shorter.size(); i < shorter.size(); ++i, ++dim) {
    if (result[dim] == 1) result[dim] = shorter[i];
    check(shorter[i] == 1 || shorter[i] == result[dim], "the shapes ", a, " and ", b,
          " do not broadcast: they differ in dimension ", dim - result.size());
  }
  return result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  return shape.size() <= target.size() &&
         std::equal(shape.begin(), shape.end(), target.end() - shape.size(),
                    [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; });
}

int64_t lay_out_contiguously(Layout& layout, const Shape& shape) {
  const int64_t numel = checked_numel(shape);
  layout.shape = shape;
  layout.strides = shape;
  for (int64_t dim = shape.size() - 1, stride = 1; dim >= 0; --dim) {
    layout.strides[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return numel;
}

Layout contiguous_layout(const Shape& shape) {
  Layout layout;
  lay_out_contiguously(layout, shape);
  return layout;
}

Layout dense_layout(const Shape& shape, const Shape& strides) {
  checked_numel(shape);
  const Dims order = memory_order(shape, strides);
  Layout layout{shape, shape};
  for (int64_t i = shape.size() - 1, stride = 1; i >= 0; --i) {
    layout.strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return layout;
}

bool same_strides(const Shape& shape, const Shape& a, const Shape& b) {
  for (int64_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && a[dim] != b[dim]) return false;
  }
  return true;
}

int64_t extent(const Layout& layout) {
  int64_t last = 0;
  for (int64_t dim = 0; dim < layout.shape.size(); ++dim) {
    if (layout.shape[dim] == 0) return 0;
    last += (layout.shape[dim] - 1) * layout.strides[dim];
  }
  return last + 1;
}

bool may_overlap_itself(const Layout& layout) {
  if (extent(layout) == 0) return false;
  const Dims order = memory_order(layout.shape, layout.strides);
  int64_t inner_extent = 1;
  for (int64_t i = order.size() - 1; i >= 0; --i) {
    const int64_t size = layout.shape[order[i]];
    const int64_t stride = layout.strides[order[i]];
    if (size > 1 && stride < inner_extent) return true;
    inner_extent += (size - 1) * stride;
  }
  return false;
}

std::optional<Shape> view_strides(const Layout& layout, const Shape& shape) {
  if (extent(layout) <= 1 && product(shape, 0, shape.size()) <= 1) {
    return contiguous_layout(shape).strides;
  }
  // From the innermost dimension out, take elements from a run of old dimensions that step through
  // memory evenly, and lengthen the run whenever what is left of it cannot fill a new dimension.
  Shape strides = shape;
  int64_t old_dim = layout.shape.size();
  int64_t left = 1;
  int64_t stride = 1;
  for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
    while (left % shape[dim] != 0) {
      --old_dim;
      if (layout.shape[old_dim] == 1) continue;
      if (left == 1) stride = layout.strides[old_dim];
      if (layout.strides[old_dim] != stride * left) return std::nullopt;
      left *= layout.shape[old_dim];
    }
    strides[dim] = stride;
    stride *= shape[dim];
    left /= shape[dim];
  }
  return strides;
}

}  // namespace wherry::detail
