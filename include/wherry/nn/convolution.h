// Convolutional layers. Each calls the function of its name, and is documented there.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wherry/convolution.h"
#include "wherry/nn/layer.h"

namespace wherry::nn {

/// The options of `Conv1d`, `Conv2d` and `Conv3d`.
struct ConvOptions {
  Shape stride = 1;
  ConvPadding padding = 0;
  Shape dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  /// "zeros", "reflect", "replicate" or "circular".
  std::string padding_mode = "zeros";
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// The options of `ConvTranspose1d`, `ConvTranspose2d` and `ConvTranspose3d`.
struct ConvTransposeOptions {
  Shape stride = 1;
  Shape padding = 0;
  Shape output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  Shape dilation = 1;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

}  // namespace wherry::nn

namespace wherry::detail {

class ConvLayer : public nn::Layer {
 public:
  /// Draws the parameters again, uniformly within one over the root of the weight's fan-in.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  Tensor& weight;
  Tensor& bias;  ///< Undefined if there is none.

 protected:
  ConvLayer(int rank, std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
            const nn::ConvOptions& options);

 private:
  int rank_;
  nn::ConvOptions options_;
};

class ConvTransposeLayer : public nn::Layer {
 public:
  /// Draws the parameters again, uniformly within one over the root of the weight's fan-in.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;
  /// `output_size` takes the place of the output padding. Hooks see the input alone.
  Tensor forward(const Tensor& input, const Shape& output_size);
  Tensor operator()(const Tensor& input, const Shape& output_size);
  using Layer::operator();

  Tensor& weight;
  Tensor& bias;  ///< Undefined if there is none.

 protected:
  ConvTransposeLayer(int rank, std::int64_t in_channels, std::int64_t out_channels,
                     const Shape& kernel_size, const nn::ConvTransposeOptions& options);

 private:
  int rank_;
  nn::ConvTransposeOptions options_;
};

}  // namespace wherry::detail

namespace wherry::nn {

/// `conv1d` with a learnt `weight` and `bias`.
struct Conv1d : detail::ConvLayer {
  Conv1d(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
         const ConvOptions& options = {})
      : ConvLayer(1, in_channels, out_channels, kernel_size, options) {}
};

/// `conv2d` with a learnt `weight` and `bias`.
struct Conv2d : detail::ConvLayer {
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
         const ConvOptions& options = {})
      : ConvLayer(2, in_channels, out_channels, kernel_size, options) {}
};

/// `conv3d` with a learnt `weight` and `bias`.
struct Conv3d : detail::ConvLayer {
  Conv3d(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
         const ConvOptions& options = {})
      : ConvLayer(3, in_channels, out_channels, kernel_size, options) {}
};

/// `conv_transpose1d` with a learnt `weight` and `bias`.
struct ConvTranspose1d : detail::ConvTransposeLayer {
  ConvTranspose1d(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
                  const ConvTransposeOptions& options = {})
      : ConvTransposeLayer(1, in_channels, out_channels, kernel_size, options) {}
};

/// `conv_transpose2d` with a learnt `weight` and `bias`.
struct ConvTranspose2d : detail::ConvTransposeLayer {
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
                  const ConvTransposeOptions& options = {})
      : ConvTransposeLayer(2, in_channels, out_channels, kernel_size, options) {}
};

/// `conv_transpose3d` with a learnt `weight` and `bias`.
struct ConvTranspose3d : detail::ConvTransposeLayer {
  ConvTranspose3d(std::int64_t in_channels, std::int64_t out_channels, const Shape& kernel_size,
                  const ConvTransposeOptions& options = {})
      : ConvTransposeLayer(3, in_channels, out_channels, kernel_size, options) {}
};

}  // namespace wherry::nn
