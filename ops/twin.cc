#include "ops/twin.h"

#include "ops/op.h"

namespace wherry::detail {

void give_through_twin(Backward& pass, std::vector<Tensor> inputs,
                       absl::FunctionRef<Tensor(const std::vector<Tensor>&)> twin) {
  // One input may be another, or come from it. A view of each keeps their gradients apart.
  std::vector<Tensor> needed;
  for (int at = 0; at < std::ssize(inputs); ++at) {
    if (pass.needs(at)) inputs[at] = needed.emplace_back(view(inputs[at], inputs[at].shape()));
  }
  if (needed.empty()) return;
  const std::vector<Tensor> grads =
      autograd::grad({twin(inputs)}, needed, {.grad_outputs = {pass.grad()}, .create_graph = true});
  auto grad = grads.begin();
  for (int at = 0; at < std::ssize(inputs); ++at) {
    if (pass.needs(at)) pass.give(at, *grad++);
  }
}

}  // namespace wherry::detail
