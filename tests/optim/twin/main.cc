// The C++ half of tests/python/test_optim_twin.py, which does the same things in Python.
//
//   optim_twin train OUT [IN]   trains with every optimizer, after restoring IN if it is given
//   optim_twin copy OUT IN      loads a file and saves it again
#include <iostream>
#include <string>
#include <vector>

#include "wherry/wherry.h"

namespace {

using namespace wherry;

/// The first group has the default options, and the second has `changed` ones.
template <class Options>
Tree train(const Options& changed, const Tree* saved) {
  manual_seed(5);
  const Tensor weight = randn({5, 3}, {.requires_grad = true});
  const Tensor bias = randn({5}, {.requires_grad = true});
  const Tensor x = randn({7, 3});
  optim::BuiltIn<Options> optimizer({{.params = {weight}}, {.params = {bias}, .options = changed}});
  optim::CosineWarmupLR warmup(optimizer, {.warmup_steps = 2,
                                           .total_steps = 12,
                                           .start_factor = 0.1,
                                           .restarts = {7},
                                           .restart_scales = {0.5}});
  optim::CosineAnnealingLR annealing(optimizer, {.T_max = 20, .eta_min = 1e-5});
  if (saved != nullptr) {
    weight.detach().copy_((*saved)["weight"].to_tensor());
    bias.detach().copy_((*saved)["bias"].to_tensor());
    annealing.load_state_dict((*saved)["annealing"]);
    warmup.load_state_dict((*saved)["warmup"]);
    optimizer.load_state_dict((*saved)["optimizer"]);
  }
  for (int step = 0; step < 5; ++step) {
    optimizer.zero_grad();
    tanh(linear(x, weight, bias)).sum().backward();
    nn::utils::clip_grad_norm_({weight, bias}, 3);
    optimizer.step();
    warmup.step();
    annealing.step();
  }
  return {{"weight", weight},
          {"bias", bias},
          {"optimizer", optimizer.state_dict()},
          {"warmup", warmup.state_dict()},
          {"annealing", annealing.state_dict()}};
}

Tree train_all(const Tree& saved) {
  Tree::Dict runs;
  const auto run = [&](const char* name, const auto& changed) {
    runs.emplace_back(name, train(changed, saved.is_none() ? nullptr : &saved[name]));
  };
  run("SGD", optim::SGDOptions{.lr = 0.1, .momentum = 0.8, .dampening = 0.3, .maximize = true});
  run("Momentum", optim::MomentumOptions{.nesterov = true, .weight_decay = 0.1, .rescale_grad = 2});
  run("Adam", optim::AdamOptions{.betas = {0.5, 0.6}, .weight_decay = 0.1, .amsgrad = true});
  run("AdamW", optim::AdamWOptions{.lr = 0.1, .eps = 0.01, .maximize = true});
  run("LAMB", optim::LAMBOptions{.grad_averaging = false, .max_grad_norm = {}, .trust_clip = true});
  return runs;
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  const Tree input = arguments.size() > 2 ? load(arguments[2]) : Tree();
  save(arguments.at(0) == "copy" ? input : train_all(input), arguments.at(1));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
