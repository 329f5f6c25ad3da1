#include "wherry/custom_op.h"

#include <gmock/gmock.h>

#include "wherry/creation.h"
#include "wherry/elementwise.h"

namespace wherry {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Tensor scale(const Tensor& x, int factor) { return x * factor; }

TEST(CustomOps, AreCalledAndFoundFromCpp) {
  const auto op = custom_op("cpp::scale(x, factor=2)", scale);
  const Tensor x = tensor({1.0, 2.0}, {.requires_grad = true});
  op(x, 3).sum().backward();
  EXPECT_THAT(x.grad().to_vector<float>(), ElementsAre(3, 3));
  EXPECT_THAT(CustomOp<Tensor(Tensor, int)>::find("cpp::scale")(x, 4).to_vector<float>(),
              ElementsAre(4, 8));
  EXPECT_THROW(CustomOp<Tensor(Tensor)>::find("cpp::scale"), TypeError);
  EXPECT_THROW(CustomOp<Tensor(Tensor)>::find("cpp::none"), NotImplementedError);
  EXPECT_THROW(CustomOp<Tensor(Tensor)>::find("neg"), ValueError);
}

TEST(CustomOps, AFaultyDefinitionThrowsWhenItIsUsed) {
  const std::pair<const char*, const char*> faults[] = {
      {"scale(x, factor)", "must have a namespace"},
      {"a::b.c(x, factor)", "must have a namespace"},
      {"", "must have a namespace"},
      {"a::b(x, factor", "do not end with"},
      {"a::b(", "do not end with"},
      {"a::b(x)", "names 1 parameters, but its function takes 2"},
      {"a::b(x, x)", "two parameters 'x'"},
      {"a::b(x, *rest)", "'*rest' is no name"},
      {"a::b(x, factor=0.5)", "default of 'factor' is not of its type"},
      {"a::b(x, factor=99999999999999999999)", "default of 'factor'"},
      {"a::b(x, factor=)", "default of 'factor'"},
      {"a::b(x, factor=None)", "only as a Tensor or a std::optional"},
  };
  for (const auto& [signature, words] : faults) {
    const auto op = custom_op(signature, scale);
    EXPECT_THAT([&] { op(ones(1), 1); }, ThrowsMessage<Error>(HasSubstr(words))) << signature;
  }
  const auto in_place = custom_op(
      "a::b_()", +[] {});
  EXPECT_THAT([&] { in_place(); }, ThrowsMessage<Error>(HasSubstr("the tensor it writes")));
}

/// Defines and calls an op that has an integer parameter for each position.
template <std::size_t... Positions>
int64_t call_with(const char* name, std::index_sequence<Positions...> /*positions*/) {
  int64_t (*const sum)(decltype(int64_t{Positions})...) = [](auto... all) { return (all + ...); };
  return custom_op(name, sum)(int64_t{Positions}...);
}

TEST(CustomOps, HaveAtMost32Parameters) {
  EXPECT_EQ(call_with("cpp::widest", std::make_index_sequence<32>()), 31 * 16);
  EXPECT_THAT([] { call_with("cpp::too_wide", std::make_index_sequence<33>()); },
              ThrowsMessage<Error>(HasSubstr("more than 32 parameters")));
}

}  // namespace
}  // namespace wherry
