// Softmax, and the cross-entropy that is built on it.
#include "cpu/bad_indices.h"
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

  WHERRY_INLINE auto log_probability(auto x) const { return (x - maximum) - rest; }
};

/// For a batch of rows of `n` elements.
template <class T, class W>
WHERRY_INLINE void log_sum_exp(const T* x, int64_t rows, int64_t n, LogSumExp<W>* results) {
  using V = Vector<W>;
  W totals[kMaxBatch] = {};
  for (int64_t row = 0; row < rows; ++row) results[row].maximum = row_maximum(x + row * n, n);
  for (int64_t row = 0; row < rows; ++row) {
    totals[row] = sum_over<W>(n, [&](int64_t i, int64_t lanes) {
      return (V::load(x + row * n + i, lanes) - results[row].maximum).exp();
    });
  }
  for (int64_t row = 0; row < rows; row += V::kLanes) {
    V::load(totals + row).log().store(totals + row);
  }
  for (int64_t row = 0; row < rows; ++row) results[row].rest = totals[row];
}

template <class T, class W = Wide<T>, class V = Vector<W>>
void log_softmax_rows(Operand input, T* output) {
  const int64_t n = input.size(1);
  for_each_batch(input, [=, all = input.data<T>()](int64_t first, int64_t rows) {
    LogSumExp<W> normalisers[kMaxBatch];
    log_sum_exp(all + first * n, rows, n, normalisers);
    for (int64_t row = 0, start = first * n; row < rows; ++row, start += n) {
      const LogSumExp<W> normaliser = normalisers[row];
      for_each_vector<W>(n, [&](int64_t i, int64_t lanes) {
        normaliser.log_probability(V::load(all + start + i, lanes))
            .store(output + start + i, lanes);
      });
    }
  });
}

template <class T, class W = Wide<T>, class V = Vector<W>>
void softmax_rows(Operand input, T* output) {
  const int64_t n = input.size(1);
  const int64_t width = padded_count<W>(n);
  for_each_batch(input, [=, all = input.data<T>()](int64_t first, int64_t rows) {
    const T* const x = all + first * n;
    const Scratch<W> exponentials(rows * width);
    W maxima[kMaxBatch];
    W totals[kMaxBatch];
    for (int64_t row = 0; row < rows; ++row) maxima[row] = row_maximum(x + row * n, n);
    for (int64_t row = 0; row < rows; ++row) {
      totals[row] = sum_over<W>(n, [&](int64_t i, int64_t lanes) {
        const V exponential = (V::load(x + row * n + i, lanes) - maxima[row]).exp();
        exponential.store(&exponentials[row * width + i]);
        return exponential;
      });
    }
    for (int64_t row = 0; row < rows; ++row) {
      const V scale = 1 / totals[row];
      for_each_vector<W>(n, [&](int64_t i, int64_t lanes) {
        (V::load(&exponentials[row * width + i]) * scale)
            .store(output + (first + row) * n + i, lanes);
      });
    }
  });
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
      fail_target(target, classes);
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
    for_each_batch(logits, [=, x = logits.data<T>()](int64_t first, int64_t rows) {
      log_sum_exp(x + first * n, rows, n, normalisers + first);
      for (int64_t row = first; row < first + rows; ++row) {
        const int64_t target = targets[row];
        losses[row] =
            target == ignored ? 0 : 0 - normalisers[row].log_probability(W(x[row * n + target]));
      }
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
