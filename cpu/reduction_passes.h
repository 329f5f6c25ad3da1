// Cuts a reduction over any axes into passes over one axis each, and those into tasks for the
// threads. The shape and strides alone decide the cuts.
#pragma once

#include "cpu/iterator.h"

namespace wherry::cpu::reduction {

/// The elements in a piece of work for one thread.
constexpr int64_t kTaskSize = 16384;
/// The most results that a task computes.
constexpr int64_t kMaxWidth = 512;

/// An operation's loops, which give one result for each row of a plane, or for each column.
template <class T>
struct Reducer {
  void (*along_rows)(const Plane& x, int64_t rows, int64_t columns, T* results);
  void (*along_columns)(const Plane& x, int64_t rows, int64_t columns, T* results);
};

/// Reduces a non-empty `x` into `to`, which is laid out as `result`. The first pass runs `reducer`,
/// and any others `of_partials`. T is float, double, int64_t or uint8_t.
template <class T>
void run_passes(Reducer<T> reducer, Reducer<T> of_partials, Operand x, Operand result, T* to);

}  // namespace wherry::cpu::reduction
