// On a device that lacks the fused kernels, their composite twins give the same results.
#include <gtest/gtest.h>

#include <vector>

#include "tests/tensor/plain_device.h"
#include "wherry/wherry.h"

namespace wherry {
namespace {

/// The loss of a model that uses every fused op, and then its gradients.
std::vector<Tensor> step_on(Device device) {
  manual_seed(0);
  nn::Sequential model{nn::Linear(4, 6), nn::LayerNorm(6), nn::BatchNorm1d(5, {.momentum = {}}),
                       nn::GroupNorm(1, 5), nn::Softmax(0)};
  model.to(kFloat64);
  model.to(device);
  const Tensor x = model(randn({2, 5, 4}, {.dtype = kFloat64}).to(device));
  const Tensor attended =
      scaled_dot_product_attention(x, x, x, {.dropout_p = 0.3, .is_causal = true});
  const Tensor loss = cross_entropy(attended, randint(5, {2, 6}).to(device), {.ignore_index = 1});
  std::vector<Tensor> results = autograd::grad({loss}, model.parameters());
  results.push_back(loss);
  for (const Tensor& buffer : model.buffers()) results.push_back(buffer);
  return results;
}

TEST(Fallback, MatchesTheFusedKernels) {
  const auto plain_kernels = {"copy",    "add",          "sub",   "mul",
                              "div",     "neg",          "exp",   "exp_backward",
                              "log",     "log_backward", "rsqrt", "rsqrt_backward",
                              "eq",      "ne",           "le",    "ge",
                              "where",   "sum",          "max",   "min",
                              "matmul",  "arange",       "take",  "put",
                              "dropout", "logical_not",  "lt",    "gt"};
  ASSERT_EQ(plain_device::install(plain_kernels), kWherryOk);
  plugins::set_fallback(plugins::Fallback::kError);
  const std::vector<Tensor> fused = step_on(kCPU);
  const std::vector<Tensor> composite = step_on("plain");
  for (std::size_t at = 0; at < fused.size(); ++at) {
    EXPECT_FALSE(composite[at].device().is_cpu());
    EXPECT_TRUE(allclose(composite[at].to(kCPU), fused[at], 1e-10, 1e-14)) << at;
  }
}

}  // namespace
}  // namespace wherry
