// Losses that pick scores by their classes.
#include <algorithm>
#include <cmath>

#include "cpu/bad_indices.h"
#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/scratch.h"

namespace wherry::cpu {
namespace {

/// Where the first class lies, for the target at a row-major position.
int64_t offset_of_target(Operand scores, int64_t position) {
  int64_t offset = 0;
  for (int axis = scores.rank() - 1; axis > 1; --axis) {
    offset += position % scores.size(axis) * scores.stride(axis);
    position /= scores.size(axis);
  }
  return offset + position * scores.stride(0);
}

template <class T>
void likelihood_loss_in(Call call) {
  constexpr int64_t kGrain = 4096;
  const Operand scores = call.input(0);
  parallel_for(call.output().count(), kGrain, [&](int64_t begin, int64_t end) {
    const auto* const targets = call.input(1).data<int64_t>();
    const T* const weights = call.input(2).data<T>();
    T* const losses = call.output(0).data<T>();
    T* const shares = call.output(1).data<T>();
    const int64_t ignored = call.integer(0);
    const int64_t classes = scores.size(1);
    const int64_t class_stride = scores.stride(1);
    // Targets come in runs along their last axis.
    const int axis = scores.rank() > 2 ? scores.rank() - 1 : 0;
    const int64_t length = scores.size(axis);
    const int64_t step = scores.stride(axis);
    for (int64_t at = begin; at < end;) {
      const T* sample = scores.data<T>() + offset_of_target(scores, at);
      for (const int64_t stop = std::min(end, at - at % length + length); at < stop;
           ++at, sample += step) {
        const int64_t target = targets[at];
        if (target == ignored) {
          losses[at] = shares[at] = 0;
        } else if (target >= 0 && target < classes) {
          const T share = weights != nullptr ? weights[target] : 1;
          losses[at] = -(sample[target * class_stride] * share);
          shares[at] = share;
        } else {
          fail_target(target, classes);
        }
      }
    }
  });
}

void likelihood_loss(Call call) {
  call.input(0).dtype() == kWherryFloat64 ? likelihood_loss_in<double>(call)
                                          : likelihood_loss_in<float>(call);
}

/// An entry of a list, and the number of wrong classes whose margin reaches it but not the next.
struct Right {
  double score;
  int64_t label;
  int64_t last_violated;
};

/// The sum is linear in the scores, and each slope counts the pairs that violate the margin.
/// Sorting the listed scores finds those counts without forming the pairs.
double sum_row_of_hinges(const double* scores, const int64_t* list, int64_t classes, Right* rights,
                         double* slopes) {
  std::fill_n(slopes, classes, 0);
  if (std::any_of(scores, scores + classes, [](double x) { return std::isnan(x); })) return NAN;
  int64_t count = 0;
  for (; count < classes && list[count] >= 0; ++count) {
    rights[count] = {scores[list[count]], list[count], 0};
    slopes[list[count]] = -1;  // A mark, until the wrong classes are done.
  }
  const std::span sorted(rights, count);
  std::ranges::sort(sorted, {}, &Right::score);

  double sum = 0;
  for (int64_t wrong = 0; wrong < classes; ++wrong) {
    const bool is_listed = slopes[wrong] < 0;
    slopes[wrong] = 0;
    if (is_listed) continue;
    const double level = scores[wrong] + 1;
    const auto below = std::ranges::lower_bound(sorted, level, {}, &Right::score) - sorted.begin();
    if (below == 0) continue;
    ++rights[below - 1].last_violated;
    slopes[wrong] = static_cast<double>(below);
    sum += level * slopes[wrong];
  }
  double above = 0;
  for (int64_t at = count - 1; at >= 0; --at) {
    above += static_cast<double>(rights[at].last_violated);
    if (above == 0) continue;
    slopes[rights[at].label] -= above;
    sum -= rights[at].score * above;
  }
  return sum;
}

void sum_of_hinges(Call call) {
  constexpr int64_t kScoresPerGrain = 1024;
  const int64_t classes = call.input(0).size(1);
  parallel_for(call.output().count(), 1 + kScoresPerGrain / classes,
               [&](int64_t begin, int64_t end) {
                 const Scratch<Right> rights(classes);
                 for (int64_t row = begin; row < end; ++row) {
                   const int64_t first = row * classes;
                   call.output(0).data<double>()[row] = sum_row_of_hinges(
                       call.input(0).data<double>() + first, call.input(1).data<int64_t>() + first,
                       classes, rights.data(), call.output(1).data<double>() + first);
                 }
               });
}

constexpr WherryNamedKernel kKernels[] = {{"likelihood_loss", kernel<likelihood_loss>},
                                          {"sum_of_hinges", kernel<sum_of_hinges>}};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu
