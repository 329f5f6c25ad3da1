// Reductions that skip NaN or give two results, and the moments of several variables.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// `sum` and `mean` of the elements that are not NaN.
Tensor nansum(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
              std::optional<Dtype> dtype = {});
Tensor nanmean(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
               std::optional<Dtype> dtype = {});

/// A variance or its root, and the mean that it is taken about.
struct SpreadAndMean {
  Tensor spread;
  Tensor mean;
};

/// `var` or `std`, together with the mean.
SpreadAndMean var_mean(const Tensor& input, const Dims& dim = {}, double correction = 1,
                       bool keepdim = false);
SpreadAndMean std_mean(const Tensor& input, const Dims& dim = {}, double correction = 1,
                       bool keepdim = false);

/// The results of `amin` and `amax`.
struct MinAndMax {
  Tensor min;
  Tensor max;
};

/// The least and the greatest along `dim`, or of all the elements.
MinAndMax aminmax(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false);

/// The covariances of the rows, whose columns are observations. `fweights` says how many times each
/// was made, and `aweights` how much it counts. A single variable gives a single number.
Tensor cov(const Tensor& input, std::int64_t correction = 1, const Tensor& fweights = {},
           const Tensor& aweights = {});
/// Pearson's correlations of the rows.
Tensor corrcoef(const Tensor& input);

}  // namespace wherry
