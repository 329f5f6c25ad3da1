// Activation functions as layers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "wherry/nn/layer.h"

namespace wherry::nn {

/// `hardsigmoid` as a layer.
struct Hardsigmoid : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `hardswish` as a layer.
struct Hardswish : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `logsigmoid` as a layer.
struct LogSigmoid : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `mish` as a layer.
struct Mish : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `relu` as a layer.
struct ReLU : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `relu6` as a layer.
struct ReLU6 : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `selu` as a layer.
struct SELU : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `silu` as a layer.
struct SiLU : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `sigmoid` as a layer.
struct Sigmoid : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `softmax` over the channels of an image or a batch of them.
struct Softmax2d : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `softsign` as a layer.
struct Softsign : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `tanh` as a layer.
struct Tanh : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `tanhshrink` as a layer.
struct Tanhshrink : Layer {
  Tensor forward(const Tensor& input) override;
};

/// `celu` as a layer.
struct CELU : Layer {
  explicit CELU(double alpha = 1) : alpha(alpha) {}
  Tensor forward(const Tensor& input) override;

  double alpha;
};

/// `elu` as a layer.
struct ELU : Layer {
  explicit ELU(double alpha = 1) : alpha(alpha) {}
  Tensor forward(const Tensor& input) override;

  double alpha;
};

/// `gelu` as a layer.
struct GELU : Layer {
  explicit GELU(std::string approximate = "none") : approximate(std::move(approximate)) {}
  Tensor forward(const Tensor& input) override;

  std::string approximate;
};

/// `glu` as a layer.
struct GLU : Layer {
  explicit GLU(std::int64_t dim = -1) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

/// `hardshrink` as a layer.
struct Hardshrink : Layer {
  explicit Hardshrink(double lambd = 0.5) : lambd(lambd) {}
  Tensor forward(const Tensor& input) override;

  double lambd;
};

/// `hardtanh` as a layer.
struct Hardtanh : Layer {
  explicit Hardtanh(Scalar min_val = -1, Scalar max_val = 1) : min_val(min_val), max_val(max_val) {}
  Tensor forward(const Tensor& input) override;

  Scalar min_val;
  Scalar max_val;
};

/// `leaky_relu` as a layer.
struct LeakyReLU : Layer {
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope(negative_slope) {}
  Tensor forward(const Tensor& input) override;

  double negative_slope;
};

/// `log_softmax` as a layer.
struct LogSoftmax : Layer {
  explicit LogSoftmax(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

/// The options of `PReLU`.
struct PReLUOptions {
  double init = 0.25;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// `prelu` with learnt slopes: one for all channels, or one for each.
struct PReLU : Layer {
  explicit PReLU(std::int64_t num_parameters = 1, const PReLUOptions& options = {});
  /// Sets every slope to `init`.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  double init;
  Tensor& weight;
};

/// `rrelu` as a layer.
struct RReLU : Layer {
  explicit RReLU(double lower = 1.0 / 8, double upper = 1.0 / 3) : lower(lower), upper(upper) {}
  Tensor forward(const Tensor& input) override;

  double lower;
  double upper;
};

/// `softmax` as a layer.
struct Softmax : Layer {
  explicit Softmax(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

/// `softmin` as a layer.
struct Softmin : Layer {
  explicit Softmin(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

/// `softplus` as a layer.
struct Softplus : Layer {
  explicit Softplus(double beta = 1, double threshold = 20) : beta(beta), threshold(threshold) {}
  Tensor forward(const Tensor& input) override;

  double beta;
  double threshold;
};

/// `softshrink` as a layer.
struct Softshrink : Layer {
  explicit Softshrink(double lambd = 0.5) : lambd(lambd) {}
  Tensor forward(const Tensor& input) override;

  double lambd;
};

/// `threshold` as a layer.
struct Threshold : Layer {
  Threshold(Scalar threshold, Scalar value) : threshold(threshold), value(value) {}
  Tensor forward(const Tensor& input) override;

  Scalar threshold;
  Scalar value;
};

}  // namespace wherry::nn
