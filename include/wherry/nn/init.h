// Initial values for parameters. Each function overwrites a tensor, off the tape, and returns it.
//
// A weight is [outputs, inputs, kernel...]. Its fan-in is the inputs times the kernel's elements,
// and its fan-out is the same for the outputs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "wherry/tensor.h"

namespace wherry::nn::init {

/// The factor on the deviation that suits an activation such as "relu", "tanh" or "linear".
/// `param` is the slope of "leaky_relu", by default 0.01.
double calculate_gain(std::string_view nonlinearity, std::optional<double> param = {});

/// One value everywhere.
Tensor constant_(const Tensor& tensor, Scalar val);
Tensor zeros_(const Tensor& tensor);
Tensor ones_(const Tensor& tensor);
/// Ones on the diagonal of a matrix, and zeros elsewhere.
Tensor eye_(const Tensor& tensor);
/// A convolution's weight that passes each group's inputs through, as far as it has outputs.
Tensor dirac_(const Tensor& tensor, std::int64_t groups = 1);

/// Uniform samples from `a` up to `b`.
Tensor uniform_(const Tensor& tensor, double a = 0, double b = 1,
                const std::optional<Generator>& generator = {});
/// Normal samples.
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1,
               const std::optional<Generator>& generator = {});
/// Normal samples that lie in [a, b].
Tensor trunc_normal_(const Tensor& tensor, double mean = 0, double std = 1, double a = -2,
                     double b = 2, const std::optional<Generator>& generator = {});

/// Mean 0, and a deviation of `gain` times the root of 2 / (fan-in + fan-out).
Tensor xavier_uniform_(const Tensor& tensor, double gain = 1,
                       const std::optional<Generator>& generator = {});
Tensor xavier_normal_(const Tensor& tensor, double gain = 1,
                      const std::optional<Generator>& generator = {});

/// Random orthonormal rows times `gain`, or columns if those are fewer. The dimensions after the
/// first count as one.
Tensor orthogonal_(const Tensor& tensor, double gain = 1,
                   const std::optional<Generator>& generator = {});
/// A matrix of normal samples, in which the share `sparsity` of each column is zero.
Tensor sparse_(const Tensor& tensor, double sparsity, double std = 0.01,
               const std::optional<Generator>& generator = {});

/// The options of `kaiming_uniform_` and `kaiming_normal_`.
struct KaimingOptions {
  /// The slope of "leaky_relu".
  double a = 0;
  /// "fan_in" keeps the variance of activations, and "fan_out" that of gradients.
  std::string_view mode = "fan_in";
  std::string_view nonlinearity = "leaky_relu";
  std::optional<Generator> generator = {};
};

/// Mean 0, and a deviation of the nonlinearity's gain over the root of the fan.
Tensor kaiming_uniform_(const Tensor& tensor, const KaimingOptions& options = {});
Tensor kaiming_normal_(const Tensor& tensor, const KaimingOptions& options = {});

}  // namespace wherry::nn::init

namespace wherry::detail {

// What the built-in layers of both languages start from.

std::pair<std::int64_t, std::int64_t> fan_in_and_out(const Tensor& weight);
/// Uniform within one over the root of the fan-in. The bias may be absent.
void reset_linear(const Tensor& weight, const Tensor& bias);
/// The same within one over the root of the first input's features.
void reset_bilinear(const Tensor& weight, const Tensor& bias);
/// Standard normal, with zeros in the padding row.
void reset_embedding(const Tensor& weight, std::optional<std::int64_t> padding_idx);
/// The identity. Either may be absent.
void reset_norm(const Tensor& weight, const Tensor& bias);

}  // namespace wherry::detail
