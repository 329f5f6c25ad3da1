// Layers that add borders, as `pad` does. The padding is one amount for every end, or two for each
// dimension from the last one backwards.
#pragma once

#include <string_view>

#include "wherry/nn/layer.h"

namespace wherry::detail {

class PadLayer : public nn::Layer {
 public:
  Tensor forward(const Tensor& input) override;

  Shape padding;

 protected:
  PadLayer(int rank, const Shape& padding, std::string_view mode, Scalar value = 0);

 private:
  std::string_view mode_;
  Scalar value_;
};

}  // namespace wherry::detail

namespace wherry::nn {

/// Borders of zeros.
struct ZeroPad1d : detail::PadLayer {
  explicit ZeroPad1d(const Shape& padding) : PadLayer(1, padding, "constant") {}
};
struct ZeroPad2d : detail::PadLayer {
  explicit ZeroPad2d(const Shape& padding) : PadLayer(2, padding, "constant") {}
};
struct ZeroPad3d : detail::PadLayer {
  explicit ZeroPad3d(const Shape& padding) : PadLayer(3, padding, "constant") {}
};

/// Borders of `value`.
struct ConstantPad1d : detail::PadLayer {
  ConstantPad1d(const Shape& padding, Scalar value) : PadLayer(1, padding, "constant", value) {}
};
struct ConstantPad2d : detail::PadLayer {
  ConstantPad2d(const Shape& padding, Scalar value) : PadLayer(2, padding, "constant", value) {}
};
struct ConstantPad3d : detail::PadLayer {
  ConstantPad3d(const Shape& padding, Scalar value) : PadLayer(3, padding, "constant", value) {}
};

/// Borders that mirror the input about its outermost elements.
struct ReflectionPad1d : detail::PadLayer {
  explicit ReflectionPad1d(const Shape& padding) : PadLayer(1, padding, "reflect") {}
};
struct ReflectionPad2d : detail::PadLayer {
  explicit ReflectionPad2d(const Shape& padding) : PadLayer(2, padding, "reflect") {}
};
struct ReflectionPad3d : detail::PadLayer {
  explicit ReflectionPad3d(const Shape& padding) : PadLayer(3, padding, "reflect") {}
};

/// Borders that repeat the outermost elements.
struct ReplicationPad1d : detail::PadLayer {
  explicit ReplicationPad1d(const Shape& padding) : PadLayer(1, padding, "replicate") {}
};
struct ReplicationPad2d : detail::PadLayer {
  explicit ReplicationPad2d(const Shape& padding) : PadLayer(2, padding, "replicate") {}
};
struct ReplicationPad3d : detail::PadLayer {
  explicit ReplicationPad3d(const Shape& padding) : PadLayer(3, padding, "replicate") {}
};

/// Borders that wrap around from the other end.
struct CircularPad1d : detail::PadLayer {
  explicit CircularPad1d(const Shape& padding) : PadLayer(1, padding, "circular") {}
};
struct CircularPad2d : detail::PadLayer {
  explicit CircularPad2d(const Shape& padding) : PadLayer(2, padding, "circular") {}
};
struct CircularPad3d : detail::PadLayer {
  explicit CircularPad3d(const Shape& padding) : PadLayer(3, padding, "circular") {}
};

}  // namespace wherry::nn
