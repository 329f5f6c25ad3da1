// Samplers that take no fixed number of draws.
//
// Each element has a stream of its own, so its sample depends on no other element, thread or
// device. Each sampler ends at once on a parameter that is not finite or is out of range, since a
// GPU reports those only later.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "formulas/philox.h"

namespace wherry::formulas {

constexpr double kNoSample = std::numeric_limits<double>::quiet_NaN();
constexpr double kLargestParameter = std::numeric_limits<double>::max();

/// Two independent samples.
struct SamplePair {
  double u, v;
};

/// The draws of one element. Its nth block is number `element + n * kStride` of the launch.
class ElementDraws {
 public:
  static constexpr std::uint64_t kStride = std::uint64_t{1} << 48;

  /// A caller that draws many blocks at once may bring the element's first two.
  WHERRY_INLINE ElementDraws(PhiloxStream stream, std::uint64_t element,
                             const PhiloxBlock* first = nullptr,
                             const PhiloxBlock* second = nullptr)
      : stream_(stream), index_(element), next_(first), after_next_(second) {}

  /// Both are uniform on (0, 1), without its ends.
  WHERRY_INLINE SamplePair next() {
    const PhiloxBlock block = next_block();
    return {share(block.words[0], block.words[1]), share(block.words[2], block.words[3])};
  }

  /// A standard normal sample as `u`, by Marsaglia's polar method, and a uniform one as `v`.
  WHERRY_INLINE SamplePair next_normal() {
    while (true) {
      // One block serves, since only x needs to be fine for the sample to be.
      const PhiloxBlock block = next_block();
      const double x = 2 * share(block.words[0], block.words[1]) - 1;
      const double y = (block.words[2] + 0.5) * 0x1p-32;
      const double square = x * x + y * y;
      if (square >= 1) continue;
      return {x * std::sqrt(-2 * std::log(square) / square), (block.words[3] + 0.5) * 0x1p-32};
    }
  }

 private:
  WHERRY_INLINE PhiloxBlock next_block() {
    const PhiloxBlock block = next_ != nullptr ? *next_ : philox_block(stream_, index_);
    next_ = after_next_;
    after_next_ = nullptr;
    index_ += kStride;
    return block;
  }

  WHERRY_INLINE static double share(std::uint64_t low, std::uint64_t high) {
    return (static_cast<double>(static_cast<std::int64_t>((high << 32 | low) >> 12)) + 0.5) *
           0x1p-52;
  }

  PhiloxStream stream_;
  std::uint64_t index_;
  const PhiloxBlock* next_;
  const PhiloxBlock* after_next_;
};

/// `log(rate^k * exp(-rate) / k!)`, by Stirling's series where its terms would cancel.
WHERRY_INLINE double log_poisson_mass(double k, double rate) {
  if (k < 16) {
    constexpr double kLogFactorials[] = {0,
                                         0,
                                         0.6931471805599453,
                                         1.791759469228055,
                                         3.1780538303479458,
                                         4.787491742782046,
                                         6.579251212010101,
                                         8.525161361065415,
                                         10.60460290274525,
                                         12.801827480081469,
                                         15.104412573075516,
                                         17.502307845873887,
                                         19.987214495661885,
                                         22.552163853123425,
                                         25.19122118273868,
                                         27.89927138384089};
    return k * std::log(rate) - rate - kLogFactorials[static_cast<int>(k)];
  }
  const double excess = k - rate;
  const double r = 1 / k;
  const double rest = r * (1 / 12.0 - r * r * (1 / 360.0 - r * r * (1 / 1260.0)));
  return excess - k * std::log1p(excess / rate) - std::log(2 * std::numbers::pi * k) / 2 - rest;
}

/// From this mean on, counts are drawn by transformed rejection, and below it by inversion.
constexpr double kLeastMeanForRejection = 10;

/// Counts up from 0, which has probability `mass`. That of k is `ratio(k)` times that of k - 1.
template <class Ratio>
WHERRY_INLINE double count_by_inversion(ElementDraws& draws, double mass, Ratio ratio) {
  double share = draws.next().u;
  double k = 0;
  while (share > mass) {
    share -= mass;
    mass *= ratio(k + 1);
    if (mass <= 0) break;  // Rounding has left the masses short of 1.
    k += 1;
  }
  return k;
}

/// Hörmann's transformed rejection with a squeeze (1993), whose constants the callers fill in.
struct TransformedRejection {
  double a, b, centre, squeeze, height;

  /// A count up to `most`, with probability in proportion to `exp(log_mass(k))`.
  template <class LogMass>
  WHERRY_INLINE double sample(ElementDraws& draws, double most, LogMass log_mass) const {
    while (true) {
      const auto [u, v] = draws.next();
      const double edge = 0.5 - std::fabs(u - 0.5);
      const double k = std::floor((2 * a / edge + b) * (u - 0.5) + centre);
      if (k < 0 || k > most) continue;
      if (edge >= 0.07 && v <= squeeze) return k;
      if (std::log(v * height / (a / (edge * edge) + b)) <= log_mass(k)) return k;
    }
  }
};

// A sampler's `of` takes the draws and kArity parameters.

struct PoissonSampler {
  static constexpr int kArity = 1;

