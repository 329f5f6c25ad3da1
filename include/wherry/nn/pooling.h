// Pooling layers. Their settings are those of the functions in wherry/pooling.h.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "wherry/nn/layer.h"

namespace wherry::nn {

/// The options of the layers that take maxima.
struct MaxPoolOptions {
  Shape stride = {};
  Shape padding = 0;
  Shape dilation = 1;
  bool ceil_mode = false;
};

/// The options of the layers that put maxima back.
struct MaxUnpoolOptions {
  Shape stride = {};
  Shape padding = 0;
};

/// The options of the layers that take means.
struct AvgPoolOptions {
  Shape stride = {};
  Shape padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override = {};
};

/// The options of the layers that take norms.
struct LPPoolOptions {
  Shape stride = {};
  bool ceil_mode = false;
};

}  // namespace wherry::nn

namespace wherry::detail {

/// What the layers that slide a window of one size hold.
template <class Options>
struct SlidingPool : nn::Layer {
  explicit SlidingPool(Shape kernel_size, Options options = {})
      : kernel_size(std::move(kernel_size)), options(std::move(options)) {}

  Shape kernel_size;
  Options options;
};

struct PowerPool : SlidingPool<nn::LPPoolOptions> {
  PowerPool(double norm_type, Shape kernel_size, nn::LPPoolOptions options = {})
      : SlidingPool(std::move(kernel_size), std::move(options)), norm_type(norm_type) {}

  double norm_type;
};

struct AdaptivePool : nn::Layer {
  explicit AdaptivePool(Shape output_size) : output_size(std::move(output_size)) {}

  Shape output_size;
};

}  // namespace wherry::detail

namespace wherry::nn {

/// The largest element of each window, as in `MaxPool2d(3, {.stride = 2, .padding = 1})`.
struct MaxPool1d : detail::SlidingPool<MaxPoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor forward(const Tensor& input) override;
  ValuesAndIndices forward_with_indices(const Tensor& input) const;
};
struct MaxPool2d : detail::SlidingPool<MaxPoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor forward(const Tensor& input) override;
  ValuesAndIndices forward_with_indices(const Tensor& input) const;
};
struct MaxPool3d : detail::SlidingPool<MaxPoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor forward(const Tensor& input) override;
  ValuesAndIndices forward_with_indices(const Tensor& input) const;
};

/// Puts what a max pool chose back in its place, among zeros. It is called with the indices.
struct MaxUnpool1d : detail::SlidingPool<MaxUnpoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor operator()(const Tensor& input, const Tensor& indices, const Shape& output_size = {});
};
struct MaxUnpool2d : detail::SlidingPool<MaxUnpoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor operator()(const Tensor& input, const Tensor& indices, const Shape& output_size = {});
};
struct MaxUnpool3d : detail::SlidingPool<MaxUnpoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor operator()(const Tensor& input, const Tensor& indices, const Shape& output_size = {});
};

/// The mean of each window.
struct AvgPool1d : detail::SlidingPool<AvgPoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor forward(const Tensor& input) override;
};
struct AvgPool2d : detail::SlidingPool<AvgPoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor forward(const Tensor& input) override;
};
struct AvgPool3d : detail::SlidingPool<AvgPoolOptions> {
  using SlidingPool::SlidingPool;
  Tensor forward(const Tensor& input) override;
};

/// The p-norm of each window, as in `LPPool2d(norm_type, kernel_size)`.
struct LPPool1d : detail::PowerPool {
  using PowerPool::PowerPool;
  Tensor forward(const Tensor& input) override;
};
struct LPPool2d : detail::PowerPool {
  using PowerPool::PowerPool;
  Tensor forward(const Tensor& input) override;
};
struct LPPool3d : detail::PowerPool {
  using PowerPool::PowerPool;
  Tensor forward(const Tensor& input) override;
};

/// The means of windows that are chosen to give `output_size`.
struct AdaptiveAvgPool1d : detail::AdaptivePool {
  using AdaptivePool::AdaptivePool;
  Tensor forward(const Tensor& input) override;
};
struct AdaptiveAvgPool2d : detail::AdaptivePool {
  using AdaptivePool::AdaptivePool;
  Tensor forward(const Tensor& input) override;
};
struct AdaptiveAvgPool3d : detail::AdaptivePool {
  using AdaptivePool::AdaptivePool;
  Tensor forward(const Tensor& input) override;
};

/// The largest elements of the same windows.
struct AdaptiveMaxPool1d : detail::AdaptivePool {
  using AdaptivePool::AdaptivePool;
  Tensor forward(const Tensor& input) override;
  ValuesAndIndices forward_with_indices(const Tensor& input) const;
};
struct AdaptiveMaxPool2d : detail::AdaptivePool {
  using AdaptivePool::AdaptivePool;
  Tensor forward(const Tensor& input) override;
  ValuesAndIndices forward_with_indices(const Tensor& input) const;
};
struct AdaptiveMaxPool3d : detail::AdaptivePool {
  using AdaptivePool::AdaptivePool;
  Tensor forward(const Tensor& input) override;
  ValuesAndIndices forward_with_indices(const Tensor& input) const;
};

}  // namespace wherry::nn
