// The one walk over strided operands.
#pragma once

#include <span>

#include "cpu/kernel.h"

namespace wherry::cpu {

/// Where one operand's elements lie in a tile. The strides are in elements.
struct Plane {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
  WherryDtype dtype;

  std::byte* row(int64_t index) const { return data + index * row_stride * size_of(dtype); }
  Plane transposed() const { return {data, column_stride, row_stride, dtype}; }
};

/// Broadcasts operands to the shape of the first, orders the axes as the first lies in memory, and
/// merges the axes that all of them allow.
class Iterator {
 public:
  static constexpr int kMaxOperands = 5;
  /// A few buffers of this many elements fit in the first-level cache.
  static constexpr int64_t kTileSize = 2048;

  struct Axis {
    int64_t size;
    int64_t strides[kMaxOperands];
  };

  struct Tile {
    int64_t rows;
    int64_t columns;
    Plane planes[kMaxOperands];

    /// Whether an operand's rows follow each other as its columns do, and so are one long row.
    bool is_one_row(const Plane& plane) const {
      return rows == 1 || plane.row_stride == columns * plane.column_stride;
    }
  };

  /// The first operand is not empty. The span must outlive the iterator.
  explicit Iterator(std::span<const Operand> operands);

  /// Innermost first, without those of size 1.
  std::span<const Axis> axes() const { return {axes_, static_cast<size_t>(rank_)}; }

  /// Calls `visit(tile)` on tiles that cover the shape, in rising order on each thread. `grain` is
  /// the number of elements that are worth a thread's while, and `tile_size` the most in a tile.
  template <class Visit>
  void for_each_tile(int64_t grain, const Visit& visit, int64_t tile_size = kTileSize) {
    walk(grain, tile_size, &visit,
         [](const void* erased, const Tile& tile) { (*static_cast<const Visit*>(erased))(tile); });
  }

 private:
  void merge_axes();
  bool pair_transposed_axes();
  bool pair_with_long_axis();
  void walk(int64_t grain, int64_t tile_size, const void* erased,
            void (*visit)(const void*, const Tile&));

  std::span<const Operand> operands_;
  int rank_ = 0;
  Axis axes_[kWherryMaxRank];
};

}  // namespace wherry::cpu
