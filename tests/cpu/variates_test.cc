#include <gtest/gtest.h>

#include "formulas/rejection.h"
#include "tests/cpu/harness.h"

namespace wherry::cpu::testing {
namespace {

/// A GPU draws each block as it is needed, where the CPU draws some ahead.
template <class Sampler>
void expect_samples_of_blocks_drawn_singly(std::string_view name) {
  const Array stream(kWherryInt64, {2}, {12345, 678});
  const Array parameters = Array::random(kWherryFloat64, {1003}, 0, 14);
  std::vector<double> wanted = parameters.values();
  for (size_t i = 0; i < wanted.size(); ++i) {
    formulas::ElementDraws draws({12345, 678}, i);
    wanted[i] = Sampler::of(draws, wanted[i]);
  }
  on_each_target([&] {
    const Array samples(kWherryFloat64, parameters.shape);
    expect_same_bits_on_any_threads(name, {stream, parameters}, {samples});
    expect_close(samples, wanted, 1e-13);
  });
}

TEST(Variates, DrawingAheadChangesNoSample) {
  expect_samples_of_blocks_drawn_singly<formulas::PoissonSampler>("poisson_samples");
  expect_samples_of_blocks_drawn_singly<formulas::LogGammaSampler>("log_gamma_samples");
  expect_samples_of_blocks_drawn_singly<formulas::VonMisesSampler>("von_mises_samples");
}

}  // namespace
}  // namespace wherry::cpu::testing
