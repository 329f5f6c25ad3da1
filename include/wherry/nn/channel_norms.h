// Batch, instance and group norm, and local response norm.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/nn/layer.h"

namespace wherry::nn {

/// The options of the batch norms.
struct BatchNormOptions {
  double eps = 1e-5;
  /// With none, the running statistics are the plain average over all the batches.
  std::optional<double> momentum = 0.1;
  /// Without this there is neither a weight nor a bias.
  bool affine = true;
  /// Without this, evaluation uses the input's own statistics, as training does.
  bool track_running_stats = true;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
  bool bias = true;
};

/// The options of the instance norms.
struct InstanceNormOptions {
  double eps = 1e-5;
  /// With none, the running statistics stay as they are.
  std::optional<double> momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
  bool bias = true;
};

}  // namespace wherry::nn

namespace wherry::detail {

/// What batch and instance norm hold. A tensor that the options leave out is undefined.
struct TrackedNorm : nn::Layer {
  TrackedNorm(std::int64_t num_features, const nn::BatchNormOptions& options);
  /// Forgets all the batches.
  void reset_running_stats() const;
  /// The same, and sets the weight to ones and the bias to zeros.
  void reset_parameters() const;

  double eps;
  std::optional<double> momentum;
  Tensor& weight;
  Tensor& bias;
  Tensor& running_mean;
  Tensor& running_var;
  Tensor& num_batches_tracked;
};

struct BatchNorm : TrackedNorm {
  explicit BatchNorm(std::int64_t num_features, const nn::BatchNormOptions& options = {})
      : TrackedNorm(num_features, options) {}

 protected:
  Tensor normalize(const Tensor& input, std::int64_t rank) const;
};

struct InstanceNorm : TrackedNorm {
  explicit InstanceNorm(std::int64_t num_features, const nn::InstanceNormOptions& options = {});

 protected:
  Tensor normalize(const Tensor& input, std::int64_t rank) const;
};

}  // namespace wherry::detail

namespace wherry::nn {

/// Gives each channel mean 0 and variance 1 over the batch, then a learnt scale and shift. It keeps
/// running statistics for evaluation. BatchNorm1d also takes an input [batch, channels].
struct BatchNorm1d : detail::BatchNorm {
  using BatchNorm::BatchNorm;
  Tensor forward(const Tensor& input) override { return normalize(input, 1); }
};
struct BatchNorm2d : detail::BatchNorm {
  using BatchNorm::BatchNorm;
  Tensor forward(const Tensor& input) override { return normalize(input, 2); }
};
struct BatchNorm3d : detail::BatchNorm {
  using BatchNorm::BatchNorm;
  Tensor forward(const Tensor& input) override { return normalize(input, 3); }
};

/// Gives each channel of each sample mean 0 and variance 1. The batch dimension may be left out.
struct InstanceNorm1d : detail::InstanceNorm {
  using InstanceNorm::InstanceNorm;
  Tensor forward(const Tensor& input) override { return normalize(input, 1); }
};
struct InstanceNorm2d : detail::InstanceNorm {
  using InstanceNorm::InstanceNorm;
  Tensor forward(const Tensor& input) override { return normalize(input, 2); }
};
struct InstanceNorm3d : detail::InstanceNorm {
  using InstanceNorm::InstanceNorm;
  Tensor forward(const Tensor& input) override { return normalize(input, 3); }
};

/// The options of `GroupNorm`.
struct GroupNormOptions {
  double eps = 1e-5;
  /// Without this there is neither a weight nor a bias.
  bool affine = true;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
  bool bias = true;
};

/// Gives each group of channels mean 0 and variance 1 in each sample, then a learnt scale and
/// shift.
struct GroupNorm : Layer {
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels,
            const GroupNormOptions& options = {});
  /// Sets the weight to ones and the bias to zeros.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  std::int64_t num_groups;
  double eps;
  Tensor& weight;
  Tensor& bias;
};

/// The options of `LocalResponseNorm`.
struct LocalResponseNormOptions {
  double alpha = 1e-4;
  double beta = 0.75;
  double k = 1;
};

/// Damps each element by the squares of those in `size` neighbouring channels.
struct LocalResponseNorm : Layer {
  explicit LocalResponseNorm(std::int64_t size, const LocalResponseNormOptions& options = {})
      : size(size), options(options) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t size;
  LocalResponseNormOptions options;
};

}  // namespace wherry::nn
