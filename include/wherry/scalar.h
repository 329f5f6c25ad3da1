// A number that is not in a tensor.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "wherry/dtype.h"

namespace wherry {

/// A bool, an integer, a real or a `std::complex`. It decides a result's dtype only when its
/// category is the highest.
class Scalar {
 public:
  template <std::integral T>
  Scalar(T value) : integer_(value), dtype_(std::same_as<T, bool> ? kBool : kInt64) {}
  template <std::floating_point T>
  Scalar(T value) : real_(static_cast<double>(value)), dtype_(kFloat64) {}
  template <detail::ComplexNumber T>
  Scalar(const T& value) : Scalar(complex(value.real(), value.imag())) {}

  /// A complex number from its parts.
  static Scalar complex(double real, double imag) {
    Scalar number = real;
    number.imag_ = imag;
    number.dtype_ = kComplex128;
    return number;
  }

  /// kBool, kInt64, kFloat64 or kComplex128.
  Dtype dtype() const { return dtype_; }
  bool is_floating_point() const { return dtype_ == kFloat64; }
  bool is_complex() const { return dtype_ == kComplex128; }

  /// The parts. Only a complex number has an imaginary one other than 0.
  double real() const { return to<double>(); }
  double imag() const { return imag_; }

  /// A real type takes the real part.
  template <class T>
  T to() const {
    if constexpr (detail::ComplexNumber<T>) {
      return T(real(), imag());
    } else if constexpr (std::same_as<T, bool>) {
      return real() != 0 || imag() != 0;
    } else {
      return dtype_ >= kFloat64 ? static_cast<T>(real_) : static_cast<T>(integer_);
    }
  }

 private:
  union {
    std::int64_t integer_;
    double real_;
  };
  double imag_ = 0;
  Dtype dtype_;
};

/// The number as text.
std::string to_string(Scalar scalar);

}  // namespace wherry
