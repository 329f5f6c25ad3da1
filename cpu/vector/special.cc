// A kernel for each of the rarer formulas.
#include <array>
#include <utility>

#include "cpu/vector/elementwise.h"
#include "cpu/vector/float_bits.h"
#include "cpu/vector/rare_math.h"
#include "formulas/special/list.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

namespace special = formulas::special;

template <class F, class T, class... Inputs>
WHERRY_INLINE Vector<T> each_lane(const Inputs*... inputs) {
  // The output may be an input. Apart from it, the compiler can make vector code of a short `of`.
  T results[Vector<T>::kLanes];
  for (int i = 0; i < Vector<T>::kLanes; ++i) results[i] = static_cast<T>(F::of(inputs[i]...));
  return Vector<T>::load(results);
}

/// `Form::forward`, and `F::of` in the lanes that it does not cover.
template <class Form, class F, class T, class... Inputs>
WHERRY_INLINE Vector<T> all_lanes(const Inputs*... inputs) {
  using V = Vector<T>;
  const V result = Form::forward(V::load(inputs)...);
  if constexpr (requires { Form::covers(V::load(inputs)...); }) {
    const Mask<T> is_covered = Form::covers(V::load(inputs)...);
    if (!is_covered.all()) [[unlikely]] {
      return where(is_covered, result, each_lane<F, T>(inputs...));
    }
  }
  return result;
}

template <class F, class T, class... Streams>
WHERRY_INLINE void loop_over(T* output, int64_t vectors, Streams... inputs) {
  using V = Vector<T>;
  for (const T* const end = output + vectors * V::kLanes; output != end; output += V::kLanes) {
    if constexpr (requires { OnBits<F>::forward(V::load(inputs.data)...); }) {
      all_lanes<OnBits<F>, F, T>(inputs.data...).store(output);
    } else if constexpr (special::kIsScalar<F, T, V>) {
      each_lane<F, T>(inputs.data...).store(output);
    } else {
      all_lanes<F, F, T>(inputs.data...).store(output);
    }
    ((inputs.data += inputs.step), ...);
  }
}

template <class F, class T, int... Input>
constexpr Loop<T> loop(std::integer_sequence<int, Input...> /*inputs*/) {
  if constexpr (!special::kRunsOn<F, T>) {
    return nullptr;
  } else {
    return [](const Stream<T>* inputs, T* output, int64_t vectors) {
      loop_over<F>(output, vectors, inputs[Input]...);
    };
  }
}

template <class F>
WherryStatus special_kernel(const WherryCall* call) {
  using Inputs = std::make_integer_sequence<int, F::kArity>;
  static constexpr Elementwise kFormula = {
      .on_floats = loop<F, float>(Inputs()),
      .on_doubles = loop<F, double>(Inputs()),
      .on_integers = loop<F, int64_t>(Inputs()),
      .grain = special::kIsScalar<F, float, Vector<float>> ? 1024 : 4096};
  return run_elementwise(call, kFormula);
}

template <class... F>
constexpr auto kernels_of(special::List<F...> /*list*/) {
  return std::array{WherryNamedKernel{F::kName.data(), special_kernel<F>}...};
}

constexpr auto kKernels = kernels_of(special::All());
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
