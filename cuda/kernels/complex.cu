// Complex arithmetic.
#include "cuda/kernels/walk.h"
#include "cuda/offsets.h"
#include "cuda/value.h"
#include "formulas/complex.h"

namespace wherry::cuda {
namespace {

/// The output and three inputs. A formula of fewer operands is given its last one again.
using Places = Offsets<4>;

template <class F, int Input, class T>
__device__ auto load_operand(const T* from) {
  if constexpr (F::template kIsComplex<Input>) {
    return formulas::Complex<Value<T>>{from[0], from[1]};
  } else {
    return Value<T>(from[0]);
  }
}

template <class T>
__device__ void store_result(Value<T> value, T* to) {
  to[0] = value.raw;
}

template <class T>
__device__ void store_result(formulas::Complex<Value<T>> value, T* to) {
  to[0] = value.re.raw;
  to[1] = value.im.raw;
}

template <class F, class T>
__global__ void __launch_bounds__(kThreads)
    complex_arithmetic(const __grid_constant__ Places places, const T* a, const T* b, const T* c,
                       T* output) {
  for (const int64_t item : each_thread(places.count())) {
    const auto at = places(item);
    const auto first = load_operand<F, 0>(a + at[1]);
    if constexpr (F::kArity == 1) {
      store_result(F::forward(first), output + at[0]);
    } else if constexpr (F::kArity == 2) {
      store_result(F::forward(first, load_operand<F, 1>(b + at[2])), output + at[0]);
    } else {
      store_result(F::forward(first, load_operand<F, 1>(b + at[2]), load_operand<F, 2>(c + at[3])),
                   output + at[0]);
    }
  }
}

template <class F, class T>
void run_in(Call call) {
  const auto input = [&](int i) { return call.input(std::min(i, call.input_count() - 1)); };
  const Operand inputs[3] = {input(0), input(1), input(2)};
  const Walk walk(call.output(), inputs);
  const Places places(walk.rank(), [&](int at) {
    constexpr int64_t kBytes = sizeof(T);
    const Walk::Axis& axis = walk.axis(walk.rank() - 1 - at);
    return Places::Axis{axis.size,
                        {axis.strides[0] / kBytes, axis.strides[1] / kBytes,
                         axis.strides[2] / kBytes, axis.strides[3] / kBytes}};
  });
  launch(complex_arithmetic<F, T>, grid_over(places.count()), places, inputs[0].data<T>(),
         inputs[1].data<T>(), inputs[2].data<T>(), call.output().data<T>());
}

template <class F>
void run(Call call) {
  call.output().dtype() == kWherryFloat32 ? run_in<F, float>(call) : run_in<F, double>(call);
}

#define WHERRY_ENTRY(F) {formulas::F::kName.data(), kernel<run<formulas::F>>},
const Registration kRegistered = {WHERRY_COMPLEX_FORMULAS(WHERRY_ENTRY)};
#undef WHERRY_ENTRY

}  // namespace
}  // namespace wherry::cuda
