#include "cpu/vector/dots.h"

#include "cpu/vector/packing.h"
#include "cpu/vector/squares.h"
#include "cpu/vector/tile_sums.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

constexpr int kColumns = 4;
constexpr int kMostRows = kIsAvx512 || HWY_ARCH_ARM_A64 != 0 ? 4 : 2;
constexpr int64_t kColumnsAhead = int64_t{2} * kColumns;
/// Dots of no more vectors than this spend most of their time in folding and storing.
constexpr int64_t kShortDot = 8;

/// Adds up the lanes of each of `Count` vectors, all at once. The totals fill the first lanes of
/// the first vectors, in order.
template <int Count, class T>
WHERRY_INLINE void fold(Vector<T>* sums) {
  int count = Count;
#pragma GCC unroll 4
  for (int lanes = Vector<T>::kLanes; lanes > 1; lanes /= 2, count = (count + 1) / 2) {
#pragma GCC unroll 8
    for (int i = 0; i < count; i += 2) {
      Vector<T> even;
      Vector<T> odd;
      deal(sums[i], sums[i + 1 < count ? i + 1 : i], even, odd);
      sums[i / 2] = even + odd;
    }
  }
}

/// `Rows` rows from `row` on, times up to kColumns columns from `first` on.
template <int Rows, class T, class Stored>
[[gnu::flatten]] void multiply_tile(const BlockProduct<T>& block, Matrix<Stored> b, int64_t row,
                                    int64_t first) {
  using V = Vector<T>;
  const int64_t count = std::min<int64_t>(block.columns - first, kColumns);
  const Matrix<const T> a = {block.a.at(row), block.a.row_stride};
  const Stored* columns[kColumns];
#pragma GCC unroll 4
  for (int j = 0; j < kColumns; ++j) columns[j] = b.at(0, first + (j < count ? j : 0));
  // Full tiles take turns to fetch later columns, since each has less time to spare.
  constexpr int kFetched = Rows == kMostRows ? kColumns / 2 : kColumns;
  const Matrix<const Stored> here = {columns[0], b.column_stride};
  const int64_t ahead = kColumnsAhead + row / kMostRows * kFetched % kColumns;
  TileSums<T, Rows, kColumns> sums;
  // On AVX2 `flatten` alone leaves these lambdas out of line, and so the sums in memory.
  for_each_vector<T>(
      block.depth, [&](int64_t step, int64_t lanes) __attribute__((always_inline)) {
        V right[kColumns];
#pragma GCC unroll 4
        for (int j = 0; j < kColumns; ++j) {
          right[j] = V::load(columns[j] + step, lanes);
          if (j < kFetched) here.prefetch(ahead + j, step);
        }
        V left = 0;
        sums.for_each([&](V & sum, int i, int j) __attribute__((always_inline)) {
          if (j == 0) left = V::load(a.at(i) + step, lanes);
          sum = mul_add(left, right[j], sum);
        });
      });

  V totals[kColumns];
  sums.for_each([&](V & sum, int i, int j) __attribute__((always_inline)) {
    totals[j] = sum;
    if (j < kColumns - 1) return;
    fold<kColumns>(totals);
#pragma GCC unroll 4
    for (int64_t at = 0; at < kColumns; at += V::kLanes) {
      if (at >= count) break;
      const int64_t lanes = std::min(count - at, V::kLanes);
      V total = totals[at / V::kLanes];
      if (block.addend.data != nullptr) {
        total += V::load(block.addend.at(row + i) + first + at, lanes);
      }
      total.store(block.result.at(row + i) + first + at, lanes);
    }
  });
}

template <int Rows, class T, class Stored>
void multiply_rows(const BlockProduct<T>& block, Matrix<Stored> b, int64_t row, int64_t first) {
  for (; row + Rows <= block.rows; row += Rows) multiply_tile<Rows>(block, b, row, first);
  if constexpr (Rows > 1) multiply_rows<Rows - 1>(block, b, row, first);
}

