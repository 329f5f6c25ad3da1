// What an elementwise formula is.
//
// A formula is a struct whose functions are written over a generic value, so that one text serves
// as a CPU vector loop, as a GPU thread and, for derivatives, as differentiable ops on tensors.
// A value offers `+ - * /` and comparisons with another value or a literal, `& | ^` if it holds
// integers, `where(mask, a, b)`, and the members behind `math::`. A mask offers `& | ^ ~`.
//
// `forward` takes kArity values and returns a value, or a mask under Types::kPredicate.
// The derivative has one of three forms:
// - `backward(grad, saved, parameters...)`, when only the first operand is differentiable. `saved`
//   is that operand or the result, as kSaves says, and is left out under Saves::kNothing.
// - `backward_first(grad, operands...)`, `backward_second` and `backward_third`, when several are.
//   kSaves has an entry for each, naming the operands that it reads. These run on tensors only.
//   A fourth operand is always a number.
// - None, where the function is flat or its result is not floating.
#pragma once

#include <string_view>

#ifdef __CUDACC__
#define WHERRY_INLINE __host__ __device__ __forceinline__
#else
#define WHERRY_INLINE [[gnu::always_inline]] inline
#endif
#define WHERRY_FORMULA WHERRY_INLINE static

namespace wherry::formulas {

/// The dtypes that a formula takes and gives, after its operands are promoted together.
enum class Types {
  kAny,        ///< Gives the promoted dtype.
  kNumeric,    ///< The same, but refuses bool.
  kIntegral,   ///< The same, but refuses floating dtypes.
  kFloating,   ///< The same, but refuses integers and bool.
  kToNumber,   ///< Turns bool into int64.
  kToFloat,    ///< Turns integers and bool into the default floating dtype.
  kPredicate,  ///< Gives bool.
};

/// What a derivative reads, and so what forward keeps for it.
enum class Saves : unsigned {
  kNothing = 0,
  kFirst = 1,
  kSecond = 2,
  kThird = 4,
  kFourth = 8,
  kInput = kFirst,
  kBoth = kFirst | kSecond,
  kAll = kBoth | kThird,
  kOutput = 16,
};

constexpr Saves operator|(Saves a, Saves b) {
  return static_cast<Saves>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

/// The base of every formula.
template <int Arity, Types Rule>
struct Formula {
  static constexpr int kArity = Arity;
  static constexpr Types kTypes = Rule;
  /// Whether a zero among integer second operands is an error. The kernel looks before it writes.
  static constexpr bool kDivides = false;
};

/// Whether `F` is ever computed in integers, and whether in floats.
template <class F>
constexpr bool kRunsOnIntegers = (F::kTypes != Types::kFloating) && (F::kTypes != Types::kToFloat);
template <class F>
constexpr bool kRunsOnFloats = F::kTypes != Types::kIntegral;

/// Whether devices fuse `F::backward` into a kernel, of kArity + 1 inputs.
template <class F>
constexpr bool kHasBackwardKernel = [] {
  if constexpr (requires { F::kSaves == Saves::kNothing; }) {
    return F::kSaves != Saves::kNothing;
  } else {
    return false;
  }
}();

}  // namespace wherry::formulas