  WHERRY_FORMULA double of(ElementDraws& draws, double rate) {
    if (!(rate >= 0 && rate <= kLargestParameter)) return rate > 0 ? rate : kNoSample;
    if (rate < kLeastMeanForRejection) {
      return count_by_inversion(draws, std::exp(-rate), [=](double k) { return rate / k; });
    }
    const double b = 0.931 + 2.53 * std::sqrt(rate);
    const TransformedRejection rule = {0.02483 * b - 0.059, b, rate + 0.43,
                                       0.9277 - 3.6224 / (b - 2), 1.1239 + 1.1328 / (b - 3.4)};
    return rule.sample(draws, kLargestParameter,
                       [=](double k) { return log_poisson_mass(k, rate); });
  }
};

struct BinomialSampler {
  static constexpr int kArity = 2;

  WHERRY_FORMULA double of(ElementDraws& draws, double count, double chance) {
    if (!(count >= 0 && count <= kLargestParameter && chance >= 0 && chance <= 1)) return kNoSample;
    const double n = std::floor(count);
    const bool counts_failures = chance > 0.5;
    const double k = rarer_outcomes(draws, n, counts_failures ? 1 - chance : chance);
    return counts_failures ? n - k : k;
  }

 private:
  WHERRY_FORMULA double rarer_outcomes(ElementDraws& draws, double n, double p) {
    const double mean = n * p;
    if (mean < kLeastMeanForRejection) {
      const double odds = p / (1 - p);
      return count_by_inversion(draws, std::exp(n * std::log1p(-p)),
                                [=](double k) { return (n - k + 1) * odds / k; });
    }
    const double deviation = std::sqrt(mean * (1 - p));
    const double b = 1.15 + 2.53 * deviation;
    const TransformedRejection rule = {0.0248 * b + 0.01 * p - 0.0873, b, mean + 0.5,
                                       0.92 - 4.2 / b, (2.83 + 5.1 / b) * deviation};
    // Successes and failures are two Poisson counts, given their sum.
    const auto log_mass = [=](double k) {
      return log_poisson_mass(k, mean) + log_poisson_mass(n - k, n - mean);
    };
    const double mode = std::floor(mean + p);
    return rule.sample(draws, n, [=](double k) { return log_mass(k) - log_mass(mode); });
  }
};

/// The logarithm of a gamma sample of scale 1 (Marsaglia and Tsang, 2000). With a small
/// concentration the sample itself is often below the least double.
struct LogGammaSampler {
  static constexpr int kArity = 1;

  WHERRY_FORMULA double of(ElementDraws& draws, double concentration) {
    if (!(concentration >= 0 && concentration <= kLargestParameter)) {
      return concentration > 0 ? concentration : kNoSample;
    }
    const bool is_small = concentration < 1;
    const double shrinkage = is_small ? std::log(draws.next().u) / concentration : 0;
    const double d = concentration + (is_small ? 1 : 0) - 1 / 3.0;
    const double c = 1 / (3 * std::sqrt(d));
    while (true) {
      const auto [x, share] = draws.next_normal();
      const double root = 1 + c * x;
      if (root <= 0) continue;
      const double cube = root * root * root;
      if (share < 1 - 0.0331 * (x * x) * (x * x) ||
          std::log(share) < x * x / 2 + d * (1 - cube + std::log(cube))) {
        return std::log(d * cube) + shrinkage;
      }
    }
  }
};

/// An angle about 0, from a wrapped Cauchy envelope (Best and Fisher, 1979). Working with the
/// tangent of half the angle keeps the precision at any concentration.
struct VonMisesSampler {
  static constexpr int kArity = 1;

  WHERRY_FORMULA double of(ElementDraws& draws, double concentration) {
    const double twice = 2 * concentration;
    if (!(twice >= 0 && twice <= kLargestParameter)) return twice > 0 ? 0 : kNoSample;
    const double least = 0.5 + 0.5 / (twice + std::sqrt(twice * twice + 1));
    const double width = std::sqrt(least / (least + twice));
    while (true) {
      const auto [u, v] = draws.next();
      const double tangent = width * std::tan(std::numbers::pi * (u - 0.5));
      const double c = least + twice * (tangent * tangent / (1 + tangent * tangent));
      if (v < c * (2 - c) || std::log(c / v) + 1 >= c) return 2 * std::atan(tangent);
    }
  }
};

/// The operands that tensor/primitives/variates.h describes.
template <class Sampler>
struct SamplerLaunch {
  PhiloxStream stream;
  const double* first;
  const double* last;
  double* samples;

  template <class Call>
  SamplerLaunch(const Call& call, const std::uint64_t* place)
      : stream{place[0], place[1]},
        first(call.input(1).template data<double>()),
        last(call.input(Sampler::kArity).template data<double>()),
        samples(call.output().template data<double>()) {}

  WHERRY_INLINE void operator()(std::int64_t element) const {
    sample(element, ElementDraws(stream, element));
  }

  WHERRY_INLINE void sample(std::int64_t element, ElementDraws draws) const {
    if constexpr (Sampler::kArity == 1) {
      samples[element] = Sampler::of(draws, first[element]);
    } else {
      samples[element] = Sampler::of(draws, first[element], last[element]);
    }
  }
};

}  // namespace wherry::formulas
