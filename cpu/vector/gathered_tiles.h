// The inner loop of convolutions: the tiles of tiles.h, with a left factor that is never formed.
#pragma once

#include <span>

#include "cpu/convolution_regions.h"
#include "cpu/vector/tiles.h"

namespace wherry::cpu::WHERRY_TARGET {

/// Rows of whole vectors, in dense panels as wide as `panel_vectors` says.
template <class T>
struct PanelBlock {
  static constexpr int64_t kLanes = Vector<std::remove_const_t<T>>::kLanes;

  T* data;
  int64_t rows;

  /// The panel that starts at a vector of the rows.
  T* panel(int64_t vector) const { return data + vector * kLanes * rows; }

  /// Where one vector lies in each row, if a row has so many `vectors`.
  Matrix<T> column(int64_t vector, int64_t vectors) const {
    for (int64_t first = 0;;) {
      const int width = panel_vectors<T>((vectors - first) * kLanes);
      if (vector < first + width) return {panel(first) + (vector - first) * kLanes, width * kLanes};
      first += width;
    }
  }
};

/// For each of `rows`, its row of the result becomes its addend plus the sum, over `steps` in
/// order, of `a[row.source + step.source]` times the step's row of `b`. Rows are scaled by kLanes.
template <class T>
struct GatheredProduct {
  std::span<const Place> rows;
  std::span<const Place> steps;
  int64_t vectors;  ///< In a row of `b` and of the result.
  const T* a;
  /// Whether each lane has a left factor of its own, as in a depthwise convolution.
  bool a_holds_vectors;
  PanelBlock<T> b;
  PanelBlock<T> result;
  const T* bias;  ///< One row, or null to add to the result.
};

template <class T>
void multiply_gathered(const GatheredProduct<T>& product);

}  // namespace wherry::cpu::WHERRY_TARGET
