// A launch of `matmul`, as its floating and its integer kernel both see it.
#pragma once

#include "cpu/kernel.h"
#include "cpu/matrix.h"

namespace wherry::cpu {

/// result [rows, columns] = a [rows, depth] * b [depth, columns] + bias.
struct MatrixProduct {
  StoredMatrix a;
  StoredMatrix b;
  StoredMatrix bias;  ///< One row, or null.
  StoredMatrix result;
  int64_t rows;
  int64_t columns;
  int64_t depth;

  static int64_t count_in(Call call) {
    int64_t count = 1;
    for (int axis = 0; axis < call.output().rank() - 2; ++axis) count *= call.output().size(axis);
    return count;
  }

  /// The product at a row-major position in the batch.
  static MatrixProduct of(Call call, int64_t position) {
    const Operand result = call.output();
    const int64_t rows = result.size(result.rank() - 2);
    const int64_t columns = result.size(result.rank() - 1);
    return {StoredMatrix::of(call.input(0), position),
            StoredMatrix::of(call.input(1), position),
            {call.input(2).data(), 0, 1, result.dtype()},
            StoredMatrix{result.data(), columns, 1, result.dtype()}.from(position * rows),
            rows,
            columns,
            call.input(0).size(result.rank() - 1)};
  }
};

/// The kernel for integers, which wrap. It is not vectorised, so all targets share it.
void integer_matmul(Call call);

}  // namespace wherry::cpu
