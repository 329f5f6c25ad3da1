// A number that is not in a tensor.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "wherry/dtype.h"

namespace wherry {

/// A bool, an integer or a real. It decides a result's dtype only when its category is the highest.
class Scalar {
 public:
  template <std::integral T>
  Scalar(T value) : integer_(value), dtype_(std::same_as<T, bool> ? kBool : kInt64) {}
  template <std::floating_point T>
  Scalar(T value) : real_(static_cast<double>(value)), dtype_(kFloat64) {}

  /// kBool, kInt64 or kFloat64.
  Dtype dtype() const { return dtype_; }
  bool is_floating_point() const { return dtype_ == kFloat64; }

  template <class T>
  T to() const {
    return is_floating_point() ? static_cast<T>(real_) : static_cast<T>(integer_);
  }

 private:
  union {
    std::int64_t integer_;
    double real_;
  };
  Dtype dtype_;
};

std::string to_string(Scalar scalar);

}  // namespace wherry
