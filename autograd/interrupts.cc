#include "autograd/interrupts.h"

#include <algorithm>

namespace wherry::detail {
namespace {

void (*interrupt_check)() = [] {};

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void Interrupts::check() {
  const std::int64_t start = now();
  interrupt_check();
  // A check waits for the interpreter's lock. If other threads make that slow, checks grow rarer.
  const std::int64_t end = now();
  due_ = end + std::clamp(50 * (end - start), kShortestPause, 10 * kShortestPause);
}

}  // namespace wherry::detail
