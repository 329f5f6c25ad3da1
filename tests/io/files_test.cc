#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <string>

#include "wherry/wherry.h"

namespace wherry {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

class Files : public testing::Test {
 protected:
  void TearDown() override { std::remove(path.c_str()); }

  const std::string path = testing::TempDir() + std::to_string(getpid()) + ".safetensors";
};

TEST_F(Files, KeepAStateDictWithItsOrderAndTies) {
  const Tensor tied = tensor({1.0, 2.0});
  save(StateDict{{"z", tied}, {"count", tensor({7})}, {"a", tied.detach()}}, path);
  const StateDict loaded = load(path);
  ASSERT_EQ(loaded.size(), 3);
  EXPECT_EQ(loaded[0].first + loaded[1].first + loaded[2].first, "zcounta");
  EXPECT_THAT(loaded[2].second.to_vector<float>(), ElementsAre(1, 2));
  EXPECT_EQ(loaded[0].second.data_ptr(), loaded[2].second.data_ptr());
  EXPECT_EQ(loaded[1].second.dtype(), kInt64);
}

TEST_F(Files, KeepNestedValues) {
  save({{"step", 7},
        {"config", {{"name", "gpt"}, {"dropout", 0.1}, {"bias", false}}},
        {3, Tree::List{kBFloat16, Device("cuda:1"), Shape{2, 3}, Tree()}},
        {"losses", std::vector<double>{2.5, 1.5}}},
       path);
  Tree loaded = load(path);
  EXPECT_EQ(loaded["step"].to_integer(), 7);
  EXPECT_EQ(loaded[3][0].to_dtype(), kBFloat16);
  EXPECT_EQ(loaded[3][1].to_device(), Device("cuda:1"));
  EXPECT_EQ(loaded[3][2].to_shape(), (Shape{2, 3}));
  EXPECT_TRUE(loaded[3][3].is_none());
  EXPECT_EQ(loaded["losses"][1].to_real(), 1.5);
  loaded = loaded["config"];
  EXPECT_EQ(loaded["name"].to_string(), "gpt");
  EXPECT_EQ(loaded["dropout"].to_real(), 0.1);
  EXPECT_FALSE(loaded["bias"].to_bool());
}

TEST_F(Files, NameWhatIsWrong) {
  const Tree unstorable = {{"config", {{"name", "\xff"}}}};
  EXPECT_THAT([&] { save(unstorable, path); },
              ThrowsMessage<ValueError>(HasSubstr("'config.name' is not UTF-8")));
  EXPECT_THAT([&] { load(path); }, Throws<FileError>(Property(&FileError::code, ENOENT)));
  save(ones({1000}), path);
  EXPECT_THAT([&] { load(path, kCUDA); }, ThrowsMessage<Error>(HasSubstr("cuda")));
  ASSERT_EQ(truncate(path.c_str(), 2000), 0);
  EXPECT_THAT([&] { load(path); },
              ThrowsMessage<Error>(AllOf(HasSubstr(path), HasSubstr("cut short"))));
}

TEST(Tree, RefusesTheWrongKindAndMissingKeys) {
  const Tree tree = {{"step", 7}, {"list", Tree::List{1}}};
  EXPECT_THAT([&] { tree["step"].to_string(); },
              ThrowsMessage<TypeError>(HasSubstr("expected a string, but found an integer")));
  EXPECT_THAT([&] { tree.to_state_dict(); }, ThrowsMessage<TypeError>(HasSubstr("'step'")));
  EXPECT_THAT([&] { tree["epoch"]; }, ThrowsMessage<IndexError>(HasSubstr("'epoch'")));
  EXPECT_THROW(tree["list"][1], IndexError);
  EXPECT_EQ(tree.find("epoch"), nullptr);
}

}  // namespace
}  // namespace wherry
