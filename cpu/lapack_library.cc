#include "cpu/lapack_library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "cpu/headroom.h"
#include "tensor/kernel_call.h"

namespace wherry::cpu::lapack {
namespace {

using backend::fail;

// What the build of OpenBLAS in the wheel maps as it loads, and for each caller, rounded up.
constexpr std::size_t kLibraryBytes = std::size_t{96} << 20;
constexpr std::size_t kBufferBytes = std::size_t{34} << 20;

constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t users = kUnlocked;

void await_users() { pthread_rwlock_wrlock(&users); }
void release_users() { pthread_rwlock_unlock(&users); }

[[maybe_unused]] const int kForkHandler =
    pthread_atfork(await_users, release_users, [] { users = kUnlocked; });

/// As it loads, OpenBLAS starts a thread for each further processor that the loading thread may
/// use. Its environment variable would do too, but other threads and libraries read that.
class OnOneProcessor {
 public:
  OnOneProcessor() {
    const int processor = sched_getcpu();
    if (processor < 0 || sched_getaffinity(0, sizeof before_, before_) != 0) return;
    cpu_set_t only[kSets] = {};
    CPU_SET_S(processor, sizeof only, only);
    is_narrowed_ = sched_setaffinity(0, sizeof only, only) == 0;
  }
  ~OnOneProcessor() {
    if (is_narrowed_) sched_setaffinity(0, sizeof before_, before_);
  }
  OnOneProcessor(const OnOneProcessor&) = delete;
  OnOneProcessor& operator=(const OnOneProcessor&) = delete;

 private:
  static constexpr int kSets = 8;  // Linux knows at most 8,192 processors.
  cpu_set_t before_[kSets] = {};
  bool is_narrowed_ = false;
};

/// The build of OpenBLAS that the wheel holds has a prefix on its names.
void* find_symbol(void* library, const std::string& name) {
  void* const address = dlsym(library, ("scipy_" + name).c_str());
  return address != nullptr ? address : dlsym(library, name.c_str());
}

void* open(const std::string& path) {
  // One that the process already holds is another's, whose threads are not ours to change.
  if (void* const held = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return held;
  // Deep binding keeps its inner calls from reaching another BLAS. Sanitizers abort on it.
  const bool is_sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") != nullptr;
  const OnOneProcessor narrowed;
  void* const library = dlopen(path.c_str(), RTLD_LAZY | (is_sanitized ? 0 : RTLD_DEEPBIND));
  if (library == nullptr) return nullptr;
  // For a system that refuses to narrow the thread. A build on OpenMP would pass this on to it.
  constexpr int kOwnThreads = 1;
  const auto model = reinterpret_cast<int (*)()>(find_symbol(library, "openblas_get_parallel"));
  if (model != nullptr && model() == kOwnThreads) {
    reinterpret_cast<void (*)(int)>(find_symbol(library, "openblas_set_num_threads"))(1);
  }
  return library;
}

std::vector<std::string> candidates() {
  const char* const named = std::getenv("WHERRY_LAPACK_LIBRARY");
  if (named != nullptr && *named != '\0') return {named};
  Dl_info self = {};
  const std::string path = dladdr(&users, &self) != 0 ? self.dli_fname : "";
  return {path.substr(0, path.rfind('/') + 1) + "libwherry_openblas.so", "libopenblas.so.0",
          "liblapack.so.3"};
}

/// Takes no lock, which a fork could leave taken. Threads that race get the same handle.
void* library() {
  static std::atomic<void*> loaded = nullptr;
  if (loaded != nullptr) return loaded;
  check_headroom(kLibraryBytes);  // Or a smaller library, with other roundings, might load instead.
  for (const std::string& path : candidates()) {
    void* const handle = open(path);
    if (handle == nullptr) continue;
    std::atexit([] {
      await_users();
      release_users();
    });
    return loaded = handle;
  }
  fail(kWherryFailed,
       "LAPACK cannot be loaded. Install OpenBLAS (libopenblas0 on Debian), or set "
       "WHERRY_LAPACK_LIBRARY to its path (%s)",
       dlerror());
}

std::atomic<int> caller_count = 0;
std::atomic<int> buffer_count = 0;

/// OpenBLAS maps a buffer when a caller finds none free, and exits if it cannot. So they are made
/// beforehand, by taking as many at once while nobody else has one. It keeps them.
void make_buffers(int count) {
  const auto take = reinterpret_cast<void* (*)(int)>(dlsym(library(), "blas_memory_alloc"));
  const auto give_back = reinterpret_cast<void (*)(void*)>(dlsym(library(), "blas_memory_free"));
  // Some builds hide these, so every use must find room for all its buffers.
  if (take == nullptr || give_back == nullptr) return check_headroom(count * kBufferBytes);
  void* taken[kMostCallers] = {};
  int held = 0;
  await_users();
  const absl::Cleanup finish = [&] {
    std::for_each(taken, taken + held, give_back);
    buffer_count = std::max(buffer_count.load(), held);
    release_users();
  };
  for (; held < count; ++held) {
    if (held >= buffer_count) check_headroom(kBufferBytes);
    taken[held] = take(0);
  }
}

}  // namespace

void* find_routine(const char* name) {
  void* const address = find_symbol(library(), std::string(name) + "_");
  if (address == nullptr) {
    fail(kWherryFailed, "the LAPACK library has no %s. Install OpenBLAS with 32-bit integers",
         name);
  }
  return address;
}

InUse::InUse(int callers) : callers_(callers) {
  library();  // First, because loading registers a fork handler, which may wait for a fork.
  const int wanted = std::min(caller_count += callers, kMostCallers);
  absl::Cleanup withdraw = [&] { caller_count -= callers; };
  if (wanted > buffer_count) make_buffers(wanted);
  std::move(withdraw).Cancel();
  pthread_rwlock_rdlock(&users);
}

InUse::~InUse() {
  caller_count -= callers_;
  release_users();
}

}  // namespace wherry::cpu::lapack
