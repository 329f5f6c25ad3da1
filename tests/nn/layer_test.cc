#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "wherry/wherry.h"

namespace wherry {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StrEq;
using testing::ThrowsMessage;

struct Model : nn::Layer {
  nn::Embedding& token = add_layer<nn::Embedding>("token", 5, 4);
  nn::ModuleList& blocks = add_layer<nn::ModuleList>("blocks");
  nn::Linear& head = add_layer("head", nn::Linear(4, 5, {.bias = false}));
  Tensor& gain = add_parameter("gain", ones(1));
  Tensor& steps = add_buffer("steps", tensor(0));
  Tensor& cache = add_buffer("cache", zeros(2), /*persistent=*/false);

  Model() {
    blocks.append(nn::Sequential{nn::Linear(4, 4), nn::Dropout(0.5)});
    head.weight = token.weight;
  }

  Tensor forward(const Tensor& tokens) override {
    Tensor x = token(tokens);
    for (nn::Layer& block : blocks) x = block(x);
    return gain * head(x);
  }
};

std::vector<std::string> keys_of(const auto& pairs) {
  std::vector<std::string> keys;
  keys.reserve(pairs.size());
  for (const auto& pair : pairs) keys.push_back(pair.first);
  return keys;
}

TEST(Layer, ListsATiedParameterOnceButSavesItTwice) {
  Model model;
  EXPECT_THAT(keys_of(model.named_parameters()),
              ElementsAre("gain", "token.weight", "blocks.0.0.weight", "blocks.0.0.bias"));
  EXPECT_THAT(keys_of(model.state_dict()),
              ElementsAre("gain", "steps", "token.weight", "blocks.0.0.weight", "blocks.0.0.bias",
                          "head.weight"));
  EXPECT_THAT(keys_of(model.named_buffers()), ElementsAre("steps", "cache"));
  EXPECT_THAT(keys_of(model.named_parameters(/*recurse=*/false)), ElementsAre("gain"));
  EXPECT_THAT(keys_of(model.named_modules()),
              ElementsAre("", "token", "blocks", "blocks.0", "blocks.0.0", "blocks.0.1", "head"));
}

TEST(Layer, FindsMembersByPath) {
  Model model;
  EXPECT_EQ(&model.get_submodule("blocks.0"), &model.blocks[-1]);
  EXPECT_EQ(&model.get_parameter("head.weight"), &model.head.weight);
  EXPECT_EQ(&model.get_buffer("cache"), &model.cache);
  EXPECT_THROW(model.get_submodule("blocks.1"), ValueError);
  EXPECT_THROW(model.get_parameter("steps"), ValueError);
  EXPECT_THROW(model.blocks[1], IndexError);

  nn::ParameterList list{ones(1), zeros(2)};
  EXPECT_EQ(list[-1].numel(), 2);
  EXPECT_THROW(list[2], IndexError);
}

TEST(Layer, RefusesBadMembersAndKeepsNoTraceOfThem) {
  Model model;
  EXPECT_THROW(model.add_buffer("head", zeros(1)), ValueError);
  EXPECT_THROW(model.add_layer<nn::ReLU>("a.b"), ValueError);
  EXPECT_THROW(model.add_parameter("", zeros(1)), ValueError);
  EXPECT_THROW(model.add_parameter("extra", model.gain * 2), ValueError);
  EXPECT_THROW(model.add_parameter("extra", tensor(1)), Error);
  EXPECT_FALSE(model.add_parameter("extra", tensor(1), /*requires_grad=*/false).requires_grad());
  EXPECT_EQ(model.children().size(), 3);
  EXPECT_THROW(nn::Dropout(1.5), ValueError);
  EXPECT_THROW(nn::Embedding(3, 2, {.padding_idx = 3}), ValueError);
}

TEST(Layer, KeepsItsReferencesAcrossAMove) {
  Model first;
  const Tensor* const weight = &first.head.weight;
  nn::Sequential outer;
  Model& moved = outer.append(std::move(first));
  EXPECT_EQ(&moved.head.weight, weight);
  EXPECT_EQ(outer(tensor({1, 2})).shape(), Shape({2, 5}));
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_THAT([&] { first.parameters(); }, ThrowsMessage<Error>(HasSubstr("moved from")));
}

TEST(Layer, LoadsAStateWhollyOrNotAtAll) {
  Model model;
  const Model other;
  const Tensor before = model.token.weight.detach().clone();
  StateDict state = other.state_dict();
  state.back().second = zeros({2, 2});
  state.front().first = "stranger";
  EXPECT_THAT(
      [&] { model.load_state_dict(state); },
      ThrowsMessage<Error>(EndsWith(
          "Model, which is unchanged\n  Missing key(s) in state_dict: \"gain\"\n"
          "  Unexpected key(s) in state_dict: \"stranger\"\n"
          "  size mismatch for head.weight: the state dict has [2, 2] but the layer has [5, 4]")));
  EXPECT_THROW(model.load_state_dict(state, /*strict=*/false), Error);
  EXPECT_TRUE(equal(model.token.weight, before));

  state.pop_back();
  const nn::IncompatibleKeys keys = model.load_state_dict(state, /*strict=*/false);
  EXPECT_THAT(keys.missing_keys, ElementsAre("gain", "head.weight"));
  EXPECT_THAT(keys.unexpected_keys, ElementsAre("stranger"));
  EXPECT_TRUE(equal(model.head.weight, other.token.weight));
  EXPECT_NE(model.head.weight.data_ptr(), other.token.weight.data_ptr());
}

TEST(Layer, ConvertsInPlaceWithItsGradients) {
  Model model;
  const Tensor held = model.token.weight;
  model(tensor({1, 2})).sum().backward();
  model.to(kFloat64);
  EXPECT_TRUE(held.is_same(model.head.weight));
  EXPECT_EQ(held.dtype(), kFloat64);
  EXPECT_EQ(held.grad().dtype(), kFloat64);
  EXPECT_EQ(model.cache.dtype(), kFloat64);
  EXPECT_EQ(model.steps.dtype(), kInt64);
  EXPECT_THROW(model.to(kInt32), TypeError);

  model.zero_grad(/*set_to_none=*/false);
  EXPECT_FALSE(held.grad().any().item<bool>());
  model.zero_grad();
  EXPECT_FALSE(held.grad().defined());
  model.requires_grad_(false);
  EXPECT_FALSE(model(tensor({1})).requires_grad());
}

TEST(Layer, SetsTheModeOfEveryLayerAndAppliesToChildrenFirst) {
  Model model;
  model.eval();
  std::vector<nn::Layer*> visited;
  model.apply([&](nn::Layer& layer) {
    EXPECT_FALSE(layer.is_training());
    visited.push_back(&layer);
  });
  EXPECT_EQ(visited.size(), 7);
  EXPECT_EQ(visited.back(), &model);
  EXPECT_TRUE(equal(model(arange(5)), model(arange(5))));
}

TEST(Layer, RunsHooksUntilTheyAreRemoved) {
  HookHandle outliving;
  {
    nn::ReLU layer;
    outliving = layer.register_forward_pre_hook([](nn::Layer&, const Tensor& x) { return -x; });
    HookHandle once;
    once = layer.register_forward_hook([&](nn::Layer&, const Tensor& x, const Tensor& y) {
      once.remove();
      return x + y;
    });
    layer.register_forward_hook([](nn::Layer&, const Tensor&, const Tensor&) { return Tensor(); });
    EXPECT_THAT(layer(tensor({1.0, -2.0})).to_vector<float>(), ElementsAre(-1, 4));
    EXPECT_THAT(layer(tensor({1.0, -2.0})).to_vector<float>(), ElementsAre(0, 2));
  }
  outliving.remove();
}

TEST(Layer, SaysWhereAnErrorHappened) {
  Model model;
  model.get_parameter("blocks.0.0.weight") = zeros({4, 3});
  const auto message = StrEq(
      "linear: the input has 4 features (shape [1, 4]) but the weight expects 3 (shape [4, 3])\n"
      "  in blocks.0.0 (Linear)");
  EXPECT_THAT([&] { model(tensor({1})); }, ThrowsMessage<Error>(message));
  EXPECT_THAT([&] { model.forward(tensor({1})); }, ThrowsMessage<Error>(message));
  EXPECT_THAT([&] { model.blocks(ones(1)); },
              ThrowsMessage<NotImplementedError>(EndsWith("in blocks (ModuleList)")));
}

TEST(Ops, TakeTheirOptionsByName) {
  const Tensor values = tensor({1.0, 3.0}).view({2, 1});
  const Tensor flat = zeros({2, 1});
  EXPECT_THAT(
      scaled_dot_product_attention(flat, flat, values, {.is_causal = true}).to_vector<float>(),
      ElementsAre(1, 2));
  const Tensor loss = cross_entropy(zeros({2, 2}), tensor({0, 1}),
                                    {.weight = tensor({1.0, 3.0}), .reduction = "sum"});
  EXPECT_FLOAT_EQ(loss.item<float>(), 4 * std::log(2.0F));
}

}  // namespace
}  // namespace wherry
