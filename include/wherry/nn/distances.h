// Distances as layers.
#pragma once

#include <cstdint>

#include "wherry/nn/layer.h"

namespace wherry::nn {

/// The base of layers that compare two tensors. Hooks see the first alone.
class Distance : public Layer {
 public:
  virtual Tensor forward(const Tensor& x1, const Tensor& x2) = 0;
  Tensor operator()(const Tensor& x1, const Tensor& x2);

 private:
  using Layer::forward;
};

/// `cosine_similarity` as a layer.
struct CosineSimilarity : Distance {
  explicit CosineSimilarity(std::int64_t dim = 1, double eps = 1e-8) : dim(dim), eps(eps) {}
  Tensor forward(const Tensor& x1, const Tensor& x2) override;

  std::int64_t dim;
  double eps;
};

/// `pairwise_distance` as a layer.
struct PairwiseDistance : Distance {
  explicit PairwiseDistance(double p = 2, double eps = 1e-6, bool keepdim = false)
      : p(p), eps(eps), keepdim(keepdim) {}
  Tensor forward(const Tensor& x1, const Tensor& x2) override;

  double p;
  double eps;
  bool keepdim;
};

}  // namespace wherry::nn
