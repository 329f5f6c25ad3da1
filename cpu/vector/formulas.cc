// A kernel for each formula, and another for each derivative that is fused.
#include <array>

#include "cpu/vector/elementwise.h"
#include "cpu/vector/rare_math.h"
#include "formulas/list.h"

namespace wherry::cpu::WHERRY_TARGET {
namespace {

using formulas::Types;

enum class Pass { kForward, kBackward };

template <class T>
WHERRY_INLINE Vector<T> load(const T* from) {
  const auto value = Vector<T>::load(from);
  // Foreign memory may hold any byte for a bool.
  if constexpr (std::is_same_v<T, int8_t>) return where(value == 0, value, Vector<T>(1));
  return value;
}

template <class F, Pass Direction>
struct Form {
  template <class T, class... Others>
  WHERRY_INLINE static Vector<T> at(const T* first, const Others*... others) {
    if constexpr (Direction == Pass::kBackward) {
      return F::backward(load(first), load(others)...);
    } else if constexpr (F::kTypes == Types::kPredicate) {
      return where(F::forward(load(first), load(others)...), Vector<T>(1), Vector<T>(0));
    } else {
      return F::forward(load(first), load(others)...);
    }
  }
};

template <class F, Pass Direction, class T>
constexpr Loop<T> kLoopOf =
    kLoop<Form<F, Direction>, T, F::kArity + (Direction == Pass::kBackward ? 1 : 0)>;

/// Whether `F` only compares and combines bits, so that bytes of 0 and 1 give such a byte.
template <class F>
constexpr bool kRunsOnBools =
    F::kTypes == Types::kIntegral ||
    (F::kTypes == Types::kPredicate && F::kArity == 2) || std::is_same_v<F, formulas::LogicalNot>;

template <class F, Pass Direction>
constexpr Elementwise describe() {
  // Formulas that need floats are mostly the transcendental ones, which take longer per element.
  Elementwise formula = {.grain = formulas::kRunsOnIntegers<F> ? 16384 : 4096,
                         .divides = F::kDivides};
  if constexpr (formulas::kRunsOnFloats<F>) {
    formula.on_floats = kLoopOf<F, Direction, float>;
    formula.on_doubles = kLoopOf<F, Direction, double>;
  }
  if constexpr (formulas::kRunsOnIntegers<F> && Direction == Pass::kForward) {
    formula.on_integers = kLoopOf<F, Direction, int64_t>;
  }
  if constexpr (kRunsOnBools<F>) formula.on_bools = kLoopOf<F, Direction, int8_t>;
  return formula;
}

template <class F, Pass Direction>
WherryStatus formula_kernel(const WherryCall* call) {
  static constexpr Elementwise kFormula = describe<F, Direction>();
  return run_elementwise(call, kFormula);
}

template <class F>
constexpr auto kBackwardName = [] {
  constexpr std::string_view kSuffix = "_backward";
  std::array<char, F::kName.size() + kSuffix.size() + 1> name = {};
  std::copy(kSuffix.begin(), kSuffix.end(),
            std::copy(F::kName.begin(), F::kName.end(), name.begin()));
  return name;
}();

template <class... All>
constexpr auto kernels_of(formulas::List<All...> /*list*/) {
  std::array<WherryNamedKernel, (sizeof...(All) + ... + formulas::kHasBackwardKernel<All>)> kernels;
  size_t count = 0;
  const auto add = [&]<class F>(F /*formula*/) {
    kernels[count++] = {F::kName.data(), formula_kernel<F, Pass::kForward>};
    if constexpr (formulas::kHasBackwardKernel<F>) {
      kernels[count++] = {kBackwardName<F>.data(), formula_kernel<F, Pass::kBackward>};
    }
  };
  (add(All()), ...);
  return kernels;
}

constexpr auto kKernels = kernels_of(formulas::All());
WHERRY_REGISTER_KERNELS(kKernels);

}  // namespace
}  // namespace wherry::cpu::WHERRY_TARGET
