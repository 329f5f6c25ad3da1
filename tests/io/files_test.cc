#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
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

const std::filesystem::path kFixtures = WHERRY_TESTS_FOLDER "/io";

std::string contents_of(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

TEST(PyTorchFiles, GiveTensorsAndPlainValues) {
  const Tree loaded = load(kFixtures / "foreign/checkpoint.pt");
  EXPECT_EQ(loaded["model"].to_state_dict().size(), 9);
  EXPECT_EQ(loaded["optimizer"]["state"][0]["step"].to_tensor().item<float>(), 1);
  for (const Tree& item : loaded["dtypes"].to_list()) {
    const Tensor& values = item.to_tensor();
    EXPECT_THAT(values.to_vector<int>(), ElementsAre(0, 1, values.dtype() == kBool ? 1 : 3));
  }
  EXPECT_THAT(loaded["views"][2].to_tensor().to_vector<float>(), ElementsAre(4, 6, 8, 10));
  EXPECT_EQ(loaded["views"][0].to_tensor().data_ptr(), loaded["views"][1].to_tensor().data_ptr());
  EXPECT_TRUE(loaded["parameter"].to_tensor().requires_grad());
  EXPECT_EQ(loaded["plain"][2].to_integer(), -(std::int64_t{1} << 40));
  EXPECT_EQ(loaded["plain"][3].to_real(), 0.1);
  EXPECT_EQ(loaded["plain"][7].to_device(), Device("cuda:1"));
  EXPECT_THAT(load(kFixtures / "foreign/from_gpu.pt", kCPU)["weight"].to_tensor().to_vector<int>(),
              ElementsAre(1, 2));
}

TEST(PyTorchFiles, ThatNeedPythonSaySo) {
  for (const char* const name : {"layer.pt", "before_1.6.pt", "model.pdparams"}) {
    EXPECT_THAT([&] { load(kFixtures / "foreign" / name); },
                ThrowsMessage<Error>(AllOf(HasSubstr(name), HasSubstr("Python"))));
  }
}

TEST_F(Files, FromPyTorchAreRightOrRefusedWhateverByteIsDamaged) {
  const std::string good = contents_of(kFixtures / "foreign/from_gpu.pt");
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string damaged = good;
    damaged[at] = static_cast<char>(~damaged[at]);
    std::ofstream(path) << damaged;
    try {
      EXPECT_THAT(load(path, kCPU)["weight"].to_tensor().to_vector<float>(), ElementsAre(1, 2));
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(path));
    }
  }
}

TEST_F(Files, InShardsLoadThroughTheirIndex) {
  save(StateDict{{"a", tensor({7})}}, path);
  const std::string index = path + ".index.json";
  std::ofstream(index) << R"({"weight_map": {"a": )" << std::filesystem::path(path).filename()
                       << "}}";
  EXPECT_EQ(load(index)["a"].to_tensor().item<int>(), 7);
  std::remove(index.c_str());
}

TEST(Tree, RefusesTheWrongKindAndMissingKeys) {
  EXPECT_THROW(Tree(Scalar::complex(1, 2)), Error);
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
