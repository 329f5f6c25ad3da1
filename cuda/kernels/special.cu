// A primitive for each of the rarer formulas. Those of one arity and compute type share a kernel.
#include "cuda/kernels/steps.h"
#include "cuda/value.h"
#include "formulas/special/list.h"

namespace wherry::cuda {
namespace {

namespace special = formulas::special;

/// Out of line, so that the registers of the kernel are not those of its hungriest formula's loop.
template <class F, class W, class... Numbers>
[[gnu::noinline]] __device__ W evaluate(Numbers... numbers) {
  if constexpr (special::kIsScalar<F, W, Value<W>>) {
    return static_cast<W>(F::of(numbers...));
  } else {
    if constexpr (requires { F::covers(Value<W>(numbers)...); }) {
      if (!F::covers(Value<W>(numbers)...).raw) return static_cast<W>(F::of(numbers...));
    }
    return F::forward(Value<W>(numbers)...).raw;
  }
}

/// Formula number `chosen` of the list.
template <class W, int... Input, class... F>
__device__ W evaluate_chosen(int chosen, const W* inputs,
                             std::integer_sequence<int, Input...> /*inputs*/,
                             special::List<F...> /*list*/) {
  W result = 0;
  const auto is_chosen = [&]<class G>(G /*formula*/) {
    if (chosen-- != 0) return false;
    if constexpr (G::kArity == sizeof...(Input) && special::kRunsOn<G, W>) {
      result = evaluate<G, W>(inputs[Input]...);
    }
    return true;
  };
  static_cast<void>((is_chosen(F()) || ...));
  return result;
}

template <class W, int Inputs>
__global__ void __launch_bounds__(kThreads, 1)
    special_function(int formula, const __grid_constant__ Route<Inputs> route) {
  for (const int64_t step : each_thread(route.offsets.count())) {
    Bits bits[Inputs];
    const int64_t place = route.load(step, bits);
    W inputs[Inputs];
#pragma unroll
    for (int i = 0; i < Inputs; ++i) {
      inputs[i] = decode<W>(word_of(bits[i]), route.ports[1 + i].dtype);
    }
    const W result =
        evaluate_chosen(formula, inputs, std::make_integer_sequence<int, Inputs>(), special::All());
    store_bits(route.ports[0], place, bits_of(encode(result, route.ports[0].dtype)));
  }
}

template <class W, int Inputs>
void run_in(Call call, int formula) {
  const auto input = [&](int i) { return call.input(std::min(i, Inputs - 1)); };
  const Operand inputs[Walk::kMaxInputs] = {input(0), input(1), input(2), input(3)};
  const Route<Inputs> route(Walk(call.output(), std::span(inputs, Inputs)));
  launch(special_function<W, Inputs>, route.grid(), formula, route);
}

template <class F, int Number>
void run(Call call) {
  const auto compute = static_cast<WherryDtype>(call.integer(0));
  if constexpr (formulas::kRunsOnFloats<F>) {
    if (compute == kWherryFloat32) return run_in<float, F::kArity>(call, Number);
    if (compute == kWherryFloat64) return run_in<double, F::kArity>(call, Number);
  }
  if constexpr (formulas::kRunsOnIntegers<F>) {
    if (compute == kWherryInt64) return run_in<int64_t, F::kArity>(call, Number);
  }
  fail(kWherryFailed, "the formula is not defined for this compute dtype");
}

template <class... F, int... Number>
Registration register_numbered(std::integer_sequence<int, Number...> /*numbers*/) {
  return {{F::kName.data(), kernel<run<F, Number>>}...};
}

template <class... F>
Registration register_formulas(special::List<F...> /*list*/) {
  return register_numbered<F...>(std::make_integer_sequence<int, sizeof...(F)>());
}

[[maybe_unused]] const Registration kRegistered = register_formulas(special::All());

}  // namespace
}  // namespace wherry::cuda
