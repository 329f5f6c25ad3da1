// Pooling rows of a table without copying them out first.
#include <algorithm>
#include <cmath>

#include "cpu/bad_indices.h"
#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/vector/math.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

template <class T>
struct Bag {
  using V = Vector<Wide<T>>;

  const T* weight;
  int64_t width;
  const int64_t* indices;
  const T* factors;
  int64_t padding, first, last;

  /// Checks the indices, and counts those that are not padding.
  int64_t size(int64_t rows) const {
    int64_t count = 0;
    for (int64_t at = first; at < last; ++at) {
      if (indices[at] < 0 || indices[at] >= rows) {
        fail_index(kWherryBadIndex, indices[at], rows);
      }
      count += indices[at] != padding;
    }
    return count;
  }

  /// `Count` vectors of columns from `column` on, each of `lanes` elements.
  template <int Count>
  WHERRY_INLINE void sum_columns(T* result, int64_t divisor, int64_t column, int64_t lanes) const {
    V totals[Count] = {};
    for (int64_t at = first; at < last; ++at) {
      if (indices[at] == padding) continue;
      const T* const row = weight + indices[at] * width + column;
      const V factor = factors != nullptr ? static_cast<Wide<T>>(factors[at]) : 1;
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) totals[i] += V::load(row + i * V::kLanes, lanes) * factor;
    }
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      (totals[i] / V(divisor)).store(result + column + i * V::kLanes, lanes);
    }
  }

  /// Sums that run side by side do not wait for each other.
  template <int Count = 8>
  void sum_into(T* result, int64_t divisor, int64_t column = 0) const {
    for (; column + Count * V::kLanes <= width; column += Count * V::kLanes) {
      sum_columns<Count>(result, divisor, column, V::kLanes);
    }
    if constexpr (Count > 1) {
      sum_into<Count / 2>(result, divisor, column);
    } else if (column < width) {
      sum_columns<1>(result, divisor, column, width - column);
    }
  }

  void max_into(T* result, int64_t* choices) const {
    std::fill_n(result, width, T(0.0F));
    std::fill_n(choices, width, 0);
    bool is_first = true;
    for (int64_t at = first; at < last; ++at) {
      if (indices[at] == padding) continue;
      const T* const row = weight + indices[at] * width;
      for_each_vector<Wide<T>>(width, [&](int64_t start, int64_t lanes) {
        // Soon hardly any row beats those before it.
        if (!is_first && (V::load(row + start, lanes) <= V::load(result + start, lanes)).all())
          return;
        for (int64_t column = start; column < start + lanes; ++column) {
          const auto best = static_cast<Wide<T>>(result[column]);
          if (is_first || !(static_cast<Wide<T>>(row[column]) <= best || std::isnan(best))) {
            result[column] = row[column];
            choices[column] = indices[at];
          }
        }
      });
      is_first = false;
    }
  }
};

void embedding_bag(Call call) {
  constexpr int64_t kElementsPerGrain = 16384;
  const Operand weight = call.input(0);
  const int64_t width = weight.size(1);
  const int64_t bags = call.output(1).count();
  const auto* const bounds = call.input(2).data<int64_t>();
  auto* const sizes = call.output(1).data<int64_t>();
  auto* const choices = call.output(2).data<int64_t>();
  const int64_t grain = 1 + kElementsPerGrain / (1 + call.input(1).count() / bags * width);
  switch_floating(weight.dtype(), [&]<class T>() {
    parallel_for(bags, grain, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; ++at) {
        const Bag<T> bag = {weight.data<T>(),        width,           call.input(1).data<int64_t>(),
                            call.input(3).data<T>(), call.integer(0), bounds[at],
                            bounds[at + 1]};
        T* const result = call.output(0).data<T>() + at * width;
        sizes[at] = bag.size(weight.size(0));
        if (choices != nullptr) {
          bag.max_into(result, choices + at * width);
        } else {
          bag.sum_into(result, call.integer(1) != 0 ? std::max<int64_t>(sizes[at], 1) : 1);
        }
      }
    });
  });
}

constexpr WherryNamedKernel kKernels[] = {{"embedding_bag", kernel<embedding_bag>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
