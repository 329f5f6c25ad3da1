// Multi-head attention, and the encoders and decoders that are made of it.
//
// Sequences are [length, batch, features], or [batch, length, features] with `batch_first`, or
// [length, features]. A bool mask is true where attention is forbidden, and a floating one is added
// to the scores. A query that may see no key attends to nothing, which gives zeros.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "wherry/nn/containers.h"
#include "wherry/nn/layers.h"

namespace wherry::nn {

/// The options of `MultiheadAttention`.
struct MultiheadAttentionOptions {
  /// The chance that each attention weight is dropped while training.
  double dropout = 0;
  bool bias = true;
  /// Appends a learnt key and value to every sequence.
  bool add_bias_kv = false;
  /// Appends a key and a value of zeros.
  bool add_zero_attn = false;
  /// The features of the keys and of the values, if they are not as many as the queries'.
  std::optional<std::int64_t> kdim = {};
  std::optional<std::int64_t> vdim = {};
  bool batch_first = false;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// What one call of `MultiheadAttention` may take beside its three inputs.
struct MultiheadAttentionArguments {
  /// [batch, keys].
  Tensor key_padding_mask = {};
  /// Without the weights, attention is fused and its memory is linear in the lengths.
  bool need_weights = true;
  /// [queries, keys] or [batch * heads, queries, keys].
  Tensor attn_mask = {};
  /// Whether the weights are averaged over the heads.
  bool average_attn_weights = true;
  /// A promise that `attn_mask` is the causal mask, which saves half the work.
  bool is_causal = false;
};

/// What `MultiheadAttention` gives.
struct OutputAndWeights {
  Tensor output;
  Tensor
      weights;  ///< [batch, queries, keys] or [batch, heads, queries, keys], if they were needed.
};

/// Projects queries, keys and values, attends in several heads, and projects the heads' results.
class MultiheadAttention : public Layer {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const MultiheadAttentionOptions& options = {});

  /// The output of attention from a sequence to itself.
  Tensor forward(const Tensor& input) override;
  OutputAndWeights forward(const Tensor& query, const Tensor& key, const Tensor& value,
                           const MultiheadAttentionArguments& arguments = {});
  using Layer::operator();
  OutputAndWeights operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                              const MultiheadAttentionArguments& arguments = {});

  std::int64_t embed_dim;
  std::int64_t num_heads;
  MultiheadAttentionOptions options;
  /// Either these three are defined or else, when all have as many features, the packed one.
  Tensor& q_proj_weight;
  Tensor& k_proj_weight;
  Tensor& v_proj_weight;
  Tensor& in_proj_weight;
  Tensor& in_proj_bias;
  Tensor& bias_k;
  Tensor& bias_v;
  Linear& out_proj;
};

/// The options of `TransformerEncoderLayer` and `TransformerDecoderLayer`.
struct TransformerLayerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  /// "relu", "gelu" or a function.
  std::variant<std::string, std::function<Tensor(const Tensor&)>> activation = "relu";
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  /// Whether each block normalises its input, and not its sum with that input.
  bool norm_first = false;
  bool bias = true;
  std::optional<Device> device = {};
  std::optional<Dtype> dtype = {};
};

/// What hides keys from the queries of one attention, as in MultiheadAttentionArguments.
struct AttentionMasks {
  Tensor mask = {};
  Tensor key_padding_mask = {};
  bool is_causal = false;
};

/// Self-attention and then a feed-forward block, each with a residual connection and a norm.
class TransformerEncoderLayer : public Layer {
 public:
  TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead,
                          const TransformerLayerOptions& options = {});

  Tensor forward(const Tensor& src) override { return forward(src, {}); }
  Tensor forward(const Tensor& src, const AttentionMasks& masks);
  Tensor operator()(const Tensor& src, const AttentionMasks& masks = {});

  TransformerLayerOptions options;
  MultiheadAttention& self_attn;
  Linear& linear1;
  Dropout& dropout;
  Linear& linear2;
  LayerNorm& norm1;
  LayerNorm& norm2;
  Dropout& dropout1;
  Dropout& dropout2;
};

/// The same, with attention to the encoder's output, the memory, between the two.
class TransformerDecoderLayer : public Layer {
 public:
  TransformerDecoderLayer(std::int64_t d_model, std::int64_t nhead,
                          const TransformerLayerOptions& options = {});

  using Layer::forward;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                 const AttentionMasks& memory_masks = {});
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                    const AttentionMasks& memory_masks = {});

  TransformerLayerOptions options;
  MultiheadAttention& self_attn;
  MultiheadAttention& multihead_attn;
  Linear& linear1;
  Dropout& dropout;
  Linear& linear2;
  LayerNorm& norm1;
  LayerNorm& norm2;
  LayerNorm& norm3;
  Dropout& dropout1;
  Dropout& dropout2;
  Dropout& dropout3;
};

/// Copies of a layer, one after another, and then perhaps a norm.
class TransformerEncoder : public Layer {
 public:
  TransformerEncoder(const TransformerEncoderLayer& encoder_layer, std::int64_t num_layers);
  template <std::derived_from<Layer> Norm>
  TransformerEncoder(const TransformerEncoderLayer& encoder_layer, std::int64_t num_layers,
                     Norm last)
      : TransformerEncoder(encoder_layer, num_layers) {
    norm = &add_layer("norm", std::move(last));
  }

  Tensor forward(const Tensor& src) override { return forward(src, {}); }
  Tensor forward(const Tensor& src, const AttentionMasks& masks);
  Tensor operator()(const Tensor& src, const AttentionMasks& masks = {});

  ModuleList& layers;
  Layer* norm = nullptr;
};

/// Copies of a layer, one after another, and then perhaps a norm.
class TransformerDecoder : public Layer {
 public:
  TransformerDecoder(const TransformerDecoderLayer& decoder_layer, std::int64_t num_layers);
  template <std::derived_from<Layer> Norm>
  TransformerDecoder(const TransformerDecoderLayer& decoder_layer, std::int64_t num_layers,
                     Norm last)
      : TransformerDecoder(decoder_layer, num_layers) {
    norm = &add_layer("norm", std::move(last));
  }

  using Layer::forward;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                 const AttentionMasks& memory_masks = {});
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const AttentionMasks& tgt_masks = {},
                    const AttentionMasks& memory_masks = {});

  ModuleList& layers;
  Layer* norm = nullptr;
};

/// The masks of the encoder, of the decoder, and of the decoder's attention to the encoder.
struct TransformerMasks {
  AttentionMasks src = {};
  AttentionMasks tgt = {};
  AttentionMasks memory = {};
};

/// An encoder, and a decoder that attends to its output. All their matrices are drawn afresh.
class Transformer : public Layer {
 public:
  explicit Transformer(std::int64_t d_model = 512, std::int64_t nhead = 8,
                       std::int64_t num_encoder_layers = 6, std::int64_t num_decoder_layers = 6,
                       const TransformerLayerOptions& options = {});

  using Layer::forward;
  Tensor forward(const Tensor& src, const Tensor& tgt, const TransformerMasks& masks = {});
  Tensor operator()(const Tensor& src, const Tensor& tgt, const TransformerMasks& masks = {});

  /// The causal mask [size, size]: minus infinity above the diagonal, and zeros elsewhere.
  static Tensor generate_square_subsequent_mask(std::int64_t size, TensorOptions options = {});

  TransformerEncoder& encoder;
  TransformerDecoder& decoder;
};

}  // namespace wherry::nn
