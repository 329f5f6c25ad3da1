#include "cpu/pool.h"

#include <pthread.h>
#include <wherry/threads.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cpu/headroom.h"

namespace wherry::cpu {
namespace {

using std::int64_t;
using Clock = std::chrono::steady_clock;

// Two lines, because processors fetch them in pairs.
constexpr int kFalseSharingBytes = 128;

// Waking a parked thread takes tens of microseconds, so a worker outwaits the gaps between the ops
// of a training step. It soon starts to yield, in case another thread needs the processor.
constexpr auto kYieldAfter = std::chrono::microseconds(30);
constexpr auto kParkAfter = std::chrono::milliseconds(1);

// What a worker's stack and its first allocations need, with some to spare.
constexpr std::size_t kWorkerBytes = std::size_t{16} << 20;
// A worker that is still starting could take memory that the caller has just found free. But the
// wait for new workers has an end, since the caller may hold the loader's lock that they need.
constexpr auto kStartWithin = std::chrono::seconds(3);

void pause_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Returns whether `is_ready()` came true before `patience` ran out.
template <class Predicate>
bool spin_until(const Predicate& is_ready, Clock::duration patience) {
  for (Clock::time_point start;;) {
    for (int spin = 0; spin < 64; ++spin) {
      if (is_ready()) {
        return true;
      }
      pause_processor();
    }
    const Clock::time_point now = Clock::now();
    if (start == Clock::time_point()) {
      start = now;
    } else if (now - start > patience) {
      return false;
    } else if (now - start > kYieldAfter) {
      std::this_thread::yield();
    }
  }
}

/// One thread's mailbox and its share of the current loop, counted in grains. Shares follow the
/// order of the lanes, so a thread tends to meet the data that it left in its cache.
struct alignas(kFalseSharingBytes) Lane {
  enum State { kIdle, kInvited, kWorking };

  std::atomic<State> state = kIdle;
  std::atomic<bool> has_started = false;
  std::atomic<bool> is_parked = false;
  std::atomic<int64_t> next = 0;
  int64_t end = 0;
  std::mutex mutex;
  std::condition_variable wakeup;

  void invite() {
    state = kInvited;
    if (is_parked) {
      const std::lock_guard lock(mutex);
      wakeup.notify_one();
    }
  }

  /// Returns when an invitation was seen, though it may have been withdrawn since.
  void await_invitation() {
    const auto is_invited = [this] { return state == kInvited; };
    if (!spin_until(is_invited, kParkAfter)) {
      std::unique_lock lock(mutex);
      is_parked = true;
      // Any wakeup ends the wait. A worker that came too late for one loop must spin for the next,
      // or it would be late for every short loop.
      if (!is_invited()) {
        wakeup.wait(lock);
      }
      is_parked = false;
    }
  }

  bool answer_invitation(State answer) {
    State expected = kInvited;
    return state.compare_exchange_strong(expected, answer);
  }

  /// Withdraws the invitation, or waits for the worker if it has already accepted.
  void dismiss() {
    if (state != kIdle && !answer_invitation(kIdle)) {
      spin_until([this] { return state == kIdle; }, Clock::duration::max());
    }
  }
};

/// Lane 0 is the caller's, and each other has a worker. A pool is never destroyed and its workers
/// are never joined, so that static destructors and daemon threads may run loops during exit.
class Pool {
 public:
  bool try_acquire() { return !is_taken_.exchange(true, std::memory_order_acquire); }

  /// Runs a loop on an acquired pool, and releases it.
  void run(int64_t count, int64_t grain, LoopBody body, int threads) {
    const int64_t grains = count / grain;
    const int lane_count = grow(static_cast<int>(std::min<int64_t>(threads, grains)));
    loop_ = {body, count, grain, grains, lane_count};
    const int64_t share = grains / lane_count;
    const int64_t spare = grains % lane_count;
    int64_t begin = 0;
    for (int index = 0; index < lane_count; ++index) {
      lanes_[index]->next.store(begin, std::memory_order_relaxed);
      begin += share + (index < spare ? 1 : 0);
      lanes_[index]->end = begin;
    }
    for (int index = 1; index < lane_count; ++index) {
      lanes_[index]->invite();
    }
    work(0);
    for (int index = 1; index < lane_count; ++index) {
      lanes_[index]->dismiss();
    }

    std::exception_ptr error;
    if (has_failed_) {
      error = std::exchange(error_, nullptr);
      has_failed_ = false;
    }
    is_taken_.store(false, std::memory_order_release);
    if (error) {
      std::rethrow_exception(error);
    }
  }

