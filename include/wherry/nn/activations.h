// Activation functions as layers. Each calls the function of its name, and is documented there.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "wherry/nn/layer.h"

namespace wherry::nn {

struct Hardsigmoid : Layer {
  Tensor forward(const Tensor& input) override;
};

struct Hardswish : Layer {
  Tensor forward(const Tensor& input) override;
};

struct LogSigmoid : Layer {
  Tensor forward(const Tensor& input) override;
};

struct Mish : Layer {
  Tensor forward(const Tensor& input) override;
};

struct ReLU : Layer {
  Tensor forward(const Tensor& input) override;
};

struct ReLU6 : Layer {
  Tensor forward(const Tensor& input) override;
};

struct SELU : Layer {
  Tensor forward(const Tensor& input) override;
};

struct SiLU : Layer {
  Tensor forward(const Tensor& input) override;
};

struct Sigmoid : Layer {
  Tensor forward(const Tensor& input) override;
};

struct Tanh : Layer {
  Tensor forward(const Tensor& input) override;
};

struct ELU : Layer {
  explicit ELU(double alpha = 1) : alpha(alpha) {}
  Tensor forward(const Tensor& input) override;

  double alpha;
};

struct GELU : Layer {
  explicit GELU(std::string approximate = "none") : approximate(std::move(approximate)) {}
  Tensor forward(const Tensor& input) override;

  std::string approximate;
};

struct GLU : Layer {
  explicit GLU(std::int64_t dim = -1) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

struct Hardtanh : Layer {
  explicit Hardtanh(Scalar min_val = -1, Scalar max_val = 1) : min_val(min_val), max_val(max_val) {}
  Tensor forward(const Tensor& input) override;

  Scalar min_val;
  Scalar max_val;
};

struct LeakyReLU : Layer {
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope(negative_slope) {}
  Tensor forward(const Tensor& input) override;

  double negative_slope;
};

struct LogSoftmax : Layer {
  explicit LogSoftmax(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

struct Softmax : Layer {
  explicit Softmax(std::int64_t dim) : dim(dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
};

struct Softplus : Layer {
  explicit Softplus(double beta = 1, double threshold = 20) : beta(beta), threshold(threshold) {}
  Tensor forward(const Tensor& input) override;

  double beta;
  double threshold;
};

}  // namespace wherry::nn
