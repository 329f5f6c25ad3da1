// The node of a custom function.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "autograd/node.h"
#include "wherry/function.h"

namespace wherry::detail {

class FunctionNode final : public Node {
 public:
  FunctionNode(std::unique_ptr<autograd::Function> function, const std::vector<Tensor>& inputs);

  /// Goes on the tape if any input wants a gradient, and returns what the caller should see.
  std::vector<Tensor> finish(const std::vector<Tensor>& inputs, const std::vector<Tensor>& results);

  void apply(Backward& pass) override;

  autograd::Function& function() const { return *function_; }
  bool needs(int input) const;
  std::vector<Tensor> saved_tensors();

 private:
  std::unique_ptr<autograd::Function> function_;
  std::string name_;
  std::vector<bool> needs_;
  int saved_count_ = 0;
};

}  // namespace wherry::detail
