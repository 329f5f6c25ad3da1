#include "formulas/philox.h"

#include <gtest/gtest.h>

#include <array>

namespace wherry::formulas {
namespace {

using Words = std::array<std::uint32_t, kPhiloxWords>;

Words draw(std::uint64_t seed, std::uint64_t offset, std::uint64_t index) {
  return std::to_array(philox_block({seed, offset}, index).words);
}

// The answers are those published with Random123.
TEST(Philox, GivesTheKnownAnswers) {
  EXPECT_EQ(draw(0, 0, 0), (Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  EXPECT_EQ(draw(~0ULL, ~0ULL, ~0ULL), (Words{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD}));
  EXPECT_EQ(draw(0x299F31D0A4093822, 0x0370734413198A2E, 0x85A308D3243F6A88),
            (Words{0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1}));
}

TEST(Philox, DropoutDropsTheLowestWords) {
  EXPECT_TRUE(DropoutRule(0).keeps(0));
  EXPECT_FALSE(DropoutRule(0.25).keeps(0x3FFFFFFF));
  EXPECT_TRUE(DropoutRule(0.25).keeps(0x40000000));
  EXPECT_FALSE(DropoutRule(1 - 0x1p-53).keeps(0xFFFFFFFE));
  EXPECT_EQ(DropoutRule(0.75).scale, 4);
}

}  // namespace
}  // namespace wherry::formulas
