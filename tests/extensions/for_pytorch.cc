// An extension as it is written for PyTorch. The tests compile it unchanged.
#include <ATen/Parallel.h>
#include <torch/extension.h>

#define CHECK_INPUT(x) TORCH_CHECK(x.is_contiguous() && !x.is_cuda(), #x " must be contiguous")

torch::Tensor leaky(torch::Tensor input, double slope, c10::optional<torch::Tensor> bias) {
  CHECK_INPUT(input);
  auto output = torch::empty(input.sizes(), input.options());
  AT_DISPATCH_FLOATING_TYPES(input.scalar_type(), "leaky", ([&] {
                               const scalar_t* x = input.data_ptr<scalar_t>();
                               scalar_t* y = output.data_ptr<scalar_t>();
                               at::parallel_for(0, input.numel(), 64, [&](int64_t i, int64_t end) {
                                 for (; i < end; ++i) y[i] = x[i] > 0 ? x[i] : slope * x[i];
                               });
                             }));
  return bias.has_value() ? output + *bias : output;
}

std::vector<at::Tensor> gates(const at::Tensor& x, const at::Tensor& weight) {
  auto parts = torch::mm(x, weight.transpose(0, 1)).chunk(2, 1);
  return {torch::sigmoid(parts[0]), torch::tanh(parts[1]).to(torch::kFloat)};
}

void count(torch::Tensor& counts) {
  auto each = counts.accessor<int64_t, 1>();
  for (int64_t i = 0; i < each.size(0); ++i) each[i] += i;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "An example";
  m.def("leaky", &leaky, "Leaky ReLU", py::arg("input"), py::arg("slope") = 0.25,
        py::arg("bias") = py::none());
  m.def("gates", &gates);
  m.def("count", count);
}
