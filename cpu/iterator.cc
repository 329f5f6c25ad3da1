#include "cpu/iterator.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "cpu/pool.h"

namespace wherry::cpu {
namespace {

/// A tile of a transposition has at least this many rows, so that it uses whole cache lines.
constexpr int64_t kTransposedRows = 32;

/// A tile of fewer elements costs more to set up than to do.
constexpr int64_t kLeastTile = 64;
/// Rows along an outer axis take a cache line each, which must last until the inner axes are done.
constexpr int64_t kScatteredRows = 256;

/// How far out an axis belongs. One that repeats the same memory goes outermost.
std::uint64_t depth(const Iterator::Axis& axis) {
  return static_cast<std::uint64_t>(std::abs(axis.strides[0])) - 1;
}

}  // namespace

Iterator::Iterator(std::span<const Operand> operands) : operands_(operands) {
  const Operand first = operands[0];
  for (int from_end = 1; from_end <= first.rank(); ++from_end) {
    Axis axis = {.size = first.size(first.rank() - from_end)};
    if (axis.size == 1) continue;
    for (size_t i = 0; i < operands.size(); ++i) {
      const int own = operands[i].rank() - from_end;
      if (own >= 0 && operands[i].size(own) != 1) axis.strides[i] = operands[i].stride(own);
    }
    int place = rank_++;
    for (; place > 0 && depth(axes_[place - 1]) > depth(axis); --place) {
      axes_[place] = axes_[place - 1];
    }
    axes_[place] = axis;
  }
  merge_axes();
}

void Iterator::merge_axes() {
  int kept = std::min(rank_, 1);
  for (int next = 1; next < rank_; ++next) {
    Axis& inner = axes_[kept - 1];
    bool continues = true;
    for (size_t i = 0; i < operands_.size(); ++i) {
      continues &= axes_[next].strides[i] == inner.strides[i] * inner.size;
    }
    if (continues) {
      inner.size *= axes_[next].size;
    } else {
      axes_[kept++] = axes_[next];
    }
  }
  rank_ = kept;
}

// If an operand is contiguous along an outer axis instead of the innermost, makes that the rows.
bool Iterator::pair_transposed_axes() {
  for (size_t i = 1; i < operands_.size(); ++i) {
    if (std::abs(axes_[0].strides[i]) <= 1) continue;
    for (int axis = 1; axis < rank_; ++axis) {
      if (axes_[axis].strides[i] != 1) continue;
      std::swap(axes_[1], axes_[axis]);
      return true;
    }
  }
  return false;
}

// If the two innermost axes are short, makes the rows the nearest that is long, or the longest.
bool Iterator::pair_with_long_axis() {
  int longest = 1;
  for (int axis = 2; axis < rank_ && axes_[0].size * axes_[longest].size < kLeastTile; ++axis) {
    if (axes_[axis].size > axes_[longest].size) longest = axis;
  }
  if (longest == 1) return false;
  std::rotate(axes_ + 1, axes_ + longest, axes_ + longest + 1);
  return true;
}

void Iterator::walk(int64_t grain, int64_t tile_size, const void* erased,
                    void (*visit)(const void*, const Tile&)) {
  while (rank_ < 2) axes_[rank_++] = {.size = 1};
  const bool transposed = pair_transposed_axes();
  const bool scattered = pair_with_long_axis();

  // The axes in the order in which they advance.
  int order[kWherryMaxRank];
  std::iota(order, order + rank_, 0);
  if (scattered) std::rotate(order + 1, order + 2, order + rank_);

  // How far one step along each axis goes, and how many steps there are.
  int64_t extents[2] = {axes_[0].size, axes_[1].size};
  int64_t steps[kWherryMaxRank];
  steps[0] = steps[1] = 1;
  if (extents[0] * extents[1] > tile_size) {
    const int64_t least_rows = transposed ? std::min(extents[1], kTransposedRows) : 1;
    extents[0] = std::min(extents[0], tile_size / least_rows);
    extents[1] = std::min(extents[1], tile_size / extents[0]);
    if (scattered) extents[1] = std::min(extents[1], kScatteredRows);
    for (const int axis : {0, 1}) steps[axis] = (axes_[axis].size - 1) / extents[axis] + 1;
  }
  int64_t tile_count = steps[0] * steps[1];
  for (int axis = 2; axis < rank_; ++axis) tile_count *= steps[axis] = axes_[axis].size;

  const int64_t tile_grain = tile_count == 1 ? 1 : grain / (extents[0] * extents[1]) + 1;
  parallel_for(tile_count, tile_grain, [&](int64_t begin, int64_t end) {
    int64_t place[kWherryMaxRank];
    int64_t rest = begin;
    for (const int axis : std::span(order, rank_)) {
      place[axis] = rest == 0 ? 0 : rest % steps[axis];
      if (rest != 0) rest /= steps[axis];
    }
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = place[0] * extents[0];
      const int64_t row = place[1] * extents[1];
      Tile tile;
      tile.columns = std::min(extents[0], axes_[0].size - column);
      tile.rows = std::min(extents[1], axes_[1].size - row);
      for (size_t i = 0; i < operands_.size(); ++i) {
        int64_t offset = column * axes_[0].strides[i] + row * axes_[1].strides[i];
        for (int axis = 2; axis < rank_; ++axis) offset += place[axis] * axes_[axis].strides[i];
        const WherryDtype dtype = operands_[i].dtype();
        tile.planes[i] = {operands_[i].data() + offset * size_of(dtype), axes_[1].strides[i],
                          axes_[0].strides[i], dtype};
      }
      visit(erased, tile);
      for (const int axis : std::span(order, rank_)) {
        if (++place[axis] < steps[axis]) break;
        place[axis] = 0;
      }
    }
  });
}

}  // namespace wherry::cpu
