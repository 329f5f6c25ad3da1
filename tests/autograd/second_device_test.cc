// Ops and gradients on a device that offers the least that the C interface allows.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/tensor/plain_device.h"
#include "wherry/wherry.h"

namespace wherry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class SecondDevice : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_EQ(plain_device::install({"tanh"}, kWherryBackendVersion + 1), kWherryFailed);
    ASSERT_EQ(plain_device::install({"copy", "add", "mul", "sum", "matmul"}), kWherryOk);
    ASSERT_EQ(plain_device::install({"tanh"}), kWherryFailed);
  }
  void SetUp() override { plugins::set_fallback(plugins::Fallback::kError); }
  void TearDown() override { EXPECT_EQ(plain_device::live_buffers, 0); }
};

TEST_F(SecondDevice, ComputesAndSendsGradientsHome) {
  const Tensor x = tensor({1.0, 2.0, 3.0, 4.0}, {.requires_grad = true});
  const Tensor there = x.view({2, 2}).t().to("plain").to("plain:1");
  const Tensor loss = (matmul(there, there)[0] * tensor(2.0)).sum();
  loss.backward();
  EXPECT_EQ(to_string(loss.device()), "plain:1");
  EXPECT_EQ(loss.item<float>(), 44);
  EXPECT_THAT(x.grad().to_vector<float>(), ElementsAre(10, 6, 14, 6));
}

TEST_F(SecondDevice, NamesWhatIsWrong) {
  const Tensor there = ones(2, {.device = "plain"});
  EXPECT_THAT([&] { there + ones(2); }, ThrowsMessage<Error>(HasSubstr("both plain:0 and cpu")));
  EXPECT_THAT([&] { there.tanh(); },
              ThrowsMessage<NotImplementedError>(HasSubstr("plain:0 has no kernel for tanh")));
  EXPECT_THAT([&] { there.to("plain:2"); }, ThrowsMessage<Error>(HasSubstr("there are 2")));
}

TEST_F(SecondDevice, FallsBackInPlaceAndLeavesTheGaps) {
  plugins::set_fallback(plugins::Fallback::kAllow);
  const Tensor there = tensor({1.0, 2.0, 3.0, 4.0}).to("plain:1");
  there.view({2, 2}).t()[1].neg_();
  EXPECT_THAT(there.to(kCPU).to_vector<float>(), ElementsAre(1, -2, 3, -4));
  EXPECT_THAT(plugins::fallback_counts("plain"), ElementsAre(testing::Pair("neg", 1)));
}

}  // namespace
}  // namespace wherry
