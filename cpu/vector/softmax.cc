// Softmax, and the cross-entropy that is built on it.
#include <cinttypes>

#include "cpu/kernel.h"
#include "cpu/scratch.h"
#include "cpu/vector/math.h"
#include "cpu/vector/rows.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

/// It may pass over a NaN, which then spoils the sum of exponentials all the same.
template <class T>
WHERRY_INLINE Wide<T> row_maximum(const T* x, int64_t count) {
  using V = Vector<Wide<T>>;
  const V lowest = -kInfinity<Wide<T>>;
  V largest = lowest;
  for_each_vector<Wide<T>>(count, [&](int64_t i, int64_t lanes) {
    largest = max(largest, V::load(x + i, lanes).padded(lanes, lowest));
  });
  return largest.max_of_lanes();
}

/// The logarithm of the sum of a row's exponentials, in two parts. Their sum would lose the second
/// to rounding when the first is large.
template <class W>
struct LogSumExp {
  W maximum;
  W rest;

  template <class T>
  WHERRY_INLINE static LogSumExp of(const T* x, int64_t count) {
    const W maximum = row_maximum(x, count);
    const W total = sum_over<W>(count, [&](int64_t i, int64_t lanes) {
      return (Vector<W>::load(x + i, lanes) - maximum).exp();
    });
    return {maximum, Vector<W>(total).log().first_lane()};
  }

  WHERRY_INLINE auto log_probability(auto x) const { return (x - maximum) - rest; }
};

template <class T, class W = Wide<T>, class V = Vector<W>>
void log_softmax_rows(Operand input, T* output) {
  const int64_t n = input.size(1);
  for_each_row(input, [=, first = input.data<T>()](int64_t row) {
    const T* const x = first + row * n;
    const auto normaliser = LogSumExp<W>::of(x, n);
    for_each_vector<W>(n, [&](int64_t i, int64_t lanes) {
      normaliser.log_probability(V::load(x + i, lanes)).store(output + row * n + i, lanes);
    });
  });
}

template <class T, class W = Wide<T>, class V = Vector<W>>
void softmax_rows(Operand input, T* output) {
  const auto rows = [=](int64_t begin, int64_t end) __attribute__((noinline, flatten)) {
    const int64_t n = input.size(1);
    const Scratch<W> scratch(padded_count<W>(n));
    W* const exponentials = scratch.data();
    const T* x = input.data<T>() + begin * n;
    T* y = output + begin * n;
    for (int64_t row = begin; row < end; ++row, x += n, y += n) {
      const V maximum = row_maximum(x, n);
      const V scale = 1 / sum_over<W>(n, [&](int64_t i, int64_t lanes) {
                        const V exponential = (V::load(x + i, lanes) - maximum).exp();
                        exponential.store(exponentials + i);
                        return exponential;
                      });
      for_each_vector<W>(n, [&](int64_t i, int64_t lanes) {
        (V::load(exponentials + i) * scale).store(y + i, lanes);
      });
    }
  };
  parallel_for(input.size(0), row_grain(input.size(1)), rows);
}

void softmax(Call call) {
  switch_floating(call.output().dtype(), [&]<class T>() {
    const auto rows = call.integer(0) != 0 ? log_softmax_rows<T> : softmax_rows<T>;
    rows(call.input(0), call.output().data<T>());
  });
}

void softmax_backward(Call call) {
  const int64_t n = call.output().size(1);
  const bool logarithm = call.integer(0) != 0;
  switch_floating(call.output().dtype(), [&]<class T>() {
    using W = Wide<T>;
    using V = Vector<W>;
    const T* const grad = call.input(0).data<T>();
    const T* const y = call.input(1).data<T>();
    T* const result = call.output().data<T>();
    for_each_row(call.output(), [=](int64_t row) {
      const int64_t start = row * n;
      const V total = sum_over<W>(n, [&](int64_t i, int64_t lanes) {
        const V g = V::load(grad + start + i, lanes);
        return logarithm ? g : g * V::load(y + start + i, lanes);
      });
      for_each_vector<W>(n, [&](int64_t i, int64_t lanes) {
        const V g = V::load(grad + start + i, lanes);
        const V saved = V::load(y + start + i, lanes);
        (logarithm ? g - saved.exp() * total : saved * (g - total))
            .store(result + start + i, lanes);
      });
    });
  });
}

const int64_t* checked_targets(Operand targets, int64_t classes, int64_t ignored) {
  for (const int64_t target : std::span(targets.data<int64_t>(), targets.size(0))) {
    if ((target < 0 || target >= classes) && target != ignored) {
      fail(kWherryBadIndex, "target %" PRId64 " is out of bounds for %" PRId64 " classes", target,
           classes);
    }
  }
  return targets.data<int64_t>();
}

void cross_entropy(Call call) {
  const Operand logits = call.input(0);
  const int64_t n = logits.size(1);
  const int64_t ignored = call.integer(0);
  const int64_t* const targets = checked_targets(call.input(1), n, ignored);
  switch_floating(logits.dtype(), [&]<class T>() {
    using W = Wide<T>;
    W* const losses = call.output(0).data<W>();
    auto* const normalisers = call.output(1).data<LogSumExp<W>>();
    for_each_row(logits, [=, first = logits.data<T>()](int64_t row) {
      const T* const x = first + row * n;
      const auto normaliser = normalisers[row] = LogSumExp<W>::of(x, n);
      const int64_t target = targets[row];
      losses[row] = target == ignored ? 0 : 0 - normaliser.log_probability(W(x[target]));
    });
  });
}

void cross_entropy_backward(Call call) {
  const Operand logits = call.input(1);
  const int64_t n = logits.size(1);
  const int64_t ignored = call.integer(0);
  const int64_t* const targets = checked_targets(call.input(2), n, ignored);
  const int64_t grad_stride = call.input(0).stride(0);
  switch_floating(logits.dtype(), [&]<class T>() {
    using W = Wide<T>;
    using V = Vector<W>;
    const W* const grad = call.input(0).data<W>();
    const auto* const normalisers = call.input(3).data<LogSumExp<W>>();
    T* const result = call.output().data<T>();
    for_each_row(logits, [=, x = logits.data<T>()](int64_t row) {
      const int64_t target = targets[row];
      if (target == ignored) {
        std::fill_n(result + row * n, n, T(0));
        return;
      }
      const LogSumExp<W> normaliser = normalisers[row];
      const V scale = grad[row * grad_stride];
      const V lane_numbers = hn::Iota(typename V::Tag(), 0);
      for_each_vector<W>(n, [&](int64_t i, int64_t lanes) {
        const V p = normaliser.log_probability(V::load(x + row * n + i, lanes)).exp();
        (scale * where(lane_numbers == target - i, p - 1, p)).store(result + row * n + i, lanes);
      });
    });
  });
}

constexpr WherryNamedKernel kKernels[] = {
    {"softmax", kernel<softmax>},
    {"softmax_backward", kernel<softmax_backward>},
    {"cross_entropy", kernel<cross_entropy>},
    {"cross_entropy_backward", kernel<cross_entropy_backward>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
