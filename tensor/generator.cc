#include "wherry/generator.h"

#include <atomic>
#include <random>

namespace wherry {

// Two atomics and no lock, which a forked child could inherit held.
struct Generator::Shared final : detail::Counted {
  std::atomic<std::uint64_t> seed;
  std::atomic<std::uint64_t> offset;
};

Generator::Generator(std::uint64_t seed) : shared_(detail::Ref<Shared>::adopt(new Shared)) {
  manual_seed(seed);
}

const Generator& Generator::manual_seed(std::uint64_t seed) const {
  set_state({.seed = seed});
  return *this;
}

std::uint64_t Generator::seed() const {
  std::random_device entropy;
  return manual_seed(std::uniform_int_distribution<std::uint64_t>()(entropy)).initial_seed();
}

Generator::State Generator::get_state() const { return {shared_->seed, shared_->offset}; }

void Generator::set_state(State state) const {
  shared_->seed = state.seed;
  shared_->offset = state.offset;
}

Generator::State Generator::advance() const { return {shared_->seed, shared_->offset++}; }

const Generator& default_generator() {
  static const Generator generator(Generator().seed());
  return generator;
}

const Generator& manual_seed(std::uint64_t seed) { return default_generator().manual_seed(seed); }

}  // namespace wherry
