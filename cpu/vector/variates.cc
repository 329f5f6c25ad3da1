// The samplers that reject draws, and the slope of a gamma sample.
#include "cpu/kernel.h"
#include "cpu/pool.h"
#include "cpu/vector/philox.h"
#include "formulas/gamma_slope.h"
#include "formulas/rejection.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

constexpr int64_t kGrain = 256;

/// Few elements take more than two blocks, so those are drawn ahead, in vectors.
template <class Sampler>
void draw(Call call) {
  using formulas::ElementDraws;
  const formulas::SamplerLaunch<Sampler> launch(call, call.input(0).data<std::uint64_t>());
  parallel_for(call.output().count(), kGrain, [&](int64_t begin, int64_t end) {
    constexpr int64_t kBatch = 192;
    formulas::PhiloxBlock blocks[2][kBatch];
    for (int64_t first = begin; first < end; first += kBatch) {
      const int64_t count = std::min(kBatch, end - first);
      for (const int n : {0, 1}) {
        draw_blocks(launch.stream, first + n * ElementDraws::kStride, count,
                    reinterpret_cast<std::uint32_t*>(blocks[n]));
      }
      for (int64_t i = 0; i < count; ++i) {
        launch.sample(first + i,
                      ElementDraws(launch.stream, first + i, &blocks[0][i], &blocks[1][i]));
      }
    }
  });
}

void log_gamma_slopes(Call call) {
  const formulas::GammaSlope slope(call);
  parallel_for(call.output().count(), kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t element = begin; element < end; ++element) slope(element);
  });
}

constexpr WherryNamedKernel kKernels[] = {
    {"poisson_samples", kernel<draw<formulas::PoissonSampler>>},
    {"binomial_samples", kernel<draw<formulas::BinomialSampler>>},
    {"von_mises_samples", kernel<draw<formulas::VonMisesSampler>>},
    {"log_gamma_samples", kernel<draw<formulas::LogGammaSampler>>},
    {"log_gamma_slopes", kernel<log_gamma_slopes>},
};
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
