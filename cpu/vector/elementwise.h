// The driver of elementwise loops. It deals with dtypes, strides, tails and threads once for all
// formulas, each of which adds only a loop over whole vectors.
#pragma once

#include "cpu/kernel.h"

namespace wherry::cpu::WHERRY_TARGET {

/// An input of a loop: the vector at `data`, the one `step` elements further, and so on.
template <class T>
struct Stream {
  const T* data;
  int64_t step;
};

/// Writes `vectors` whole vectors. A predicate writes ones and zeros.
template <class T>
using Loop = void (*)(const Stream<T>* inputs, T* output, int64_t vectors);

/// One formula, forward or backward. A loop is null for a compute dtype that the formula refuses.
struct Elementwise {
  Loop<float> on_floats;
  Loop<double> on_doubles;
  Loop<int64_t> on_integers;
  Loop<int8_t> on_bools;  ///< Where not null, it spares bools their widening to int64.
  int64_t grain;          ///< The number of elements that are worth a thread's while.
  bool divides;           ///< As formulas::Formula::kDivides.
};

WherryStatus run_elementwise(const WherryCall* call, const Elementwise& formula) noexcept;

}  // namespace wherry::cpu::WHERRY_TARGET
