// How indexing, sorting and random ops are spelled in C++. The op table checks what they compute.
#include <gtest/gtest.h>

#include <sstream>

#include "wherry/wherry.h"

namespace wherry {
namespace {

using Integers = std::vector<std::int64_t>;

Integers integers(const Tensor& tensor) { return tensor.to_vector<std::int64_t>(); }

TEST(Indexing, TakesEveryKindOfEntry) {
  const Tensor x = arange(12).view({3, 4});
  EXPECT_EQ(integers(x.index({-1, Slice{1, 3}})), (Integers{9, 10}));
  EXPECT_EQ(x.index({kEllipsis, kNewAxis, tensor({0, 2})}).shape(), (Shape{3, 1, 2}));
  x.index_put_({x > 1}, 0);
  x.index_put_({0, tensor({1, 1})}, 5, /*accumulate=*/true);
  EXPECT_EQ(integers(x[0]), (Integers{0, 11, 0, 0}));
  EXPECT_THROW(x.index({tensor({3})}), IndexError);
}

static_assert(!std::is_assignable_v<Tensor, Tensor>, "`x[0] = y` would leave x as it was");
static_assert(std::is_nothrow_move_assignable_v<Tensor>);

TEST(Printing, TakesThePropertiesOfATensor) {
  const Tensor x = full({1, 1}, 7);
  std::ostringstream text;
  text << x.shape() << ' ' << x.dtype() << ' ' << x.device() << ' ' << x.item();
  EXPECT_EQ(text.str(), "[1, 1] int64 cpu 7");
}

TEST(Sorting, GivesValuesAndIndices) {
  const Tensor x = tensor({3, 1, 3, 2});
  const auto [values, indices] = x.topk(3);
  EXPECT_EQ(integers(values), (Integers{3, 3, 2}));
  EXPECT_EQ(integers(indices), (Integers{0, 2, 3}));
  EXPECT_EQ(max(x, 0).indices.item<int>(), 0);
  EXPECT_EQ(integers(min(x, x.flip(0))), (Integers{2, 1, 1, 2}));
}

TEST(Random, TakesOptionsWithOrWithoutAGenerator) {
  manual_seed(3);
  EXPECT_TRUE(
      equal(randn({2, 3}, {.dtype = kFloat64}), randn({2, 3}, Generator(3), {.dtype = kFloat64})));
  EXPECT_TRUE(rand({2}, {.requires_grad = true}).requires_grad());
  EXPECT_EQ(integers(randint(1, {2})), (Integers{0, 0}));
  EXPECT_EQ(integers(randint(4, 5, {2})), (Integers{4, 4}));
  EXPECT_EQ(integers(randperm(3).sort().values), (Integers{0, 1, 2}));
}

}  // namespace
}  // namespace wherry