/// One row times columns with no gaps between them, a vector of them at a time, with the bits that
/// tiles would give. A column's last load runs into the next, so some are left over. Returns the
/// number that it did.
template <class T, class V = Vector<T>>
[[gnu::noinline]] int64_t multiply_short_dots(const BlockProduct<T>& block, const T* b) {
  const int64_t depth = block.depth;
  const int64_t whole = (depth - 1) & -V::kLanes;
  const V tail = V::load(block.a.data + whole, depth - whole);
  const Mask<T> is_in_tail = Mask<T>::first(depth - whole);
  int64_t first = 0;
  for (; first + 2 * V::kLanes <= block.columns; first += V::kLanes, b += V::kLanes * depth) {
    V sums[V::kLanes];
#pragma GCC unroll 16
    for (int j = 0; j < V::kLanes; ++j) sums[j] = 0;
    for (int64_t step = 0; step < whole; step += V::kLanes) {
      const V left = V::load(block.a.data + step);
#pragma GCC unroll 16
      for (int j = 0; j < V::kLanes; ++j) {
        sums[j] = mul_add(left, V::load(b + j * depth + step), sums[j]);
      }
    }
#pragma GCC unroll 16
    for (int j = 0; j < V::kLanes; ++j) {
      const V right = hn::IfThenElseZero(is_in_tail.raw, V::load(b + j * depth + whole).raw);
      sums[j] = mul_add(tail, right, sums[j]);
    }
    fold<V::kLanes>(sums);
    if (block.addend.data != nullptr) sums[0] += V::load(block.addend.data + first);
    sums[0].store(block.result.data + first);
  }
  return first;
}

template <class T, class Stored>
[[gnu::flatten]] T dot(const T* a, const Stored* b, int64_t depth) {
  using V = Vector<T>;
  // As many sums as a tile's row, so that none waits for the one before.
  TileSums<T, 1, kColumns> sums;
  int64_t step = 0;
  for (; step + kColumns * V::kLanes <= depth; step += kColumns * V::kLanes) {
    sums.for_each([&](V& sum, int /*row*/, int j) {
      sum = mul_add(V::load(a + step + j * V::kLanes), V::load(b + step + j * V::kLanes), sum);
    });
  }
  V total = 0;
  for_each_vector<T>(depth - step, [&](int64_t at, int64_t lanes) {
    total = mul_add(V::load(a + step + at, lanes), V::load(b + step + at, lanes), total);
  });
  sums.for_each([&](V& sum, int /*row*/, int /*column*/) { total += sum; });
  return total.sum_of_lanes();
}

}  // namespace

template <class T>
void multiply_by_dots(const BlockProduct<T>& block, const StoredMatrix& b) {
  switch_stored<T>(b.dtype, [&]<class Stored>() {
    const bool are_short = block.rows == 1 && block.depth <= kShortDot * Vector<T>::kLanes &&
                           b.holds<T>() && b.column_stride == block.depth && block.depth > 0;
    int64_t first = are_short ? multiply_short_dots(block, b.as<T>().data) : 0;
    for (; first < block.columns; first += kColumns) {
      multiply_rows<kMostRows>(block, b.as<Stored>(), 0, first);
    }
  });
}

template <class T>
void multiply_one_dot(const BlockProduct<T>& block, const StoredMatrix& b) {
  const T addend = block.addend.data != nullptr ? *block.addend.data : 0;
  switch_stored<T>(b.dtype, [&]<class Stored>() {
    *block.result.data = dot(block.a.data, b.as<Stored>().data, block.depth) + addend;
  });
}

template void multiply_by_dots(const BlockProduct<float>&, const StoredMatrix&);
template void multiply_by_dots(const BlockProduct<double>&, const StoredMatrix&);
template void multiply_one_dot(const BlockProduct<float>&, const StoredMatrix&);
template void multiply_one_dot(const BlockProduct<double>&, const StoredMatrix&);

}  // namespace wherry::cpu::WHERRY_TARGET