 private:
  struct Loop {
    LoopBody body;
    int64_t count;
    int64_t grain;
    int64_t grains;
    int lane_count;
  };

  /// Returns how many of the `wanted` lanes there are, since the system may refuse a thread.
  int grow(int wanted) {
    if (std::ssize(lanes_) >= wanted) {
      return wanted;
    }
    // Workers inherit this mask, which leaves signals to the program's own threads.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF}) {
      sigdelset(&all, fault);
    }
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    try {
      lanes_.reserve(wanted);
      const Clock::time_point deadline = Clock::now() + kStartWithin;
      for (auto index = static_cast<int>(lanes_.size()); index < wanted; ++index) {
        check_headroom(kWorkerBytes);
        Lane& lane = *workers_lanes_.emplace_back(std::make_unique<Lane>());
        std::thread([this, &lane, index] { serve(lane, index); }).detach();
        lanes_.push_back(&lane);
        spin_until([&] { return lane.has_started.load(); }, deadline - Clock::now());
      }
    } catch (const std::exception&) {
      wanted = static_cast<int>(lanes_.size());
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return wanted;
  }

  [[noreturn]] void serve(Lane& lane, int index) {
    pthread_setname_np(pthread_self(), "wherry");
    prepare_thread();
    lane.has_started = true;
    for (;;) {
      lane.await_invitation();
      if (lane.answer_invitation(Lane::kWorking)) {
        work(index);
        lane.state.store(Lane::kIdle, std::memory_order_release);
      }
    }
  }

  /// Empties the lane at `index`, and then helps with the others.
  void work(int index) {
    try {
      for (int step = 0; step < loop_.lane_count; ++step) {
        drain(*lanes_[(index + step) % loop_.lane_count]);
      }
    } catch (...) {
      if (!has_failed_.exchange(true)) {
        error_ = std::current_exception();
      }
    }
  }

  /// Takes half of what is left each time: few claims, yet small ones at the end.
  void drain(Lane& lane) {
    for (int64_t begin = lane.next; begin < lane.end && !has_failed_; begin = lane.next) {
      const int64_t end = begin + std::max<int64_t>((lane.end - begin) / 2, 1);
      if (lane.next.compare_exchange_weak(begin, end)) {
        loop_.body.run(loop_.body.function, begin * loop_.grain,
                       end == loop_.grains ? loop_.count : end * loop_.grain);
      }
    }
  }

  Lane callers_lane_;
  Loop loop_ = {};
  std::atomic<bool> has_failed_ = false;
  alignas(kFalseSharingBytes) std::vector<Lane*> lanes_ = {&callers_lane_};
  std::vector<std::unique_ptr<Lane>> workers_lanes_;
  std::exception_ptr error_;
  alignas(kFalseSharingBytes) std::atomic<bool> is_taken_ = false;
};

std::atomic<Pool*> current_pool = nullptr;

// A child process has none of the workers, so it abandons the pool and starts another.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });

Pool& get_pool() {
  Pool* pool = current_pool;
  if (pool == nullptr) {
    auto fresh = std::make_unique<Pool>();
    if (current_pool.compare_exchange_strong(pool, fresh.get())) {
      pool = fresh.release();
    }
  }
  return *pool;
}

}  // namespace

void share_loop(int64_t count, int64_t grain, LoopBody body) {
  if (const int threads = get_num_threads(); threads > 1) {
    if (Pool& pool = get_pool(); pool.try_acquire()) {
      pool.run(count, std::max<int64_t>(grain, 1), body, threads);
      return;
    }
  }
  body.run(body.function, 0, count);
}

}  // namespace wherry::cpu
