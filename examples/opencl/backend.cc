// The entry point, and the table that makes every OpenCL device one of Wherry's.
#include "device.h"
#include "kernels.h"

namespace opencl {
namespace {

thread_local char last_error[kWherryMessageSize];

WherryStatus allocate(int32_t device, int64_t bytes, WherryBlock* block) {
  return guarded(last_error, [&] { block->buffer = device_at(device).allocate(bytes); });
}

void release(int32_t device, WherryBlock block) {
  guarded(last_error, [&] {
    device_at(device);  // A forked child leaves the buffer alone.
    clReleaseMemObject(static_cast<cl_mem>(block.buffer));
  });
}

WherryStatus upload(WherryPlace to, const void* host, int64_t bytes, int32_t /*non_blocking*/) {
  return guarded(last_error, [&] { device_at(to.device).upload(to, host, bytes); });
}

WherryStatus download(void* host, WherryPlace from, int64_t bytes, int32_t /*non_blocking*/) {
  return guarded(last_error, [&] { device_at(from.device).download(host, from, bytes); });
}

WherryStatus device_name(int32_t device, const char** name) {
  return guarded(last_error, [&] { *name = device_at(device).name().c_str(); });
}

WherryBackend open() {
  return {
      .version = kWherryBackendVersion,
      .size = sizeof(WherryBackend),
      .device_count = open_devices(program_source()),
      .device_type = "opencl",
      .memory = {.allocate = allocate, .release = release, .upload = upload, .download = download},
      .kernels = kernels().data(),
      .kernel_count = static_cast<int32_t>(kernels().size()),
      .last_error = []() -> const char* { return last_error; },
      .controls = {.device_name = device_name}};
}

}  // namespace
}  // namespace opencl

// The core compares the versions itself.
const WherryBackend* wherry_open_backend(int32_t /*version*/, const char* /*search_path*/,
                                         char* message) {
  static WherryBackend backend;
  return opencl::guarded(message, [] { backend = opencl::open(); }) == kWherryOk ? &backend
                                                                                 : nullptr;
}
