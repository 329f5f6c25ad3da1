// Weight and spectral normalisation of a layer's own parameter, with the keys of Python's
// `nn.utils.weight_norm` and `nn.utils.spectral_norm`.
//
//   nn::Linear& hidden = add_layer<nn::Linear>("hidden", 784, 256);
//   nn::utils::weight_norm(hidden);
//
// The layer's reference to the parameter stays good. From then on it holds a computed tensor, which
// a pre-hook renews whenever the layer is called. Apply these before making an optimizer.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "wherry/nn/layer.h"

namespace wherry::nn::utils {

/// Learns the lengths `name_g` and the directions `name_v` of the slices along `dim`, or with -1
/// those of the whole.
void weight_norm(Layer& layer, std::string_view name = "weight", std::int64_t dim = 0);

/// The options of `spectral_norm`.
struct SpectralNormOptions {
  /// How often the estimate is improved at each call in training.
  std::int64_t n_power_iterations = 1;
  double eps = 1e-12;
  /// The dimension that counts the outputs, which is 1 in a transposed convolution.
  std::int64_t dim = 0;
};

/// Divides `name_orig` by its largest singular value, which the buffers `name_u` and `name_v`
/// track.
void spectral_norm(Layer& layer, std::string_view name = "weight",
                   const SpectralNormOptions& options = {});

}  // namespace wherry::nn::utils

namespace wherry::detail {

/// The `u` and `v` from which a spectral norm starts in both languages.
std::vector<Tensor> random_singular_vectors(const Tensor& weight, std::int64_t dim, double eps);

}  // namespace wherry::detail
