// What threads may do at once gives the bits that one thread gives. `make sanitize` also shows
// that it has no races.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <functional>
#include <future>
#include <latch>
#include <string>
#include <vector>

#include "wherry/wherry.h"

namespace wherry {
namespace {

using Tensors = std::vector<Tensor>;
using Work = std::function<Tensors(int thread)>;

constexpr int kThreads = 4;

/// A layer of each family, with a convolution that is large enough to ask for the pool.
struct Model : nn::Layer {
  nn::Conv2d& convolution = add_layer<nn::Conv2d>("convolution", 3, 16, 3);
  nn::BatchNorm2d& norm = add_layer<nn::BatchNorm2d>("norm", 16);
  nn::Embedding& position = add_layer<nn::Embedding>("position", 11, 16);
  nn::TransformerEncoderLayer& block = add_layer<nn::TransformerEncoderLayer>(
      "block", 16, 2, nn::TransformerLayerOptions{.dim_feedforward = 32, .dropout = 0});
  nn::LSTM& memory = add_layer<nn::LSTM>("memory", 16, 8);
  nn::Linear& head = add_layer<nn::Linear>("head", 8, 5);

  Tensor forward(const Tensor& images) override {
    const Tensor maps = max_pool2d(relu(norm(convolution(images))), 2);
    const Tensor steps = permute(mean(maps, 3), {2, 0, 1}) + unsqueeze(position(arange(11)), 1);
    return head(memory(block(steps)).output[-1]);
  }
};

Tensor images_of(int thread) { return randn({8, 3, 24, 24}, Generator(thread)); }
Tensor loss_of(Model& model, int thread) {
  return cross_entropy(model(images_of(thread)), randint(5, {8}, Generator(thread)));
}

/// Runs `shared` on all threads at once, and only then `alone` for each in turn, so that whatever
/// is made on first use is raced for.
void expect_same_bits(const Work& shared, const Work& alone) {
  std::latch start(kThreads);
  std::vector<std::future<Tensors>> threads(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return shared(thread);
    });
  }
  for (const auto& thread : threads) thread.wait();
  for (int thread = 0; thread < kThreads; ++thread) {
    const Tensors found = threads[thread].get();
    const Tensors expected = alone(thread);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t at = 0; at < found.size(); ++at) {
      EXPECT_TRUE(equal(found[at], expected[at])) << "thread " << thread << ", result " << at;
    }
  }
}

void expect_same_bits(const Work& work) { expect_same_bits(work, work); }

class Threads : public testing::Test {
 protected:
  void SetUp() override {
    set_num_threads(3);
    model.eval();
  }
  void TearDown() override { set_num_threads(usual_threads_); }

  static std::string path_of(int thread) {
    return testing::TempDir() + std::to_string(getpid()) + "-thread-" + std::to_string(thread);
  }

  Program captured() {
    return capture([&](const Tensors& inputs) { return Tensors{model(inputs[0])}; }, {images_of(9)},
                   model.state_dict());
  }

  Model model;

 private:
  int usual_threads_ = get_num_threads();
};

TEST_F(Threads, TrainSeparateModelsAndSaveThem) {
  expect_same_bits([&](int thread) {
    Model own;
    own.load_state_dict(model.state_dict());
    optim::AdamW optimizer(own.parameters(), {.lr = 0.01});
    for (int step = 0; step < 3; ++step) {
      optimizer.zero_grad();
      loss_of(own, thread).backward();
      nn::utils::clip_grad_norm_(own.parameters(), 1.0);
      optimizer.step();
    }
    EXPECT_FALSE(equal(own.head.weight, model.head.weight));
    save(own.state_dict(), path_of(thread));
    Tensors trained;
    for (const auto& [name, tensor] : load(path_of(thread)).to_state_dict()) {
      trained.push_back(tensor);
    }
    std::remove(path_of(thread).c_str());
    return trained;
  });
}

TEST_F(Threads, ShareAModelEachInItsOwnModes) {
  expect_same_bits([&](int thread) {
    const AutoGradMode mode(thread % 2 == 0);
    const amp::Autocast autocast(kCPU, {.enabled = thread >= 2});
    const Tensor logits = model(images_of(thread));
    EXPECT_EQ(logits.requires_grad(), thread % 2 == 0);
    EXPECT_EQ(logits.dtype(), thread >= 2 ? kBFloat16 : kFloat32);
    return Tensors{logits, model(images_of(thread))};
  });
}

TEST_F(Threads, TakeGradientsOfOneModel) {
  expect_same_bits(
      [&](int thread) { return autograd::grad({loss_of(model, thread)}, model.parameters()); });
}

TEST_F(Threads, AddToTheGradientOfOneLeaf) {
  const Tensor leaf = zeros(1000, {.requires_grad = true});
  const Tensor unshared = zeros(1000, {.requires_grad = true});
  const auto adding_to = [](const Tensor& target) {
    return [&](int thread) {
      for (int pass = 0; pass < 20; ++pass) sum(target * thread).backward();
      return Tensors();
    };
  };
  expect_same_bits(adding_to(leaf), adding_to(unshared));
  EXPECT_TRUE(equal(leaf.grad(), full(1000, 20.0 * (0 + 1 + 2 + 3))));
}

TEST_F(Threads, ShareACapturedProgram) {
  const Program program = captured();
  expect_same_bits([&](int thread) { return Tensors{program(images_of(thread))}; },
                   [&](int thread) { return Tensors{model(images_of(thread))}; });
}

TEST_F(Threads, ShareALoadedProgram) {
  save_inference_model(path_of(0), captured());
  const Program shared = load_inference_model(path_of(0));
  const Program alone = load_inference_model(path_of(0));
  std::remove(path_of(0).c_str());
  expect_same_bits([&](int thread) { return Tensors{shared(images_of(thread))}; },
                   [&](int thread) { return Tensors{alone(images_of(thread))}; });
}

TEST_F(Threads, CaptureAndOptimiseOneModel) {
  expect_same_bits(
      [&](int thread) { return Tensors{optimize_for_inference(captured())(images_of(thread))}; });
}

TEST_F(Threads, MakePlansAndLoadLapack) {
  expect_same_bits([](int thread) {
    const Tensor matrix = randn({30, 30}, Generator(thread));
    return Tensors{linalg::inv(matrix), fft::rfft(matrix)};
  });
}

}  // namespace
}  // namespace wherry
