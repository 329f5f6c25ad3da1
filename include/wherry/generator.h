// The state behind random numbers.
#pragma once

#include <cstdint>

#include "wherry/ref.h"

namespace wherry {

/// A place in a Philox stream, which is the same on every device. Each random op takes one step,
/// whatever its size. Copies of the handle share the state, and threads may share it too.
class Generator {
 public:
  /// All that decides the numbers to come.
  struct State {
    std::uint64_t seed = 0;
    std::uint64_t offset = 0;
  };

  explicit Generator(std::uint64_t seed = 0);

  /// Starts the stream of `seed` from its beginning.
  const Generator& manual_seed(std::uint64_t seed) const;
  /// Starts a stream that the system's entropy picks, and returns its seed.
  std::uint64_t seed() const;
  /// The seed of the current stream.
  std::uint64_t initial_seed() const { return get_state().seed; }

  /// Saves and restores the place in the stream.
  State get_state() const;
  void set_state(State state) const;
  /// Returns the state, and steps past it.
  State advance() const;

 private:
  struct Shared;
  detail::Ref<Shared> shared_;
};

/// What random ops use when they are given no generator. It starts from the system's entropy.
const Generator& default_generator();

/// Seeds the default generator.
const Generator& manual_seed(std::uint64_t seed);

}  // namespace wherry
