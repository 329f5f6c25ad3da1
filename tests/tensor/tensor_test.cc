#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <set>
#include <type_traits>
#include <vector>

#include "tensor/host_allocator.h"
#include "tensor/layout.h"
#include "wherry/half.h"
#include "wherry/wherry.h"

namespace wherry::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

static_assert(std::is_convertible_v<int, Dims> && !std::is_convertible_v<bool, Dims>);

TEST(Shape, GrowsPastItsInlineRoomAndBack) {
  Shape shape = {0, 1, 2, 3, 4, 5};
  shape.append(shape);
  shape.insert(1, 9);
  shape.erase(0);
  Shape copy = shape;
  EXPECT_THAT(copy, ElementsAre(9, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5));
  const Shape small = {7};
  copy = small;
  EXPECT_EQ(to_string(copy), "[7]");
}

TEST(Half, EveryValueMatchesItsDefinitionAndTiesGoToEven) {
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const auto value_of = [](int word) {
      const int exponent = word >> 10;
      return std::ldexp(static_cast<float>((word & 0x3FF) + (exponent > 0 ? 0x400 : 0)),
                        std::max(exponent, 1) - 25);
    };
    const Float16 half(value_of(bits));
    ASSERT_EQ(half.bits, bits);
    ASSERT_EQ(static_cast<float>(half), value_of(bits));
    ASSERT_EQ(Float16(-(value_of(bits) + value_of(bits + 1)) / 2).bits, 0x8000 | (bits + bits % 2));
  }
  EXPECT_EQ(Float16(65520.0F).bits, 0x7C00);
  EXPECT_TRUE(std::isnan(static_cast<float>(Float16(NAN))));
  EXPECT_EQ(static_cast<float>(BFloat16(257.0F)), 256);
  EXPECT_EQ(static_cast<float>(BFloat16(259.0F)), 260);
}

std::vector<int64_t> offsets_of(const Shape& shape, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (int64_t dim = 0; dim < shape.size(); ++dim) {
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t at = 0; at < shape[dim]; ++at) longer.push_back(offset + at * strides[dim]);
    }
    offsets = longer;
  }
  return offsets;
}

TEST(Layout, AgreesWithListingEveryOffset) {
  const std::vector<Shape> shapes = {{12},      {3, 4},       {4, 3},   {2, 1, 6},
                                     {2, 2, 3}, {1, 3, 2, 2}, {6, 2, 1}};
  std::mt19937 random(0);
  for (int trial = 0; trial < 20000; ++trial) {
    Layout layout = contiguous_layout(shapes[random() % shapes.size()]);
    for (int64_t& stride : layout.strides) {
      stride = random() % 3 > 0 ? stride * 2 : static_cast<int64_t>(random() % 7);
    }
    const std::vector<int64_t> offsets = offsets_of(layout.shape, layout.strides);
    ASSERT_TRUE(may_overlap_itself(layout) ||
                std::set(offsets.begin(), offsets.end()).size() == 12);

    // If any strides give these offsets, they are the offsets of one step along each dimension.
    const Shape& shape = shapes[random() % shapes.size()];
    Shape only = contiguous_layout(shape).strides;
    for (int64_t& stride : only) stride = offsets[stride % 12];
    const std::optional<Shape> found = view_strides(layout, shape);
    ASSERT_EQ(found.has_value(), offsets_of(shape, only) == offsets);
    ASSERT_TRUE(!found || offsets_of(shape, *found) == offsets);
  }
}

TEST(HostAllocator, BlocksNeverOverlapAndFreedOnesMerge) {
  struct Held {
    unsigned char* memory = nullptr;
    std::size_t size = 0;
  };
  void* const first = allocate_host(1000);
  release_host(first);

  std::vector<Held> held(64);
  std::mt19937 random(0);
  for (int step = 0; step < 4000; ++step) {
    const std::size_t at = random() % held.size();
    auto& [memory, size] = held[at];
    if (memory != nullptr) {
      ASSERT_EQ(memory[0], at);
      ASSERT_EQ(std::memcmp(memory, memory + 1, size - 1), 0);
      release_host(memory);
    }
    size = 1000 + random() % (std::size_t{1} << (8 + step % 12));
    memory = static_cast<unsigned char*>(allocate_host(size));
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(memory) % kAlignment, 0);
    std::memset(memory, static_cast<int>(at), size);
  }
  for (const Held& block : held) release_host(block.memory);

  void* const large = allocate_host(std::size_t{100} << 20);
#ifndef __SANITIZE_ADDRESS__  // Which bypasses the arena.
  EXPECT_EQ(large, first);
#endif
  release_host(large);
  EXPECT_EQ(allocate_host(std::size_t{1} << 60), nullptr);
}

TEST(Tensor, IsMadeAndReadInPlainCpp) {
  const Tensor x = tensor({1.0, 2.0, 3.0, 4.0}).view({2, 2});
  EXPECT_EQ(x.dtype(), kFloat32);
  EXPECT_EQ(tensor({1, 2}).dtype(), kInt64);
  EXPECT_THAT((2 * x.t() - 1).to_vector<int>(), ElementsAre(1, 5, 3, 7));
  EXPECT_THAT((x > 2).to_vector<bool>(), ElementsAre(false, false, true, true));
  EXPECT_EQ(x[1][0].item<float>(), 3);
  EXPECT_EQ(to_string(x), "tensor([[1., 2.],\n        [3., 4.]])");
  EXPECT_THROW(x.data_ptr<double>(), TypeError);
  EXPECT_THAT([&] { x + Tensor(); }, ThrowsMessage<Error>(HasSubstr("undefined")));
  EXPECT_THAT([&] { x + ones(3); },
              ThrowsMessage<Error>(HasSubstr("add: the shapes [2, 2] and [3]")));
}

TEST(Tensor, BorrowedMemoryIsGivenBackOnce) {
  float values[] = {1, 2, 3};
  int deletions = 0;
  {
    const Tensor last = from_blob(values, 3, kFloat32, [&] { ++deletions; })[2];
    last.fill_(7);
    EXPECT_EQ(deletions, 0);
  }
  EXPECT_EQ(values[2], 7);
  EXPECT_EQ(deletions, 1);
  EXPECT_THROW(from_blob(values, -1, kFloat32, [&] { ++deletions; }), Error);
  EXPECT_EQ(deletions, 2);
}

}  // namespace
}  // namespace wherry::detail
