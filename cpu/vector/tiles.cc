#include "cpu/vector/tiles.h"

#include <array>
#include <bit>
#include <utility>

namespace wherry::cpu::WHERRY_TARGET {
namespace {

/// A tile's sums. Every loop over them must be unrolled, or they would live in memory.
template <class T, int Rows, int Vectors>
class Tile {
 public:
  /// The tile of `block` that starts at `row` and `column`.
  [[gnu::flatten]] static void multiply(const BlockProduct<T>& block, int64_t row, int64_t column) {
    const Matrix<const T> a = block.a.from(row);
    const Matrix<const T> b = block.b.panel(column, block.depth, Vectors);
    Tile tile;
    for_each_sum([&](int i, int j) { tile.sums_[i][j] = 0; });
    if (Rows == kTileRows && block.is_cold && column == 0) {
      // Fetches the next rows of a in turn, one line at each step. In bursts between the tiles,
      // prefetches cost more than they saved.
      for (int64_t step = 0; step < block.depth; ++step) {
        a.prefetch(kTileRows + (step & (kFetchedRows - 1)), step);
        tile.add_term(a.from(0, step), b.at(step));
      }
    } else {
      for (int64_t step = 0; step < block.depth; ++step) tile.add_term(a.from(0, step), b.at(step));
    }

    const int64_t last_lanes = std::min(block.columns - column - (Vectors - 1) * kLanes, kLanes);
    if (block.addend.data != nullptr) {
      tile.visit(
          block.addend.at(row) + column, block.addend.row_stride, last_lanes,
          [](Vector<T>& sum, const T* at, int64_t lanes) { sum += Vector<T>::load(at, lanes); });
    }
    tile.visit(block.result.at(row) + column, block.result.row_stride, last_lanes,
               [](Vector<T> sum, T* at, int64_t lanes) { sum.store(at, lanes); });
  }

 private:
  static constexpr int64_t kLanes = Vector<T>::kLanes;
  static constexpr int64_t kFetchedRows = std::bit_ceil(unsigned{kTileRows});

  template <class Body>
  static void for_each_sum(const Body& body) {
#pragma GCC unroll 32
    for (int index = 0; index < Rows * Vectors; ++index) body(index / Vectors, index % Vectors);
  }

  /// Calls `body(sum, address, lanes)` for each sum and its place in a matrix.
  template <class Element, class Body>
  void visit(Element* row, int64_t row_stride, int64_t last_lanes, const Body& body) {
    for_each_sum([&](int i, int j) {
      const bool is_last = j == Vectors - 1;
      body(sums_[i][j], row + j * kLanes, is_last ? last_lanes : kLanes);
      if (is_last) row += row_stride;
    });
  }

  void add_term(Matrix<const T> a, const T* b) {
    for_each_sum([&](int i, int j) {
      sums_[i][j] = mul_add(Vector<T>(*a.at(i)), Vector<T>::load(b + j * kLanes), sums_[i][j]);
    });
  }

  Vector<T> sums_[Rows][Vectors];
};

template <class T, int... Index>
constexpr auto list_tiles(std::integer_sequence<int, Index...> /*indices*/) {
  return std::array{&Tile<T, Index / kTileVectors + 1, Index % kTileVectors + 1>::multiply...};
}

/// Every size, at (rows - 1) * kTileVectors + vectors - 1.
template <class T>
constexpr auto kTiles = list_tiles<T>(std::make_integer_sequence<int, kTileRows * kTileVectors>());

template <class T>
WHERRY_INLINE void fetch_tile(Matrix<T> tile, int64_t rows, int vectors) {
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int j = 0; j < kTileVectors; ++j) {
      if (j < vectors) tile.prefetch(row, j * Vector<T>::kLanes);
    }
  }
}

}  // namespace

template <class T>
void multiply_block(const BlockProduct<T>& block) {
  for (int64_t row = 0; row < block.rows; row += kTileRows) {
    const int64_t rows = std::min<int64_t>(block.rows - row, kTileRows);
    for (int64_t column = 0; column < block.columns;) {
      const int vectors = panel_vectors<T>(block.columns - column);
      if (block.is_cold) fetch_tile(block.result.from(row, column), rows, vectors);
      kTiles<T>[(rows - 1) * kTileVectors + vectors - 1](block, row, column);
      column += vectors * Vector<T>::kLanes;
    }
  }
}

template void multiply_block(const BlockProduct<float>&);
template void multiply_block(const BlockProduct<double>&);

}  // namespace wherry::cpu::WHERRY_TARGET
