// Formulas that could be written in ops, and that spare those their passes over memory.
#pragma once

#include "formulas/arithmetic.h"
#include "formulas/complex.h"
#include "formulas/losses.h"
#include "formulas/special/series.h"
#include "formulas/unary.h"

namespace wherry::formulas::special {

struct ReplaceNan : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "replace_nan";
  WHERRY_FORMULA auto forward(auto x, auto value) { return where(math::isnan(x), value, x); }
};

struct NanToNum : Formula<4, Types::kFloating> {
  static constexpr std::string_view kName = "nan_to_num";
  WHERRY_FORMULA auto forward(auto x, auto nan, auto posinf, auto neginf) {
    const auto finite = where(x == math::kInf, posinf, where(x == -math::kInf, neginf, x));
    return where(math::is_number(x), finite, nan);
  }
};

/// The angle of a real number in the complex plane.
struct Angle : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "angle";
  WHERRY_FORMULA auto forward(auto x) { return where(x < 0, math::kPi, where(x >= 0, 0, x)); }
};

struct PowZero : Formula<1, Types::kFloating> {
  static constexpr std::string_view kName = "pow_zero";
  WHERRY_FORMULA auto forward(auto x) { return decltype(x)(1); }
};

/// Pow, with its derivatives, for that one exponent.
struct PowMinusTwo : Pow {
  static constexpr std::string_view kName = "pow_minus_two";
  static constexpr Types kTypes = Types::kFloating;
  WHERRY_FORMULA auto forward(auto x, auto /*exponent*/) { return 1 / (x * x); }
};

// For functions of complex numbers, which work on the parts.

struct ModulusOfParts : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "modulus_of_parts";
  template <class Value>
  WHERRY_FORMULA Value forward(Value re, Value im) {
    return ComplexModulus::forward(Complex<Value>{re, im});
  }
};

/// `factor * other`, where a factor of zero wins over an infinity.
struct ScaledUnlessZero : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "scaled_unless_zero";
  WHERRY_FORMULA auto forward(auto factor, auto other) {
    const auto clashes = (factor == 0) & (math::abs(other) == math::kInf);
    return factor * where(clashes, Sign::forward(other), other);
  }
};

// Losses.

/// The loss `F` of `input - target`. It has no derivative, since `F`'s reads the difference.
template <class F>
struct OfError : Formula<F::kArity + 1, Types::kFloating> {
  using Loss = F;
  WHERRY_FORMULA auto forward(auto input, auto target, auto... parameters) {
    return F::forward(input - target, parameters...);
  }
};

struct AbsoluteError : OfError<Abs> {
  static constexpr std::string_view kName = "absolute_error";
};
struct SquaredError : OfError<Square> {
  static constexpr std::string_view kName = "squared_error";
};
struct HuberError : OfError<Huber> {
  static constexpr std::string_view kName = "huber_error";
};
struct SmoothL1Error : OfError<SmoothL1> {
  static constexpr std::string_view kName = "smooth_l1_error";
};

/// The cross-entropy of two probabilities, with each logarithm held above `least_log`.
struct BernoulliLoss : Formula<3, Types::kFloating> {
  static constexpr std::string_view kName = "bernoulli_loss";
  WHERRY_FORMULA auto forward(auto p, auto target, auto least_log) {
    const auto log_yes = math::log(p);
    const auto log_no = math::log1p(-p);
    return where(log_no < least_log, least_log, log_no) * (target - 1) -
           where(log_yes < least_log, least_log, log_yes) * target;
  }
};

/// LogisticLoss, with any weight for each of the two outcomes.
struct WeightedLogisticLoss : Formula<3, Types::kFloating> {
  static constexpr std::string_view kName = "weighted_logistic_loss";
  WHERRY_FORMULA auto forward(auto x, auto yes, auto no) {
    return x * where(x < 0, -yes, no) + (yes + no) * math::log1p(math::exp(-math::abs(x)));
  }
};

}  // namespace wherry::formulas::special
