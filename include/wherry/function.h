// Functions with a derivative of your own.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "wherry/autograd.h"

namespace wherry {
namespace detail {
class FunctionNode;
}

namespace autograd {

/// The base of a custom function. Each call gets an object of its own, so members may carry plain
/// values from `forward` to `backward`.
///
///   struct Cube : autograd::Function {
///     Tensor forward(const Tensor& x) {
///       save_for_backward({x});
///       return x * x * x;
///     }
///     std::vector<Tensor> backward(const std::vector<Tensor>& grads) override {
///       return {3 * saved_tensors()[0].square() * grads[0]};
///     }
///   };
///   Tensor y = autograd::apply<Cube>(x);
///
/// `forward` takes any arguments, runs with recording off, and returns a tensor or a vector of
/// them.
class Function {
 public:
  Function() = default;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  virtual ~Function() = default;

  /// Takes a gradient for each output, and returns one for each tensor among the arguments. An
  /// undefined gradient counts as zero.
  virtual std::vector<Tensor> backward(const std::vector<Tensor>& grads) = 0;

  /// What errors call this function.
  virtual std::string name() const;

  /// Keeps tensors for `saved_tensors`, which checks that they have not been overwritten.
  void save_for_backward(std::vector<Tensor> tensors) { to_save_ = std::move(tensors); }
  std::vector<Tensor> saved_tensors() const;

  /// Whether the argument at this position among the tensors wants a gradient.
  bool needs_input_grad(int input) const;

  /// Names the inputs that `forward` changed in place. It must also return them.
  void mark_dirty(std::vector<Tensor> tensors) { dirty_ = std::move(tensors); }
  void mark_non_differentiable(std::vector<Tensor> outputs) { constant_ = std::move(outputs); }
  /// Whether an output that no gradient reached gets zeros, as it does by default, or nothing.
  void set_materialize_grads(bool value) { materializes_grads_ = value; }

 private:
  friend class detail::FunctionNode;

  detail::FunctionNode* node_ = nullptr;
  std::vector<Tensor> to_save_;
  std::vector<Tensor> dirty_;
  std::vector<Tensor> constant_;
  bool materializes_grads_ = true;
};

}  // namespace autograd

namespace detail {

/// Calls `forward` with recording off, and records `function` as the derivative of its results.
std::vector<Tensor> apply_function(std::unique_ptr<autograd::Function> function,
                                   const std::vector<Tensor>& inputs,
                                   const std::function<std::vector<Tensor>()>& forward);

}  // namespace detail

namespace autograd {

/// Calls the custom function F.
template <class F, class... Arguments>
auto apply(const Arguments&... arguments) {
  std::vector<Tensor> inputs;
  const auto collect = [&]<class T>(const T& argument) {
    if constexpr (std::is_same_v<T, Tensor>) {
      inputs.push_back(argument);
    } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
      inputs.insert(inputs.end(), argument.begin(), argument.end());
    }
  };
  (collect(arguments), ...);

  auto owned = std::make_unique<F>();
  F& function = *owned;
  std::vector<Tensor> outputs = detail::apply_function(std::move(owned), inputs, [&] {
    return std::vector<Tensor>{function.forward(arguments...)};
  });
  if constexpr (std::is_same_v<decltype(function.forward(arguments...)), Tensor>) {
    return outputs[0];
  } else {
    return outputs;
  }
}

}  // namespace autograd
}  // namespace wherry
