// Looking up groups of vectors, and pooling each group.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wherry/tensor.h"

namespace wherry {

/// The options of `embedding_bag`.
struct EmbeddingBagFunctionOptions {
  /// These three are as for `embedding`.
  std::optional<double> max_norm = {};
  double norm_type = 2;
  bool scale_grad_by_freq = false;
  std::string mode = "mean";  ///< Or "sum" or "max".
  /// For a sum, a factor for each index.
  Tensor per_sample_weights = {};
  /// Whether the offsets have one more entry, where the last bag ends.
  bool include_last_offset = false;
  /// This index is left out of every bag.
  std::optional<std::int64_t> padding_idx = {};
};

/// Pools the rows of `weight` for each bag of indices, into [bags, width]. A bag is a row of a
/// matrix `input`, or the part of a vector from one of `offsets` to the next. An empty bag gives 0.
Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                     std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
                     std::string_view mode, const Tensor& per_sample_weights,
                     bool include_last_offset, std::optional<std::int64_t> padding_idx);
inline Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets = {},
                            const EmbeddingBagFunctionOptions& options = {}) {
  return embedding_bag(input, weight, offsets, options.max_norm, options.norm_type,
                       options.scale_grad_by_freq, options.mode, options.per_sample_weights,
                       options.include_last_offset, options.padding_idx);
}

}  // namespace wherry
