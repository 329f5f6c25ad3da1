// Arithmetic on shapes, strides and dimensions.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

#include "wherry/backend/kernel.h"
#include "wherry/tensor_impl.h"

namespace wherry::detail {

using std::int64_t;

/// The number of elements. Throws for a negative size, too many dimensions or too many elements.
int64_t checked_numel(const Shape& shape);

/// The product of the sizes from `first` up to `last`, for a shape that a tensor has.
int64_t product(const Shape& shape, int64_t first, int64_t last);

[[noreturn]] void fail_dim(int64_t dim, int64_t rank);

/// `dim` counted from the front. As in PyTorch, rank 0 takes 0 and -1 as if it were rank 1.
inline int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t bound = rank > 0 ? rank : 1;
  if (dim < -bound || dim >= bound) fail_dim(dim, rank);
  return dim < 0 ? dim + bound : dim;
}

/// As `wrap_dim`, but rank 0 has no dimension at all.
inline int64_t existing_dim(int64_t dim, int64_t rank) {
  if (rank == 0) fail_dim(dim, rank);
  return wrap_dim(dim, rank);
}

using DimSet = std::bitset<kWherryMaxRank>;

/// Wraps each of `dims`, and refuses one that is repeated.
DimSet dim_set(const Dims& dims, int64_t rank);

/// The common shape of two operands. Throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);
bool broadcasts_to(const Shape& shape, const Shape& target);

/// Row-major with no gaps. These three check the shape.
Layout contiguous_layout(const Shape& shape);
/// The same in place, keeping the offset. Returns the number of elements.
int64_t lay_out_contiguously(Layout& layout, const Shape& shape);
/// No gaps, and the dimensions in the order that `strides` puts them in memory.
Layout dense_layout(const Shape& shape, const Shape& strides);

/// Whether the strides are equal wherever they matter, for one shape.
bool same_strides(const Shape& shape, const Shape& a, const Shape& b);

/// The elements from the first to one past the last, or 0 if there are none.
int64_t extent(const Layout& layout);

/// Whether two positions might share an element. It can say yes for exotic strides that do not.
bool may_overlap_itself(const Layout& layout);

/// The strides under which the same elements have `shape`, if there are any.
std::optional<Shape> view_strides(const Layout& layout, const Shape& shape);

}  // namespace wherry::detail
