// Attention.
#pragma once

#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// The options of `scaled_dot_product_attention`.
struct AttentionOptions {
  /// Broadcasts to the scores [..., queries, keys]. A bool mask keeps those where it is true, and a
  /// floating one is added to them.
  Tensor attn_mask = {};
  /// The chance that each probability is dropped.
  double dropout_p = 0;
  /// Query i sees no key beyond key i.
  bool is_causal = false;
  /// Multiplies the scores. By default it is one over the root of the queries' width.
  std::optional<double> scale = {};
  /// Each head (dimension -3) of the keys and values serves a run of the queries' heads.
  bool enable_gqa = false;
};

/// `softmax(query @ key.T * scale) @ value` over the last two dimensions; the others broadcast. A
/// query that sees no key gives zeros. Memory is linear in the lengths, except for a mask that
/// requires grad and for derivatives beyond the first.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const Tensor& attn_mask, double dropout_p, bool is_causal,
                                    std::optional<double> scale, bool enable_gqa);
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value,
                                           const AttentionOptions& options = {}) {
  return scaled_dot_product_attention(query, key, value, options.attn_mask, options.dropout_p,
                                      options.is_causal, options.scale, options.enable_gqa);
}

}  // namespace wherry
