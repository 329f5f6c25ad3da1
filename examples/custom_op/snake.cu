// The Snake activation, x + sin²(αx) / α, as a custom op for CUDA, with a kernel each way.
#include <wherry/cuda_launch.h>

#include <algorithm>

using namespace wherry;

namespace {

constexpr int kThreads = 256;

template <class T>
__global__ void __launch_bounds__(kThreads) snake_forward(const T* x, T* y, int64_t count, T a) {
  const int64_t step = int64_t{gridDim.x} * kThreads;
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += step) {
    const T wave = sin(a * x[i]);
    y[i] = x[i] + wave * wave / a;
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    snake_backward(const T* x, const T* dy, T* dx, int64_t count, T a) {
  const int64_t step = int64_t{gridDim.x} * kThreads;
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += step) {
    dx[i] = dy[i] * (1 + sin(2 * a * x[i]));
  }
}

cuda::LaunchOptions grid_over(const Tensor& tensor) {
  const int64_t blocks = std::min<int64_t>((tensor.numel() + kThreads - 1) / kThreads, 4096);
  return {.device = tensor.device(), .blocks = static_cast<unsigned>(blocks), .threads = kThreads};
}

}  // namespace

struct CudaSnake : autograd::Function {
  double frequency = 1;

  Tensor forward(const Tensor& input, double alpha) {
    WHERRY_CHECK(input.is_cuda(), "the input is on ", input.device(), ", not on a GPU");
    WHERRY_CHECK(alpha > 0, "alpha must be positive, not ", alpha);
    frequency = alpha;
    save_for_backward({input});
    const Tensor x = input.contiguous();
    const Tensor y = empty_like(x);
    dispatch<float, double>(x.dtype(), [&]<class T>() {
      cuda::launch_kernel(snake_forward<T>, grid_over(x), cuda::data_ptr<T>(x),
                          cuda::data_ptr<T>(y), x.numel(), alpha);
    });
    return y;
  }

  std::vector<Tensor> backward(const std::vector<Tensor>& grads) override {
    WHERRY_CHECK(!is_grad_enabled(), "the CUDA snake has no second derivative");
    const Tensor x = saved_tensors()[0].contiguous();
    const Tensor dy = grads[0].contiguous();
    const Tensor dx = empty_like(x);
    dispatch<float, double>(x.dtype(), [&]<class T>() {
      cuda::launch_kernel(snake_backward<T>, grid_over(x), cuda::data_ptr<T>(x),
                          cuda::data_ptr<T>(dy), cuda::data_ptr<T>(dx), x.numel(), frequency);
    });
    return {dx};
  }
};

const auto snake = custom_op<CudaSnake>("cuda_snake_ops::snake(input, alpha=1.0)",
                                        {.autocast = AutocastRule::kFloat32});
