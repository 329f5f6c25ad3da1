// The inner loop of every matrix product: tiles of the result, summed in registers.
//
// The left factor is read one element at a time, so it may have any strides and is seldom copied.
// The right factor is read by vectors, in panels as wide as a tile. T is float or double.
#pragma once

#include "cpu/matrix.h"
#include "cpu/vector/vector.h"

namespace wherry::cpu::WHERRY_TARGET {

constexpr bool kIsAvx512 = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

// AVX-512 has 8 by 3 rather than 6 by 4, which divides fewer sizes and draws a third more from L2.
// NEON has as many registers, but g++ loads all of a step's left elements first and would spill.
constexpr int kTileRows = kIsAvx512 ? 8 : 6;
constexpr int kTileVectors = kIsAvx512 || HWY_ARCH_ARM_A64 != 0 ? 3 : 2;

/// `columns` rounded up to whole vectors.
template <class T>
constexpr int64_t padded(int64_t columns) {
  return (columns + Vector<T>::kLanes - 1) & -Vector<T>::kLanes;
}

/// The width in vectors of the next panel, when `columns` are left. One vector alone is slow, so
/// four are cut in two and two.
template <class T>
constexpr int panel_vectors(int64_t columns) {
  const int64_t left = padded<T>(columns) / Vector<T>::kLanes;
  return static_cast<int>(left == 4 ? 2 : std::min<int64_t>(left, kTileVectors));
}

/// A right factor. Every row must be readable up to a whole number of vectors.
template <class T>
struct Panels {
  const T* data;
  int64_t row_stride;
  /// If set, each panel is dense and follows the one before, and the stride is not used.
  bool is_packed = false;

  Panels(const T* packed) : data(packed), row_stride(0), is_packed(true) {}
  Panels(Matrix<const T> rows) : data(rows.data), row_stride(rows.row_stride) {}
  Panels(Matrix<T> rows) : data(rows.data), row_stride(rows.row_stride) {}

  /// The panel that starts at `column`.
  Matrix<const T> panel(int64_t column, int64_t rows, int vectors) const {
    if (is_packed) return {data + column * rows, vectors * Vector<T>::kLanes};
    return {data + column, row_stride};
  }
};

/// result [rows, columns] = a [rows, depth] * b [depth, columns] + addend.
template <class T>
struct BlockProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix<const T> a;
  Panels<T> b;
  Matrix<T> result;  ///< Its column stride is 1, as is the addend's.
  /// Null, or the result itself to accumulate, or a bias with a row stride of 0.
  Matrix<const T> addend = {};
  /// Whether `a` and the result may have to come from memory. Fetching them ahead then gains up to
  /// a third, and otherwise costs 2%.
  bool is_cold = false;
};

/// Runs on the calling thread, and is fast while `b` fits in L2. Each element is summed from zero
/// in order of depth and then meets its addend, so its bits do not depend on how the rows and
/// columns of a larger product were cut into blocks.
template <class T>
void multiply_block(const BlockProduct<T>& block);

}  // namespace wherry::cpu::WHERRY_TARGET
