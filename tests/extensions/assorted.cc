// A custom op of each sort, for tests/python/test_custom_ops.py.
#include <wherry/extension.h>

#include <atomic>
#include <stdexcept>

using namespace wherry;

namespace {

struct ScaleAndShift : autograd::Function {
  std::vector<Tensor> forward(const Tensor& x, const Tensor& scale, const Tensor& shift) {
    save_for_backward({x, scale});
    return {shift.defined() ? x * scale + shift : x * scale, x * x};
  }
  std::vector<Tensor> backward(const std::vector<Tensor>& grads) override {
    const std::vector<Tensor> saved = saved_tensors();
    return {grads[0] * saved[1] + 2 * grads[1] * saved[0], grads[0] * saved[0], grads[0]};
  }
};

Tensor add_halves(const Tensor& input) {
  const Tensor result = empty_like(input);
  dispatch<Float16, BFloat16>(input.dtype(), [&]<class T>() {
    const auto from = input.accessor<T, 2>();
    const auto to = result.accessor<T, 2>();
    for (int64_t i = 0; i < from.size(0); ++i) {
      for (int64_t j = 0; j < from.size(1); ++j) to[i][j] = T(float(from[i][j]) + 0.5F);
    }
  });
  return result;
}

Tensor bump(const Tensor& target) {
  const auto elements = target.accessor<float, 1>();
  for (int64_t i = 0; i < elements.size(0); ++i) elements[i] += 1;
  return target;
}

struct Doubling : autograd::Function {
  Tensor forward(const Tensor& target, bool marks) {
    const auto elements = target.accessor<float, 1>();
    for (int64_t i = 0; i < elements.size(0); ++i) elements[i] *= 2;
    if (marks) mark_dirty({target});
    return target;
  }
  std::vector<Tensor> backward(const std::vector<Tensor>& grads) override { return {2 * grads[0]}; }
};

void throw_oddly(bool is_text) {
  if (is_text) throw "in words";
  throw 1;
}

Tensor describe(int small, float real, bool flag, Scalar number, const std::vector<int64_t>& sizes,
                std::string_view word, Dtype dtype, Device device, std::optional<int64_t> maybe) {
  return tensor(std::vector<double>{
      1.0 * small, real, 1.0 * flag, number.real(), 1.0 * sizes.back(), 1.0 * word.size(),
      1.0 * element_size(dtype), 1.0 * device.is_cpu(), 1.0 * maybe.value_or(-1)});
}

int64_t sum_range(int64_t begin, int64_t end, int64_t poison) {
  std::atomic<int64_t> total = 0;
  parallel_for(begin, end, 0, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      if (i == poison) throw std::invalid_argument("poisoned");
      total += i;
    }
  });
  return total;
}

const auto kOps = std::tuple(
    custom_op<ScaleAndShift>("assorted::scale_and_shift(x, scale, shift=None)"),
    custom_op("assorted::add_halves(input)", add_halves, {.autocast = AutocastRule::kHalf}),
    custom_op("assorted::bump_(target)", bump),
    custom_op<Doubling>("assorted::double_(target, marks)"),
    custom_op("assorted::throw_oddly(is_text)", throw_oddly),
    custom_op("assorted::exp_(target)", [](const Tensor& target) { return target.exp_(); }),
    custom_op("assorted::bump_second(first, second)", [](Tensor, Tensor& second) { bump(second); }),
    custom_op("assorted::pair(x)", [](const Tensor& x) { return std::tuple(x.sin(), x.cos()); }),
    custom_op("assorted::is_positive(x)", [](const Tensor& x) { return x.item<double>() > 0; }),
    custom_op("assorted::describe(small,real = 2, flag=True, number=3, sizes=4, *, word='a, b',"
              "dtype, device, maybe=7)",
              describe),
    custom_op("assorted::sum_range(begin, end, poison=-100)", sum_range),
    custom_op("assorted::twin", [] { return 1; }), custom_op("os::twin", [] { return 2; }));

}  // namespace
