// Shares equal jobs, such as the products of a batch or the heads of attention, among the threads.
#pragma once

#include <wherry/threads.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cpu/pool.h"

namespace wherry::cpu {

/// A kernel may cut its jobs as this class advises only where no cut can change a bit of the
/// result.
class Workload {
 public:
  /// `work` is that of one job, in vector multiply-adds.
  Workload(std::int64_t jobs, double work)
      : jobs_(jobs), grains_(std::max(work * static_cast<double>(jobs) / kWorkPerGrain, 1.0)) {}

  /// How many threads the work is worth.
  std::int64_t threads() const {
    return grains_ < 2 ? 1
                       : static_cast<std::int64_t>(std::min<double>(grains_, get_num_threads()));
  }

  /// Into how many parts each job should be cut, to give all threads about as much.
  std::int64_t shares() const {
    const std::int64_t count = threads();
    return jobs_ >= 8 * count ? 1 : count / std::gcd(count, jobs_);
  }

  /// Calls `function(job, part)` for each of the `parts` of each job.
  template <class Function>
  void run(std::int64_t parts, const Function& function) const {
    const std::int64_t count = jobs_ * parts;
    const auto grain = static_cast<std::int64_t>(static_cast<double>(count) / grains_);
    parallel_for(count, std::max<std::int64_t>(grain, 1),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t index = begin; index < end; ++index)
                     function(index / parts, index % parts);
                 });
  }

 private:
  /// Some five microseconds, which repay moving the operands to another core's cache.
  static constexpr double kWorkPerGrain = 1 << 15;

  std::int64_t jobs_;
  double grains_;
};

}  // namespace wherry::cpu
