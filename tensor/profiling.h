// Whether a profile is being taken. Asking is all that the profiler costs while none is.
#pragma once

#include <atomic>

namespace wherry::detail {

extern constinit std::atomic<bool> profiling;

inline bool is_profiling() { return profiling.load(std::memory_order_relaxed); }

}  // namespace wherry::detail
