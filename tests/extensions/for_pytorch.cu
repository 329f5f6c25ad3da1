// A CUDA extension as it is written for PyTorch. The tests compile it unchanged.
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

template <class scalar_t>
__global__ void square_kernel(const scalar_t* x, scalar_t* y, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] * x[i];
}

torch::Tensor square_all(torch::Tensor x) {
  TORCH_CHECK(x.device().is_cuda(), "x must be a CUDA tensor");
  auto y = torch::empty_like(x);
  const int blocks = (x.numel() + 255) / 256;
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "square_all", [&] {
    square_kernel<scalar_t><<<blocks, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("square_all", &square_all);
  m.def("address", [](torch::Tensor x) { return reinterpret_cast<int64_t>(x.data_ptr<float>()); });
  m.def("stream",
        [] { return reinterpret_cast<int64_t>(at::cuda::getCurrentCUDAStream().stream()); });
}
