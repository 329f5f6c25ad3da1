// The base of all layers and models.
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/hook_handle.h"
#include "wherry/ref.h"
#include "wherry/state_dict.h"
#include "wherry/tensor.h"

namespace wherry::nn {
class Layer;
}  // namespace wherry::nn

namespace wherry::detail {

/// Takes a layer's own parameter out of its walks and its state dict. The reference stays good.
Tensor& withdraw_parameter(nn::Layer& layer, std::string_view name);

}  // namespace wherry::detail

namespace wherry::nn {

/// What a layer has and a state dict lacks, and the reverse.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// Owns parameters, buffers and other layers, each under a name:
///
///   struct Classifier : nn::Layer {
///     nn::Linear& hidden = add_layer<nn::Linear>("hidden", 784, 256);
///     nn::Linear& output = add_layer("output", nn::Linear(256, 10, {.bias = false}));
///
///     Tensor forward(const Tensor& x) override { return output(relu(hidden(x))); }
///   };
///
/// A layer can be moved but not copied. References to what it owns stay good across a move.
class Layer {
 public:
  using Layers = std::vector<std::reference_wrapper<Layer>>;
  /// A defined result takes the place of the input, or of the output.
  using ForwardPreHook = std::function<Tensor(Layer& layer, const Tensor& input)>;
  using ForwardHook =
      std::function<Tensor(Layer& layer, const Tensor& input, const Tensor& output)>;

  Layer();
  Layer(const Layer&) = delete;
  Layer(Layer&&) noexcept = default;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer();

  /// Throws unless it is overridden. A layer with other arguments declares a `forward` of its own.
  virtual Tensor forward(const Tensor& input);
  /// Runs `forward` between the hooks, and adds the layer's path to an error that comes out of it.
  Tensor operator()(const Tensor& input);

  // Members. A name is not empty, holds no dot, and is used once in a layer.

  /// Makes a child from the arguments of its constructor.
  template <std::derived_from<Layer> T, class... Arguments>
  T& add_layer(std::string_view name, Arguments&&... arguments) {
    return static_cast<T&>(adopt(name, new T(std::forward<Arguments>(arguments)...)));
  }
  /// Moves a layer in as a child.
  template <std::derived_from<Layer> T>
  T& add_layer(std::string_view name, T layer) {
    return static_cast<T&>(adopt(name, new T(std::move(layer))));
  }
  /// `value` is a leaf, or undefined for an absent parameter. To tie two parameters, assign one to
  /// the reference that this returned for the other.
  Tensor& add_parameter(std::string_view name, Tensor value, bool requires_grad = true);
  /// Adds a tensor that is not learnt. It is in the state dict if `persistent`.
  Tensor& add_buffer(std::string_view name, Tensor value, bool persistent = true);

  /// These take a dotted path, and throw if nothing of their kind is there.
  Layer& get_submodule(std::string_view target);
  Tensor& get_parameter(std::string_view target);
  Tensor& get_buffer(std::string_view target);

  // Walks. A layer's own members come first, then its children's in the order of their adding.

  /// The layers that this one owns directly.
  const Layers& children() const;
  /// This layer, whose path is empty, and all below it.
  std::vector<std::pair<std::string, Layer*>> named_modules();
  /// A tied tensor comes once, under its first path.
  StateDict named_parameters(bool recurse = true) const;
  StateDict named_buffers(bool recurse = true) const;
  std::vector<Tensor> parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  /// Calls `function` on every layer, children first.
  void apply(const std::function<void(Layer&)>& function);

  /// Parameters and persistent buffers under every path, sharing the layer's memory.
  StateDict state_dict() const;
  /// Copies the tensors in. With `strict` the keys must be exactly those of `state_dict()`. A
  /// refused load changes nothing.
  IncompatibleKeys load_state_dict(const StateDict& state_dict, bool strict = true);

  /// Whether dropout and the norms act as in training, which they do at first.
  bool is_training() const;
  /// Sets the mode, here and in all the layers below.
  virtual void train(bool mode = true);
  void eval() { train(false); }

  /// These keep each parameter's identity, so ties and optimizers survive. A dtype, which must be
  /// floating, applies to the floating tensors alone.
  void to(Dtype dtype);
  void to(Device device);

  /// Freezes or thaws all the parameters.
  void requires_grad_(bool requires_grad = true) const;
  /// Drops the gradients of all the parameters, or fills them with zeros.
  void zero_grad(bool set_to_none = true) const;

  /// `operator()` calls these before and after `forward`.
  HookHandle register_forward_pre_hook(ForwardPreHook hook);
  HookHandle register_forward_hook(ForwardHook hook);

 protected:
  /// What `operator()` does around `forward`, for a layer that takes more arguments than `input`.
  Tensor call(const Tensor& input, const std::function<Tensor(const Tensor&)>& forward);

 private:
  friend class ModuleList;
  friend Tensor& detail::withdraw_parameter(Layer& layer, std::string_view name);
  struct State;

  State& state() const;
  /// Owns `child` from here on, even if it throws.
  Layer& adopt(std::string_view name, Layer* child);

  detail::Ref<State> state_;
};

/// PyTorch's name for it.
using Module = Layer;

}  // namespace wherry::nn
