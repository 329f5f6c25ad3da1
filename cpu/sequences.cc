// Kernels in which each element follows from the one before: ranges, running sums and products, and
// the numbers of runs.
#include <algorithm>
#include <functional>

#include "cpu/strips.h"

namespace wherry::cpu {
namespace {

constexpr int64_t kGrain = 1 << 15;

/// Unsigned, so that integers wrap.
template <class T>
using Accumulator = std::conditional_t<kIsFloating<T>, double, std::uint64_t>;

template <class T>
T narrowed(Accumulator<T> value) {
  return static_cast<T>(static_cast<Wide<T>>(value));
}

void arange(Call call) {
  const Operand result = call.output();
  switch_dtype(result.dtype(), [&]<class T>() {
    const auto attribute = [&](int index) -> Accumulator<T> {
      if constexpr (kIsFloating<T>) {
        return call.real(index);
      } else {
        return call.integer(index);
      }
    };
    T* const to = result.data<T>();
    parallel_for(result.size(0), kGrain,
                 [to, start = attribute(0), step = attribute(1)](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     to[i] = narrowed<T>(start + step * static_cast<Accumulator<T>>(i));
                   }
                 });
  });
}

template <class T>
Accumulator<T> widened(T x) {
  return static_cast<Accumulator<T>>(static_cast<Wide<T>>(x));
}

/// Scans each of `rows` runs of `length` elements, with the total in a register.
template <class Combine, class T>
void scan_rows(const T* __restrict from, T* __restrict to, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row, from += length, to += length) {
    Accumulator<T> total = widened(to[0] = from[0]);
    for (int64_t i = 1; i < length; ++i) {
      total = Combine()(total, widened(from[i]));
      to[i] = narrowed<T>(total);
    }
  }
}

/// Scans a strip's `width` adjacent columns, whose rows are `stride` apart.
template <class Combine, class T>
void scan_columns(const T* __restrict from, T* __restrict to, int64_t rows, int64_t width,
                  int64_t stride) {
  constexpr int64_t kBlock = 8;  // The compiler vectorises only a loop of known length.
  Accumulator<T> totals[Strip::kMaxWidth];
  std::transform(from, from + width, totals, widened<T>);
  std::copy_n(from, width, to);
  for (int64_t start = stride; start < rows * stride; start += stride) {
    const auto advance = [&](int64_t column) {
      totals[column] = Combine()(totals[column], widened(from[start + column]));
      to[start + column] = narrowed<T>(totals[column]);
    };
    int64_t done = 0;
    for (; done + kBlock <= width; done += kBlock) {
      for (int64_t i = 0; i < kBlock; ++i) advance(done + i);
    }
    for (; done < width; ++done) advance(done);
  }
}

template <class Combine>
void scan(Call call) {
  const Operand x = call.input(0);
  const int64_t rows = x.size(1);
  const int64_t inner = x.size(2);
  const auto run = [&]<class T>() {
    if (inner == 1) {
      return parallel_for(x.size(0), kGrain / 4 / rows + 1, [&](int64_t begin, int64_t end) {
        scan_rows<Combine>(x.data<T>() + begin * rows, call.output().data<T>() + begin * rows,
                           end - begin, rows);
      });
    }
    for_each_strip(x, [&](Strip strip) {
      const int64_t offset = strip.outer * rows * inner + strip.column;
      scan_columns<Combine>(x.data<T>() + offset, call.output().data<T>() + offset, rows,
                            strip.width, inner);
    });
  };
  if (is_floating(x.dtype())) return switch_floating(x.dtype(), run);
  run.template operator()<int64_t>();
}

void number_runs(Call call) {
  const auto* const starts = call.input(0).data<std::uint8_t>();
  int64_t* const runs = call.output().data<int64_t>();
  int64_t run = -1;
  for (int64_t i = 0, count = call.input(0).size(0); i < count; ++i)
    runs[i] = run += starts[i] != 0;
}

constexpr WherryNamedKernel kKernels[] = {
    {"number_runs", kernel<number_runs>},
    {"arange", kernel<arange>},
    {"cumulative_sum", kernel<scan<std::plus<>>>},
    {"cumulative_product", kernel<scan<std::multiplies<>>>},
};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu
