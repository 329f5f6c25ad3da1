#include "cpu/pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wherry/errors.h>
#include <wherry/threads.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

namespace wherry::cpu {
namespace {

using std::int64_t;

class ThreadPool : public ::testing::Test {
 protected:
  void SetUp() override { set_num_threads(3); }
  void TearDown() override { set_num_threads(threads_before_); }

 private:
  int threads_before_ = get_num_threads();
};

bool visits_each_once(int64_t count, int64_t grain) {
  std::vector<std::atomic<int>> visits(count);
  std::atomic<bool> keeps_grain = true;
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    if (begin % grain != 0 || end - begin < std::min(grain, count)) keeps_grain = false;
    for (int64_t index = begin; index < end; ++index) ++visits[index];
  });
  return keeps_grain && std::count(visits.begin(), visits.end(), 1) == count;
}

/// Ends only if `threads` threads are in the loop at once.
void meet(int threads) {
  std::atomic<int> arrived = 0;
  parallel_for(threads, 1, [&](int64_t, int64_t) {
    ++arrived;
    while (arrived < threads) std::this_thread::yield();
  });
}

TEST_F(ThreadPool, CoversEachIndexOnce) {
  for (const int threads : {1, 2, 3, 17}) {
    set_num_threads(threads);
    for (const int64_t count : {0, 1, 2, 5, 64, 1001}) {
      for (const int64_t grain : {1, 3, 100}) {
        EXPECT_TRUE(visits_each_once(count, grain)) << count << " by " << grain;
      }
    }
  }
}

TEST_F(ThreadPool, WakesParkedWorkers) {
  meet(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  meet(3);
  EXPECT_TRUE(visits_each_once(100, 1));
}

TEST_F(ThreadPool, OthersTakeOverTheShareOfAStalledThread) {
  std::atomic<int64_t> done = 0;
  parallel_for(300, 1, [&](int64_t begin, int64_t end) {
    done += end - begin;
    while (begin == 0 && done < 300) std::this_thread::yield();
  });
  EXPECT_EQ(done, 300);
}

TEST_F(ThreadPool, NestedLoopsRunInline) {
  parallel_for(6, 1, [](int64_t, int64_t) {
    parallel_for(100, 1, [outer = std::this_thread::get_id()](int64_t begin, int64_t end) {
      EXPECT_EQ(std::this_thread::get_id(), outer);
      EXPECT_EQ(end - begin, 100);
    });
  });
}

TEST_F(ThreadPool, ServesSeveralCallers) {
  const auto call_often = [] {
    for (int round = 0; round < 300; ++round) EXPECT_TRUE(visits_each_once(50, 1));
  };
  const std::jthread first(call_often);
  const std::jthread second(call_often);
  call_often();
}

TEST_F(ThreadPool, PassesOnAWorkersExceptionAndGoesOn) {
  std::atomic<bool> has_thrown = false;
  const auto body = [&, caller = std::this_thread::get_id()](int64_t, int64_t) {
    if (std::this_thread::get_id() != caller) {
      has_thrown = true;
      throw std::range_error("from a worker");
    }
    while (!has_thrown) std::this_thread::yield();
  };
  EXPECT_THROW(parallel_for(100, 1, body), std::range_error);
  EXPECT_TRUE(visits_each_once(100, 1));
}

TEST_F(ThreadPool, StartsAgainAfterFork) {
  meet(3);
  int status = -1;
  // Under qemu-user 7.2 a child can start threads only if the newest thread forked it.
  std::thread([&] {
    const pid_t child = fork();
    if (child == 0) {
      meet(3);
      _exit(visits_each_once(100, 1) ? 0 : 1);
    }
    waitpid(child, &status, 0);
  }).join();
  EXPECT_EQ(status, 0);
}

TEST_F(ThreadPool, RefusesAbsurdCounts) {
  for (const int count : {0, -1, 1 << 20}) EXPECT_THROW(set_num_threads(count), ValueError);
  EXPECT_EQ(get_num_threads(), 3);
}

}  // namespace
}  // namespace wherry::cpu
