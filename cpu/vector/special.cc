// A kernel for each of the rarer formulas.
#include <array>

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

template <class F>
struct FastestForm {
  template <class T, class... Others>
  WHERRY_INLINE static Vector<T> at(const T* first, const Others*... others) {
    using V = Vector<T>;
    if constexpr (requires { OnBits<F>::forward(V::load(first), V::load(others)...); }) {
      return all_lanes<OnBits<F>, F, T>(first, others...);
    } else if constexpr (special::kIsScalar<F, T, V>) {
      return each_lane<F, T>(first, others...);
    } else {
      return all_lanes<F, F, T>(first, others...);
    }
  }
};

template <class F, class T>
constexpr Loop<T> loop_of() {
  if constexpr (special::kRunsOn<F, T>) return kLoop<FastestForm<F>, T, F::kArity>;
  return nullptr;
}

template <class F>
WherryStatus special_kernel(const WherryCall* call) {
  static constexpr Elementwise kFormula = {
      .on_floats = loop_of<F, float>(),
      .on_doubles = loop_of<F, double>(),
      .on_integers = loop_of<F, int64_t>(),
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
