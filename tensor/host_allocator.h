// The caching allocator of host memory.
#pragma once

#include <cstddef>

namespace wherry::detail {

constexpr std::size_t kAlignment = 64;

/// Returns memory aligned to kAlignment, or null if the system has no more.
void* allocate_host(std::size_t bytes);
void release_host(void* memory) noexcept;

}  // namespace wherry::detail
