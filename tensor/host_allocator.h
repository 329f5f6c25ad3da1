// The caching allocator of host memory.
#pragma once

#include <cstddef>

namespace wherry::detail {

constexpr std::size_t kAlignment = 64;

/// Returns memory aligned to kAlignment, or null if the system has no more.
void* allocate_host(std::size_t bytes);
void release_host(void* memory) noexcept;

/// Gives the system the memory that is only being kept, for when another allocator has run out.
void release_idle_host_memory();

}  // namespace wherry::detail
