// Layers that hold other layers, or parameters.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/nn/layer.h"

namespace wherry::detail {

/// A temporary layer of any type, on its way into a container.
class LayerArgument {
 public:
  template <std::derived_from<nn::Layer> T>
  LayerArgument(T&& layer)  // NOLINT(bugprone-forwarding-reference-overload): constrained above.
      : layer_(&layer), move_([](nn::Layer* from) -> nn::Layer* {
          return new T(std::move(*static_cast<T*>(from)));
        }) {}

  /// The caller owns the result.
  nn::Layer* move_to_heap() const { return move_(layer_); }

 private:
  nn::Layer* layer_;
  nn::Layer* (*move_)(nn::Layer*);
};

}  // namespace wherry::detail

namespace wherry::nn {

/// Layers named by their positions.
class ModuleList : public Layer {
 public:
  ModuleList() = default;
  /// Braces build the layers from left to right, so a seed gives the same values as in Python.
  ModuleList(std::initializer_list<detail::LayerArgument> layers);

  /// Adds a layer at the end, in either of the forms of `add_layer`.
  template <std::derived_from<Layer> T, class... Arguments>
  T& append(Arguments&&... arguments) {
    return add_layer<T>(next_name(), std::forward<Arguments>(arguments)...);
  }
  template <std::derived_from<Layer> T>
  T& append(T layer) {
    return add_layer(next_name(), std::move(layer));
  }

  std::int64_t size() const;
  /// Counts from the end when negative.
  Layer& operator[](std::int64_t index) const;
  Layers::const_iterator begin() const { return children().begin(); }
  Layers::const_iterator end() const { return children().end(); }

 private:
  std::string next_name() const;
};

/// Feeds each layer's output to the next: `nn::Sequential{nn::Linear(4, 8), nn::ReLU()}`.
class Sequential : public ModuleList {
 public:
  using ModuleList::ModuleList;

  Tensor forward(const Tensor& input) override;
};

/// Layers by name. Fill it with `add_layer`.
class ModuleDict : public Layer {
 public:
  Layer& operator[](std::string_view key) { return get_submodule(key); }
};

/// Parameters named by their positions.
class ParameterList : public Layer {
 public:
  ParameterList() = default;
  ParameterList(std::initializer_list<Tensor> values);

  Tensor& append(Tensor value);
  std::int64_t size() const { return size_; }
  /// Counts from the end when negative.
  Tensor& operator[](std::int64_t index);

 private:
  std::int64_t size_ = 0;
};

/// Parameters by name. Fill it with `add_parameter`.
class ParameterDict : public Layer {
 public:
  Tensor& operator[](std::string_view key) { return get_parameter(key); }
};

}  // namespace wherry::nn
