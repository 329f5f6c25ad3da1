#include "wherry/variates.h"

#include <cfloat>
#include <cmath>
#include <numbers>

#include "ops/op.h"
#include "ops/random_stream.h"
#include "ops/require.h"
#include "tensor/primitives/variates.h"
#include "wherry/random.h"
#include "wherry/softmax.h"

namespace wherry {

using namespace detail;

namespace {

/// The operand of a kernel, off the tape.
Tensor dense_doubles(const Tensor& input, const Shape& shape) {
  if (input.dtype() == kFloat64 && input.shape() == shape) return dense(input);
  Tensor doubles = allocate(shape, kFloat64, input.device());
  launch(primitives::kCopy, {input}, {doubles});
  return doubles;
}

Tensor doubles_like(const Tensor& input) {
  return allocate(input.shape(), kFloat64, input.device());
}

/// A float64 sample for each of `parameters`, which must not be negative.
Tensor draw(const Primitive& sampler, const Tensor& parameters, const char* role,
            const std::optional<Generator>& generator) {
  check_floating(parameters, role);
  require_all(parameters >= 0, join({role, " must be at least 0"}));
  Tensor samples = doubles_like(parameters);
  launch(sampler, {on_host(next_stream(generator)), dense_doubles(parameters, samples.shape())},
         {samples});
  return samples;
}

Tensor log_gamma_slopes(const Tensor& concentrations, const Tensor& log_samples) {
  Tensor slopes = doubles_like(log_samples);
  launch(primitives::kLogGammaSlopes,
         {dense_doubles(concentrations, slopes.shape()), dense(log_samples)}, {slopes});
  record({slopes}, {concentrations, log_samples}, {}, [](Backward& /*pass*/) {
    fail<NotImplementedError>("the gradient of a gamma sample has no derivative");
  });
  return slopes;
}

Tensor log_gamma_samples(const Tensor& concentrations, const std::optional<Generator>& generator) {
  Tensor samples =
      draw(primitives::kLogGammaSamples, concentrations, "the concentrations", generator);
  record({samples}, {concentrations}, {concentrations, samples}, [](Backward& pass) {
    const Tensor logs = pass.saved(1);
    // A concentration of 0 always gives 0, so its slope is not a number.
    pass.give(0, where(logs == -HUGE_VAL, 0, pass.grad() * log_gamma_slopes(pass.saved(0), logs)));
  });
  return samples;
}

double least_normal(Dtype dtype) {
  return dtype == kFloat64 ? DBL_MIN : dtype == kFloat16 ? 0x1p-14 : FLT_MIN;
}

/// Float64 samples in (0, 1), with which to overwrite `input`.
Tensor shares_for(const Tensor& input, const std::optional<Generator>& generator) {
  check_writable(input, records({input}));
  return uniform_(doubles_like(input), 0x1p-54, 1, generator);
}

}  // namespace

Tensor poisson(const Tensor& input, const std::optional<Generator>& generator) {
  WHERRY_OP(poisson, input, generator);
  Tensor result =
      to(draw(primitives::kPoissonSamples, input, "the rates", generator), input.dtype());
  record({result}, {input}, {}, [](Backward& pass) { pass.give(0, zeros_like(pass.grad())); });
  return result;
}

Tensor binomial(const Tensor& count, const Tensor& prob,
                const std::optional<Generator>& generator) {
  WHERRY_OP(binomial, count, prob, generator);
  check<ValueError>(count.is_floating_point() && prob.is_floating_point(),
                    "the counts and probabilities must be floating, but they are ", count.dtype(),
                    " and ", prob.dtype());
  check(count.dtype() == prob.dtype(), "the counts are ", count.dtype(),
        " but the probabilities are ", prob.dtype());
  check(count.device() == prob.device(), "the counts are on ", count.device(),
        " but the probabilities are on ", prob.device());
  const Shape shape = broadcast_shapes(count.shape(), prob.shape());
  require_all((count >= 0) & (count < HUGE_VAL), "the counts must be finite and at least 0");
  require_all((prob >= 0) & (prob <= 1), "the probabilities must be between 0 and 1");
  const Tensor samples = allocate(shape, kFloat64, count.device());
  launch(primitives::kBinomialSamples,
         {on_host(next_stream(generator)), dense_doubles(count, shape), dense_doubles(prob, shape)},
         {samples});
  Tensor result = to(samples, count.dtype());
  record({result}, {count, prob}, {}, [](Backward& pass) {
    for (const int input : {0, 1}) pass.give(input, zeros_like(pass.grad()));
  });
  return result;
}

Tensor von_mises(const Tensor& input, const std::optional<Generator>& generator) {
  WHERRY_OP(von_mises, input, generator);
  return to(draw(primitives::kVonMisesSamples, input, "the concentrations", generator),
            input.dtype());
}

Tensor standard_gamma(const Tensor& input, const std::optional<Generator>& generator) {
  WHERRY_NAMED_OP("_standard_gamma", standard_gamma, input, generator);
  const Tensor samples = to(exp(log_gamma_samples(input, generator)), input.dtype());
  return clamp_min(samples, least_normal(input.dtype()));
}

namespace detail {

/// The gradient of `standard_gamma` at samples `output`, for Python alone.
Tensor standard_gamma_grad(const Tensor& input, const Tensor& output) {
  WHERRY_NAMED_OP("_standard_gamma_grad", standard_gamma_grad, input, output);
  check_floating(input, "the concentrations");
  check(input.dtype() == output.dtype(), "the concentrations are ", input.dtype(),
        " but the samples are ", output.dtype());
  const Tensor x = expand(to(output, kFloat64), broadcast_shapes(input.shape(), output.shape()));
  return to(x * log_gamma_slopes(input, log(x)), input.dtype());
}

}  // namespace detail

Tensor sample_dirichlet(const Tensor& input, const std::optional<Generator>& generator) {
  WHERRY_NAMED_OP("_sample_dirichlet", sample_dirichlet, input, generator);
  const Dtype dtype = input.dtype();
  const int digits = dtype == kBFloat16 ? 8 : dtype == kFloat16 ? 11 : dtype == kFloat32 ? 24 : 53;
  // Normalising logarithms keeps the proportions of samples that would all underflow.
  const Tensor logs = clamp_min(log_gamma_samples(input, generator), -DBL_MAX);
  return clamp(to(softmax(logs, -1), dtype), least_normal(dtype), 1 - std::ldexp(1, -digits));
}

Tensor cauchy_(const Tensor& input, double median, double sigma,
               const std::optional<Generator>& generator) {
  WHERRY_OP(cauchy_, input, median, sigma, generator);
  check_floating(input, "the dtype");
  check(sigma > 0, "the scale must be positive, but it is ", sigma);
  const Tensor angles = mul_(sub_(shares_for(input, generator), 0.5), std::numbers::pi);
  return copy_(input, add_(mul_(tan_(angles), sigma), median));
}

Tensor log_normal_(const Tensor& input, double mean, double std,
                   const std::optional<Generator>& generator) {
  WHERRY_OP(log_normal_, input, mean, std, generator);
  check_floating(input, "the dtype");
  check(std > 0, "the deviation must be positive, but it is ", std);
  check_writable(input, records({input}));
  return copy_(input, exp_(normal_(doubles_like(input), mean, std, generator)));
}

Tensor geometric_(const Tensor& input, double p, const std::optional<Generator>& generator) {
  WHERRY_OP(geometric_, input, p, generator);
  check(input.dtype() != kBool && !input.is_complex(), "a count cannot be held in ", input.dtype());
  check(p > 0 && p < 1, "the probability must be strictly between 0 and 1, but it is ", p);
  const Tensor trials = ceil_(div_(log_(shares_for(input, generator)), std::log1p(-p)));
  if (!input.is_floating_point()) {
    const int bits = 8 * element_size(input.dtype()) - (input.dtype() == kUInt8 ? 0 : 1);
    clamp_max_(trials, std::nextafter(std::ldexp(1, bits), 0));
  }
  return copy_(input, trials);
}

}  // namespace wherry
