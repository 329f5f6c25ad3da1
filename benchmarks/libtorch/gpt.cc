// examples/gpt.cc, written for libtorch. It is compiled to compare the time that this takes.
#include <torch/torch.h>

#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace nn = torch::nn;
namespace optim = torch::optim;
using torch::Tensor;

constexpr int kVocabulary = 256;  // A token is a byte.
constexpr int kContext = 64, kWidth = 128, kHeads = 4, kDepth = 3, kBatch = 16;

struct BlockImpl : nn::Module {
  nn::LayerNorm attention_norm =
      register_module("attention_norm", nn::LayerNorm(nn::LayerNormOptions({kWidth})));
  nn::Linear qkv = register_module("qkv", nn::Linear(kWidth, 3 * kWidth));
  nn::Linear mix = register_module("mix", nn::Linear(kWidth, kWidth));
  nn::LayerNorm mlp_norm =
      register_module("mlp_norm", nn::LayerNorm(nn::LayerNormOptions({kWidth})));
  nn::Linear up = register_module("up", nn::Linear(kWidth, 4 * kWidth));
  nn::Linear down = register_module("down", nn::Linear(4 * kWidth, kWidth));

  Tensor attend(const Tensor& x) {
    // Queries, keys and values, each [batch, heads, length, width of a head].
    const std::vector<Tensor> parts =
        qkv(x).unflatten(2, {3, kHeads, -1}).transpose(1, 3).unbind(2);
    const Tensor attended = scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, true);
    return mix(attended.transpose(1, 2).flatten(2));
  }

  Tensor forward(const Tensor& input) {
    const Tensor x = input + attend(attention_norm(input));
    return x + down(gelu(up(mlp_norm(x))));
  }
};
TORCH_MODULE(Block);

struct Gpt : nn::Module {
  nn::Embedding token = register_module("token", nn::Embedding(kVocabulary, kWidth));
  nn::Embedding position = register_module("position", nn::Embedding(kContext, kWidth));
  nn::Sequential blocks = register_module("blocks", nn::Sequential());
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(nn::LayerNormOptions({kWidth})));

  Gpt() {
    for (int i = 0; i < kDepth; ++i) blocks->push_back(Block());
    nn::init::normal_(token->weight, 0, 0.02);
    nn::init::normal_(position->weight, 0, 0.02);
  }

  Tensor forward(const Tensor& tokens) {
    const Tensor x = token(tokens) + position(torch::arange(tokens.size(1)));
    return linear(norm(blocks->forward(x)), token->weight);
  }
};

void train(Gpt& model, const Tensor& tokens, int steps) {
  optim::AdamW optimizer(model.parameters(), optim::AdamWOptions(3e-3));
  optim::StepLR schedule(optimizer, 100, 0.8);  // libtorch has no cosine schedule.
  for (int step = 1; step <= steps; ++step) {
    const Tensor starts = torch::randint(0, tokens.numel() - kContext, {kBatch, 1});
    const Tensor inputs = starts + torch::arange(kContext);
    const Tensor logits = model.forward(tokens.index({inputs}));
    const Tensor loss =
        nn::functional::cross_entropy(logits.flatten(0, 1), tokens.index({inputs + 1}).flatten());
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    schedule.step();
    if (step == 1 || step % 100 == 0 || step == steps) {
      std::printf("step %d: loss %.3f\n", step, loss.item<double>());
    }
  }
}

void generate(Gpt& model, Tensor window) {
  const torch::NoGradGuard no_grad;
  for (int i = 0; i < 200; ++i) {
    const Tensor next = multinomial(model.forward(window.unsqueeze(0))[0][-1].softmax(0), 1);
    std::putchar(next.item<int>());
    window = torch::cat({window.slice(0, 1, kContext), next});
  }
  std::putchar('\n');
}

int main(int argc, char** argv) {
  std::ifstream file(argc > 1 ? argv[1] : "", std::ios::binary);
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  if (bytes.size() <= kContext) {
    std::fprintf(stderr, "usage: gpt TEXT_FILE [STEPS], with over %d bytes of text\n", kContext);
    return 1;
  }
  const Tensor tokens = torch::tensor(bytes).to(torch::kInt64);

  torch::manual_seed(0);
  const auto model = std::make_shared<Gpt>();
  train(*model, tokens, argc > 2 ? std::stoi(argv[2]) : 1000);
  torch::save(model, "gpt.pt");
  generate(*model, tokens.slice(0, 0, kContext));
}
