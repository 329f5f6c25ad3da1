#include "cpu/vector/tiles.h"

#include <array>
#include <utility>

namespace wherry::cpu::WHERRY_TARGET {
namespace {

constexpr int64_t kLineBytes = 64;

/// The tile of `block` that starts at `row` and `column`. The loops over registers must be
/// unrolled, or the sums would live in memory.
template <class T, int Rows, int Vectors>
void multiply_tile(const BlockProduct<T>& block, int64_t row, int64_t column) {
  constexpr int64_t kLanes = Vector<T>::kLanes;
  const T* b = block.b.data + (block.b.is_packed ? column * block.depth : column);
  const int64_t b_stride = block.b.is_packed ? Vectors * kLanes : block.b.row_stride;
  const Matrix<const T> a = block.a.from(row);

  Vector<T> sums[Rows][Vectors];
#pragma GCC unroll 32
  for (int index = 0; index < Rows * Vectors; ++index) sums[index / Vectors][index % Vectors] = 0;

  for (int64_t step = 0; step < block.depth; ++step, b += b_stride) {
    Vector<T> right[Vectors];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) right[j] = Vector<T>::load(b + j * kLanes);
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      const Vector<T> left = *a.at(i, step);
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sums[i][j] = mul_add(left, right[j], sums[i][j]);
    }
  }

  const int64_t last_lanes = std::min(block.columns - column - (Vectors - 1) * kLanes, kLanes);
  if (block.addend.data != nullptr) {
    const T* addend = block.addend.at(row) + column;
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i, addend += block.addend.row_stride) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) {
        sums[i][j] += Vector<T>::load(addend + j * kLanes, j == Vectors - 1 ? last_lanes : kLanes);
      }
    }
  }
  T* result = block.result.at(row) + column;
  const int64_t result_stride = block.result.row_stride;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i, result += result_stride) {
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) {
      sums[i][j].store(result + j * kLanes, j == Vectors - 1 ? last_lanes : kLanes);
    }
  }
}

/// `multiply_tile` for every size, at (rows - 1) * kTileVectors + vectors - 1.
template <class T>
constexpr auto kTiles = []<int... Index>(std::integer_sequence<int, Index...>) {
  return std::array{&multiply_tile<T, Index / kTileVectors + 1, Index % kTileVectors + 1>...};
}
(std::make_integer_sequence<int, kTileRows * kTileVectors>());

/// Asks for the first `runs` runs, into L2, and drops them from `memory`.
void fetch(Lookahead& memory, int64_t runs) {
  for (; runs > 0 && memory.runs > 0; --runs, --memory.runs, memory.data += memory.stride_bytes) {
    for (int64_t byte = 0; byte < memory.run_bytes; byte += kLineBytes) {
      __builtin_prefetch(memory.data + byte, 0, 2);
    }
  }
}

}  // namespace

template <class T>
void multiply_block(const BlockProduct<T>& block) {
  constexpr int64_t kLanes = Vector<T>::kLanes;
  Lookahead lookahead = block.lookahead;
  const int64_t tiles =
      divide_up(block.rows, kTileRows) * divide_up(block.columns, kTileVectors * kLanes);
  const int64_t runs_per_tile = lookahead.runs > 0 ? divide_up(lookahead.runs, tiles) : 0;
  for (int64_t row = 0; row < block.rows; row += kTileRows) {
    const int64_t rows = std::min<int64_t>(block.rows - row, kTileRows);
    for (int64_t column = 0; column < block.columns;) {
      const int vectors = panel_vectors<T>(block.columns - column);
      if (runs_per_tile > 0) {
        fetch(lookahead, runs_per_tile);
        Lookahead result =
            Lookahead::of(StoredMatrix::of(block.result.from(row, column)), rows, vectors * kLanes);
        fetch(result, rows);
      }
      kTiles<T>[(rows - 1) * kTileVectors + vectors - 1](block, row, column);
      column += vectors * kLanes;
    }
  }
}

template void multiply_block(const BlockProduct<float>&);
template void multiply_block(const BlockProduct<double>&);

}  // namespace wherry::cpu::WHERRY_TARGET
