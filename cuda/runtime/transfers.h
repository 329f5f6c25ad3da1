// Copying bytes to and from the current device, as wherry/backend/table.h lays down.
#pragma once

#include <cstdint>

namespace wherry::cuda::runtime {

void copy_to_device(void* to, const void* host, int64_t bytes, bool non_blocking);
void copy_to_host(void* host, const void* from, int64_t bytes, bool non_blocking);
void copy_to_peer(void* to, int peer, const void* from, int64_t bytes);

}  // namespace wherry::cuda::runtime
