// The fork-join pool that every CPU kernel shares.
#pragma once

#include <cstdint>

namespace wherry::cpu {

/// A loop body with its type erased. It borrows the function object.
struct LoopBody {
  void (*run)(const void* function, std::int64_t begin, std::int64_t end);
  const void* function;
};

/// The part of `parallel_for` that is not inlined.
void share_loop(std::int64_t count, std::int64_t grain, LoopBody body);

/// Calls `function(begin, end)` on disjoint ranges that cover [0, count), and waits for them all.
///
/// A range starts at a multiple of `grain` (at least 1), and holds at least `grain` items unless it
/// is the only one. A grain should be worth a microsecond or more. Beyond that the cuts depend on
/// the threads and on timing, so results must not depend on them.
///
/// The caller runs the whole loop while the pool is taken, as it is in a nested loop. An exception
/// ends the loop early and is thrown again in the caller.
template <class Function>
void parallel_for(std::int64_t count, std::int64_t grain, const Function& function) {
  if (count < 2 || count / 2 < grain) {
    if (count > 0) {
      function(std::int64_t{0}, count);
    }
    return;
  }
  const auto run = [](const void* erased, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Function*>(erased))(begin, end);
  };
  share_loop(count, grain, {run, &function});
}

}  // namespace wherry::cpu
