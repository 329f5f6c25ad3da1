// The built-in layers, besides activations and losses. Each is named and initialised as in Python.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "wherry/nn/layer.h"

namespace wherry::nn {

/// Returns its input.
struct Identity : Layer {
  Tensor forward(const Tensor& input) override;
};

/// Merges a run of dimensions, by default all but the batch.
struct Flatten : Layer {
  explicit Flatten(std::int64_t start_dim = 1, std::int64_t end_dim = -1)
      : start_dim(start_dim), end_dim(end_dim) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t start_dim;
  std::int64_t end_dim;
};

/// Splits one dimension into several.
struct Unflatten : Layer {
  Unflatten(std::int64_t dim, Shape unflattened_size)
      : dim(dim), unflattened_size(std::move(unflattened_size)) {}
  Tensor forward(const Tensor& input) override;

  std::int64_t dim;
  Shape unflattened_size;
};

/// The options of `Linear`.
struct LinearOptions {
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// `input @ weight.T + bias`, over the last dimension.
struct Linear : Layer {
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});
  /// Draws the parameters again, uniformly within `1 / sqrt(in_features)`.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  Tensor& weight;
  Tensor& bias;  ///< Undefined if there is none.
};

/// `input1 @ weight[i] @ input2 + bias[i]` for each output i. Hooks see the first input alone.
class Bilinear : public Layer {
 public:
  Bilinear(std::int64_t in1_features, std::int64_t in2_features, std::int64_t out_features,
           const LinearOptions& options = {});
  /// Draws the parameters again, uniformly within `1 / sqrt(in1_features)`.
  void reset_parameters() const;
  virtual Tensor forward(const Tensor& input1, const Tensor& input2);
  Tensor operator()(const Tensor& input1, const Tensor& input2);

  Tensor& weight;
  Tensor& bias;  ///< Undefined if there is none.

 private:
  using Layer::forward;
};

/// The options of `Embedding`.
struct EmbeddingOptions {
  /// The vector at this index starts at zero and gets no gradient.
  std::optional<std::int64_t> padding_idx = {};
  /// Vectors that are read are first shortened, in place, to this `norm_type`-norm.
  std::optional<double> max_norm = {};
  double norm_type = 2;
  /// Divides each vector's gradient by the number of times that it was read.
  bool scale_grad_by_freq = false;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// A learnt vector for each index.
class Embedding : public Layer {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            const EmbeddingOptions& options = {});
  /// Draws the vectors again, from the standard normal distribution.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  Tensor& weight;

 private:
  EmbeddingOptions options_;
};

/// As `embedding_bag` describes them.
struct EmbeddingBagOptions {
  std::optional<double> max_norm = {};
  double norm_type = 2;
  bool scale_grad_by_freq = false;
  std::string mode = "mean";
  bool include_last_offset = false;
  std::optional<std::int64_t> padding_idx = {};
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// The sum, mean or maximum of the learnt vectors of each bag of indices.
class EmbeddingBag : public Layer {
 public:
  EmbeddingBag(std::int64_t num_embeddings, std::int64_t embedding_dim,
               const EmbeddingBagOptions& options = {});
  /// Draws the vectors again, from the standard normal distribution.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override { return forward(input, {}, {}); }
  virtual Tensor forward(const Tensor& input, const Tensor& offsets,
                         const Tensor& per_sample_weights);
  Tensor operator()(const Tensor& input, const Tensor& offsets = {},
                    const Tensor& per_sample_weights = {});

  Tensor& weight;

 private:
  EmbeddingBagOptions options_;
};

/// The options of `LayerNorm`.
struct LayerNormOptions {
  double eps = 1e-5;
  /// Without this there is neither a weight nor a bias.
  bool elementwise_affine = true;
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// Gives the last dimensions mean 0 and variance 1, then a learnt scale and shift.
struct LayerNorm : Layer {
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
  /// Sets the weight to ones and the bias to zeros.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  Shape normalized_shape;
  double eps;
  Tensor& weight;
  Tensor& bias;
};

/// The options of `RMSNorm`.
struct RMSNormOptions {
  /// By default the machine epsilon of the dtype in which the input is computed.
  std::optional<double> eps = {};
  /// Without this there is no weight.
  bool elementwise_affine = true;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// Gives the last dimensions a mean square of 1, then a learnt scale.
struct RMSNorm : Layer {
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});
  /// Sets the weight to ones.
  void reset_parameters() const;
  Tensor forward(const Tensor& input) override;

  Shape normalized_shape;
  std::optional<double> eps;
  Tensor& weight;
};

/// While training, zeroes each element with probability `p` and divides the others by 1 - p.
struct Dropout : Layer {
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& input) override;

  double p;
};

/// `dropout1d` as a layer.
struct Dropout1d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& input) override;
};

/// `dropout2d` as a layer.
struct Dropout2d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& input) override;
};

/// `dropout3d` as a layer.
struct Dropout3d : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& input) override;
};

/// `alpha_dropout` as a layer.
struct AlphaDropout : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& input) override;
};

/// `feature_alpha_dropout` as a layer.
struct FeatureAlphaDropout : Dropout {
  using Dropout::Dropout;
  Tensor forward(const Tensor& input) override;
};

}  // namespace wherry::nn
