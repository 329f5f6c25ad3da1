// The current stream and the check of a launch, under PyTorch's names.
#pragma once

#include <cuda_runtime.h>

#include "wherry/cuda.h"
#include "wherry/extension.h"

// NOLINTBEGIN(readability-identifier-naming)

// `at::cuda` and `c10::cuda` are this namespace.
namespace wherry::cuda {

struct CUDAStream {
  cudaStream_t stream() const { return handle; }
  operator cudaStream_t() const { return handle; }

  cudaStream_t handle;
};

inline CUDAStream getCurrentCUDAStream(std::int16_t index = -1) {
  return {static_cast<cudaStream_t>(current_stream({DeviceType::kCuda, index}).handle())};
}

}  // namespace wherry::cuda

#define C10_CUDA_CHECK(call)                                                                       \
  do {                                                                                             \
    const cudaError_t wherry_status = (call);                                                      \
    WHERRY_CHECK(wherry_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(wherry_status)); \
  } while (false)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

// NOLINTEND(readability-identifier-naming)
