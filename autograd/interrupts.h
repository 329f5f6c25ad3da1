// Lets Ctrl-C stop a long run of ops, during which the interpreter would not see a signal.
#pragma once

#include <cstdint>
#include <ctime>

namespace wherry::detail {

/// `check` throws if the calling thread should stop. Without one, nothing is ever interrupted.
void set_interrupt_check(void (*check)());

/// Belongs to one run, which calls `poll` wherever it could fail anyway.
class Interrupts {
 public:
  /// Makes the check if it is due, which in a short run it never is.
  void poll() {
    if (now() >= due_) [[unlikely]] {
      check();
    }
  }

 private:
  static constexpr std::int64_t kShortestPause = 50;

  /// In milliseconds. The coarse clock is a read of memory, and costs a few nanoseconds.
  static std::int64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return 1000 * time.tv_sec + time.tv_nsec / 1'000'000;
  }

  void check();

  std::int64_t due_ = now() + kShortestPause;
};

}  // namespace wherry::detail
