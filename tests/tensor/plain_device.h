// A device made of host memory and some of the CPU's kernels, registered through the C interface.
#pragma once

#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "tensor/primitive.h"
#include "wherry/backend/table.h"

namespace wherry::plain_device {

inline int live_buffers = 0;

inline char* address_of(WherryPlace place) {
  return static_cast<char*>(place.buffer) + place.byte_offset;
}

/// Only what every back end must have.
constexpr WherryMemory kMemory = {
    .allocate =
        [](std::int32_t, std::int64_t bytes, WherryBlock* block) {
          ++live_buffers;
          block->buffer = std::malloc(bytes + 1);
          return kWherryOk;
        },
    .release =
        [](std::int32_t, WherryBlock block) {
          --live_buffers;
          std::free(block.buffer);
        },
    .upload =
        [](WherryPlace to, const void* host, std::int64_t bytes, std::int32_t) {
          std::memcpy(address_of(to), host, bytes);
          return kWherryOk;
        },
    .download =
        [](void* host, WherryPlace from, std::int64_t bytes, std::int32_t) {
          std::memcpy(host, address_of(from), bytes);
          return kWherryOk;
        }};

/// Makes it two devices called "plain".
inline WherryStatus install(std::initializer_list<const char*> kernel_names,
                            std::int32_t version = kWherryBackendVersion) {
  std::vector<WherryNamedKernel> kernels;
  for (const char* name : kernel_names) {
    kernels.push_back({name, detail::Primitive(name).kernel(DeviceType::kCpu)});
  }
  const WherryBackend backend = {.version = version,
                                 .size = sizeof(WherryBackend),
                                 .device_count = 2,
                                 .device_type = "plain",
                                 .memory = kMemory,
                                 .kernels = kernels.data(),
                                 .kernel_count = static_cast<std::int32_t>(kernels.size())};
  return wherry_register_backend(&backend);
}

}  // namespace wherry::plain_device
