// Starting CUDA kernels of your own. It needs the CUDA toolkit.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <type_traits>

#include "wherry/cuda.h"
#include "wherry/extension.h"

namespace wherry::cuda {

/// Where a kernel runs, and how wide.
struct LaunchOptions {
  Device device = kCUDA;
  dim3 blocks;
  dim3 threads;
  std::size_t shared_bytes = 0;
};

/// Queues `kernel` on the device's current stream, unless there are no blocks. Throws if it cannot
/// start. It stands for `<<<...>>>` with a device guard before it and a check after it.
template <class... Parameters>
void launch_kernel(void (*kernel)(Parameters...), const LaunchOptions& options,
                   std::type_identity_t<Parameters>... arguments) {
  const Stream stream = current_stream(options.device);
  if (options.blocks.x == 0 || options.blocks.y == 0 || options.blocks.z == 0) return;
  void* addresses[] = {&arguments..., nullptr};
  int device_before = 0;
  cudaError_t status = cudaGetDevice(&device_before);
  if (status == cudaSuccess) status = cudaSetDevice(stream.device().index());
  if (status == cudaSuccess) {
    status = cudaLaunchKernel(kernel, options.blocks, options.threads, addresses,
                              options.shared_bytes, static_cast<cudaStream_t>(stream.handle()));
    cudaSetDevice(device_before);
  }
  if (status != cudaSuccess) cudaGetLastError();  // Or a later launch would be blamed.
  WHERRY_CHECK(status == cudaSuccess, "the kernel cannot start: ", cudaGetErrorString(status));
}

}  // namespace wherry::cuda
