#include "wherry/sampling.h"

#include <cmath>

#include "ops/op.h"
#include "ops/require.h"
#include "wherry/random.h"
#include "wherry/scans.h"
#include "wherry/searching.h"
#include "wherry/sorting.h"

namespace wherry {

using namespace detail;

Tensor randperm(int64_t n, const std::optional<Generator>& generator, TensorOptions options) {
  WHERRY_OP(randperm, n, generator, options);
  options.dtype = options.dtype.value_or(kInt64);
  Tensor result = empty(n, options);
  // Drawing nothing from the same range refuses a dtype that cannot tell the positions apart.
  if (n > 0) random_(empty(0, result.options()), n, Generator());
  const Tensor keys = random_(empty(n, {kInt64, options.device}), {}, generator);
  copy_(alias(result), argsort(keys));
  return result;
}

Tensor multinomial(const Tensor& input, int64_t num_samples, bool replacement,
                   const std::optional<Generator>& generator) {
  WHERRY_OP(multinomial, input, num_samples, replacement, generator);
  check(input.dim() == 1 || input.dim() == 2,
        "the weights must be a vector or a matrix, but their shape is ", input.shape());
  check_floating(input, "the weights");
  check(num_samples > 0, "the number of samples must be positive, but it is ", num_samples);
  check(input.size(-1) > 0, "there are no weights to sample from in shape ", input.shape());
  const Tensor weights = to(alias(input), kFloat64);
  const Tensor sums = cumsum(weights, -1);
  const Tensor totals = narrow(sums, -1, -1, 1);
  require_all((weights >= 0) & (totals < HUGE_VAL), "the weights must be finite and at least 0");
  require_all(totals > 0, "all the weights of a row are 0");
  if (replacement || num_samples == 1) {
    Shape shape = input.shape();
    shape.back() = num_samples;
    // The last bound is 1, which no draw reaches.
    return searchsorted(sums / totals, rand(shape, generator, weights.options()),
                        /*out_int32=*/false, /*right=*/true);
  }
  const std::string cause =
      join({"a row has fewer than ", num_samples, " weights above 0. Pass replacement=True."});
  check(num_samples <= input.size(-1), cause);
  require_all(count_nonzero(weights, -1) >= num_samples, cause);
  // Each position arrives after an exponential time at its own rate, and the first ones are drawn.
  const Tensor times = exponential_(empty(input.shape(), weights.options()), 1, generator);
  return topk(log(weights) - log_(times), num_samples).indices;
}

}  // namespace wherry
