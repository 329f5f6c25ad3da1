// One thread's part of a matrix product: blocking for the caches, packing and rounding.
#pragma once

#include "cpu/matmul.h"

namespace wherry::cpu::WHERRY_TARGET {

/// How a product is summed. The shape and strides of the whole decide it, and it alone decides the
/// bits of the result, however the rows and columns are then shared out.
struct Method {
  enum Kind {
    kTiles,
    kStreamedTiles,  ///< Few rows, and b's rows are contiguous: b is read once, in place.
    kDots,           ///< Few rows, and b's columns are contiguous.
  };

  Kind kind;
  int64_t depth_block;  ///< How many terms are summed from zero before they join the total.

  template <class T>
  static Method of(const MatrixProduct& product);

  /// The widest part whose block of b stays in L2.
  template <class T>
  int64_t most_columns() const;
};

/// Computes `part`, some rows and columns of a product, on this thread. T is the wide type. Scratch
/// memory grows with the columns and, for a result of a half type, with the rows.
template <class T>
void multiply_part(const MatrixProduct& part, Method method);

}  // namespace wherry::cpu::WHERRY_TARGET
