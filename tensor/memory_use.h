// Telling a profile of the memory that storages take and give back.
#pragma once

#include <atomic>
#include <cstdint>

#include "wherry/device.h"

namespace wherry::detail {

using MemoryObserver = void (*)(Device device, std::int64_t bytes) noexcept;

/// Null unless a profile asks for memory.
extern constinit std::atomic<MemoryObserver> memory_observer;

/// `bytes` is negative for memory that is given back.
inline void note_memory(Device device, std::int64_t bytes) {
  const MemoryObserver observer = memory_observer.load(std::memory_order_relaxed);
  if (observer != nullptr) [[unlikely]] {
    observer(device, bytes);
  }
}

}  // namespace wherry::detail
