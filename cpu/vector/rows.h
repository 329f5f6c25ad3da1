// Loops for kernels that normalise each row of a dense matrix.
#pragma once

#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/vector/vector.h"

namespace wherry::cpu::WHERRY_TARGET {

/// The number of rows that are worth a thread's while. Even an empty row has a cost.
inline int64_t row_grain(int64_t columns) { return 4096 / (columns + 32) + 1; }

/// A row's statistics are one long chain of dependent instructions. Taking each step for a batch of
/// rows before the next lets the processor overlap them: short rows go up to twice as fast.
constexpr int64_t kMaxBatch = 16;

/// As many rows as stay in the first-level cache.
inline int64_t batch_size(int64_t columns) { return std::min(kMaxBatch, 2048 / (columns + 1) + 1); }

/// Calls `body(first_row, rows)` for batches that cover a matrix, on any threads.
template <class Body>
void for_each_batch(Operand matrix, const Body& body) {
  const int64_t size = batch_size(matrix.size(1));
  parallel_for(
      matrix.size(0), row_grain(matrix.size(1)),
      [&](int64_t begin, int64_t end) __attribute__((noinline, flatten)) {
        // A local copy stays in registers, where stores cannot alias its captures.
        const Body local = body;
        for (int64_t row = begin; row < end; row += size) local(row, std::min(size, end - row));
      });
}

/// The same with `body(row)`, for rows whose work is not such a chain.
template <class Body>
void for_each_row(Operand matrix, const Body& body) {
  for_each_batch(matrix, [body](int64_t first, int64_t rows) {
    for (int64_t row = first; row < first + rows; ++row) body(row);
  });
}

/// `count` rounded up to whole vectors.
template <class T>
constexpr int64_t padded_count(int64_t count) {
  return (count + Vector<T>::kLanes - 1) / Vector<T>::kLanes * Vector<T>::kLanes;
}

/// The sum of `term(offset, lanes)` over a row, as in `for_each_vector`. Adding in blocks keeps the
/// error of long rows small.
template <class T, class Term>
WHERRY_INLINE T sum_over(int64_t count, Term term) {
  constexpr int64_t kLanes = Vector<T>::kLanes;
  const int64_t whole = count & -kLanes;
  Vector<T> total = 0;
  for (int64_t i = 0; i < whole;) {
    Vector<T> block = 0;
    for (const int64_t end = std::min(whole, i + 32 * kLanes); i < end; i += kLanes) {
      block += term(i, kLanes);
    }
    total += block;
  }
  if (whole < count) total += term(whole, count - whole).padded(count - whole, 0);
  return total.sum_of_lanes();
}

}  // namespace wherry::cpu::WHERRY_TARGET
