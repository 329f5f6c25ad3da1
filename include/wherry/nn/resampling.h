// Layers that resize and rearrange images. Their settings are those of wherry/resampling.h.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wherry/nn/layer.h"

namespace wherry::nn {

/// Give either a size or a scale factor.
struct UpsampleOptions {
  Shape size = {};
  std::vector<double> scale_factor = {};
  std::string mode = "nearest";
  std::optional<bool> align_corners = {};
  bool recompute_scale_factor = false;
};

/// Resizes images, as in `Upsample({.scale_factor = {2}, .mode = "bilinear"})`.
struct Upsample : Layer {
  explicit Upsample(UpsampleOptions options) : options(std::move(options)) {}
  Tensor forward(const Tensor& input) override;

  UpsampleOptions options;
};

/// The size of the output, or the factor by which it grows.
struct UpsamplingOptions {
  Shape size = {};
  std::vector<double> scale_factor = {};
};

/// `Upsample` in mode "nearest".
struct UpsamplingNearest2d : Upsample {
  explicit UpsamplingNearest2d(const UpsamplingOptions& options)
      : Upsample({options.size, options.scale_factor}) {}
};

/// `Upsample` in mode "bilinear", with the corners aligned.
struct UpsamplingBilinear2d : Upsample {
  explicit UpsamplingBilinear2d(const UpsamplingOptions& options)
      : Upsample({options.size, options.scale_factor, "bilinear", true}) {}
};

/// The options of `Fold` and `Unfold`.
struct FoldOptions {
  Shape dilation = 1;
  Shape padding = 0;
  Shape stride = 1;
};

/// Lays the windows of images out as columns.
struct Unfold : Layer {
  explicit Unfold(Shape kernel_size, FoldOptions options = {})
      : kernel_size(std::move(kernel_size)), options(std::move(options)) {}
  Tensor forward(const Tensor& input) override;

  Shape kernel_size;
  FoldOptions options;
};

/// Adds such columns back into images.
struct Fold : Layer {
  Fold(Shape output_size, Shape kernel_size, FoldOptions options = {})
      : output_size(std::move(output_size)),
        kernel_size(std::move(kernel_size)),
        options(std::move(options)) {}
  Tensor forward(const Tensor& input) override;

  Shape output_size;
  Shape kernel_size;
  FoldOptions options;
};

/// Trades channels for resolution.
struct PixelShuffle : Layer {
  explicit PixelShuffle(std::int64_t upscale_factor) : upscale_factor(upscale_factor) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t upscale_factor;
};

/// Trades resolution for channels.
struct PixelUnshuffle : Layer {
  explicit PixelUnshuffle(std::int64_t downscale_factor) : downscale_factor(downscale_factor) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t downscale_factor;
};

/// Interleaves groups of channels.
struct ChannelShuffle : Layer {
  explicit ChannelShuffle(std::int64_t groups) : groups(groups) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t groups;
};

}  // namespace wherry::nn
