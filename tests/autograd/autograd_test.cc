#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "wherry/wherry.h"

namespace wherry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor leaf(std::initializer_list<double> values) {
  return tensor(values, {.dtype = kFloat64, .requires_grad = true});
}

struct Power : autograd::Function {
  Tensor forward(const Tensor& x, int power, int claimed_power) {
    claimed = claimed_power;
    save_for_backward({x});
    return pow(x, power);
  }
  std::vector<Tensor> backward(const std::vector<Tensor>& grads) override {
    return {grads[0] * claimed * pow(saved_tensors()[0], claimed - 1)};
  }
  int claimed = 0;
};

autograd::TensorFunction cube_that_claims(int power) {
  return [=](const std::vector<Tensor>& x) {
    return std::vector{autograd::apply<Power>(x[0], 3, power)};
  };
}

TEST(Autograd, GivesHigherDerivatives) {
  const Tensor x = leaf({2});
  const Tensor first = autograd::grad({x * x * x}, {x}, {.create_graph = true})[0];
  first.backward();
  EXPECT_EQ(first.item<double>(), 12);
  EXPECT_EQ(x.grad().item<double>(), 12);
}

TEST(Autograd, FollowsAWriteThroughAView) {
  const Tensor x = leaf({1, 2});
  const Tensor y = x.clone();
  y[1] *= y[0];
  y.sum().backward();
  EXPECT_THAT(x.grad().to_vector<double>(), ElementsAre(3, 1));
}

TEST(Autograd, GuardsAndHooks) {
  const Tensor x = leaf({1});
  {
    const NoGradGuard no_grad;
    EXPECT_FALSE((x * 2).requires_grad());
  }
  HookHandle hook = x.register_hook([](const Tensor& grad) { return grad * 10; });
  int updates = 0;
  x.register_post_accumulate_grad_hook(
      [&](const Tensor& updated) { updates += updated.is_same(x) ? 1 : 0; });
  (x * 2).backward();
  hook.remove();
  (x * 2).backward();
  EXPECT_EQ(x.grad().item<double>(), 22);
  EXPECT_EQ(updates, 2);
}

TEST(Autograd, FreesSavedValuesAsItGoes) {
  double value = 3;
  bool is_freed = false;
  const Tensor y = leaf({1}) * from_blob(&value, 1, kFloat64, [&] { is_freed = true; });
  EXPECT_FALSE(is_freed);
  y.backward();
  EXPECT_TRUE(is_freed);
}

TEST(CustomFunction, IsCheckedAgainstFiniteDifferences) {
  EXPECT_NO_THROW(autograd::gradcheck(cube_that_claims(3), {leaf({0.5, 2})}));
  EXPECT_NO_THROW(autograd::gradgradcheck(cube_that_claims(3), {leaf({0.5, 2})}));
  EXPECT_THROW(autograd::gradcheck(cube_that_claims(2), {leaf({0.5, 2})}),
               autograd::GradcheckError);
}

TEST(CustomFunction, IsNamedInErrors) {
  const Tensor x = leaf({1}) * 1;
  const Tensor y = autograd::apply<Power>(x, 3, 3);
  x.zero_();
  EXPECT_THAT([&] { y.backward(); },
              ThrowsMessage<Error>(HasSubstr("Power saved its input [1], which zero_ changed")));
}

}  // namespace
}  // namespace wherry
