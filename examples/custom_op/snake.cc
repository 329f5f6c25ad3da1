// The Snake activation, x + sin²(αx) / α, as a custom op for the CPU.
#include <wherry/extension.h>

#include <cmath>

using namespace wherry;

struct Snake : autograd::Function {
  double frequency = 1;

  Tensor forward(const Tensor& input, double alpha) {
    WHERRY_CHECK(alpha > 0, "alpha must be positive, not ", alpha);
    frequency = alpha;
    save_for_backward({input});
    const Tensor dense = input.contiguous();
    const Tensor result = empty_like(dense);
    dispatch<float, double>(input.dtype(), [&]<class T>() {
      const T* x = dense.data_ptr<T>();
      T* y = result.data_ptr<T>();
      const T a = alpha;
      parallel_for(0, input.numel(), 2048, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const T wave = std::sin(a * x[i]);
          y[i] = x[i] + wave * wave / a;
        }
      });
    });
    return result;
  }

  // It is written in ops, so it has a derivative too.
  std::vector<Tensor> backward(const std::vector<Tensor>& grads) override {
    return {grads[0] * (1 + sin(2 * frequency * saved_tensors()[0]))};
  }
};

const auto snake =
    custom_op<Snake>("snake_ops::snake(input, alpha=1.0)",
                     {.doc = "x + sin²(αx) / α", .autocast = AutocastRule::kFloat32});
