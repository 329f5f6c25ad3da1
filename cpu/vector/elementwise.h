// The driver of elementwise loops. It deals with dtypes, strides, tails and threads once for all
// formulas, each of which adds only a loop over whole vectors.
#pragma once

#include <utility>

#include "cpu/kernel.h"
#include "cpu/vector/vector.h"

namespace wherry::cpu::WHERRY_TARGET {

/// An input of a loop: the vector at `data`, the one `step` elements further, and so on. Each row
/// starts `row_step` elements after the one before.
template <class T>
struct Stream {
  const T* data;
  int64_t step;
  int64_t row_step;
};

/// Writes `rows` rows of `vectors` whole vectors each. A predicate writes ones and zeros.
template <class T>
using Loop = void (*)(const Stream<T>* inputs, T* output, int64_t vectors, int64_t rows,
                      int64_t row_step);

/// The Loop that stores `Form::at(pointers...)`, with a pointer into each input.
template <class Form, class T, int... Input>
void loop(const Stream<T>* inputs, T* output, int64_t vectors, int64_t rows, int64_t row_step) {
  constexpr int64_t kLanes = Vector<T>::kLanes;
  const int64_t steps[] = {inputs[Input].step...};
  for (int64_t row = 0; row < rows; ++row) {
    const T* data[] = {(inputs[Input].data + row * inputs[Input].row_step)...};
    T* to = output + row * row_step;
    for (const T* const end = to + vectors * kLanes; to != end; to += kLanes) {
      Form::at(data[Input]...).store(to);
      ((data[Input] += steps[Input]), ...);
    }
  }
}

template <class Form, class T, int Inputs>
constexpr Loop<T> kLoop = []<int... Input>(std::integer_sequence<int, Input...> /*inputs*/) {
  return loop<Form, T, Input...>;
}
(std::make_integer_sequence<int, Inputs>());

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
