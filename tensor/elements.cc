#include "tensor/elements.h"

#include <atomic>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "tensor/check.h"
#include "wherry/backend/kernel.h"
#include "wherry/half.h"

namespace wherry {
namespace {

static_assert(static_cast<int>(kFloat64) == kWherryFloat64, "Dtype and WherryDtype must agree");

std::atomic<Dtype> default_dtype = kFloat32;

/// Calls `action` with a value of the C++ type that stores `dtype`, or each part of it. Foreign
/// memory may hold any byte in a bool, so bool counts as a byte.
template <class Action>
auto with_type(Dtype dtype, Action action) {
  switch (dtype) {
    case kBool:
    case kUInt8:
      return action(std::uint8_t{});
    case kInt8:
      return action(std::int8_t{});
    case kInt16:
      return action(std::int16_t{});
    case kInt32:
      return action(std::int32_t{});
    case kInt64:
      return action(std::int64_t{});
    case kFloat16:
      return action(Float16{});
    case kBFloat16:
      return action(BFloat16{});
    case kFloat32:
    case kComplex64:
      return action(float{});
    case kFloat64:
    case kComplex128:
      break;
  }
  return action(double{});
}

bool fits(Scalar value, Dtype dtype) {
  if (dtype == kBool) return true;
  if (is_complex(dtype)) {
    return fits(value.real(), to_real(dtype)) && fits(value.imag(), to_real(dtype));
  }
  if (value.is_complex()) return value.imag() == 0 && fits(value.real(), dtype);
  const auto real = value.to<double>();
  if (is_floating_point(dtype)) {
    return !std::isfinite(real) || std::isfinite(detail::rounded(value, dtype).to<double>());
  }
  if (dtype == kInt64 && !value.is_floating_point()) return true;
  const auto span = static_cast<double>(std::uint64_t{1} << (8 * element_size(dtype) - 1));
  const double lowest = dtype == kUInt8 ? 0 : -span;
  return std::trunc(real) >= lowest && real < lowest + 2 * span;
}

}  // namespace

Dtype promote_types(Dtype a, Dtype b) {
  if (a == b) return a;
  if (is_complex(a) || is_complex(b)) return to_complex(promote_types(to_real(a), to_real(b)));
  if (detail::category(a) != detail::category(b)) {
    return detail::category(a) > detail::category(b) ? a : b;
  }
  if (element_size(a) != element_size(b)) return element_size(a) > element_size(b) ? a : b;
  return is_floating_point(a) ? kFloat32 : kInt16;  // The two half types, or the two bytes.
}

Dtype get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(Dtype dtype) {
  detail::check<TypeError>(is_floating_point(dtype),
                           "set_default_dtype: the default must be a floating dtype, not ", dtype);
  default_dtype = dtype;
}

std::string to_string(Scalar scalar) {
  if (scalar.dtype() == kBool) return scalar.to<bool>() ? "true" : "false";
  if (scalar.dtype() == kInt64) return std::to_string(scalar.to<std::int64_t>());
  if (scalar.is_complex()) {
    return detail::join(
        {"(", scalar.real(), std::signbit(scalar.imag()) ? "" : "+", scalar.imag(), "j)"});
  }
  char text[32];
  return {text, std::to_chars(text, text + sizeof(text), scalar.to<double>()).ptr};
}

namespace detail {

Dtype natural_dtype(Scalar value) {
  if (value.is_complex()) return to_complex(get_default_dtype());
  return value.is_floating_point() ? get_default_dtype() : value.dtype();
}

void check_fits(Scalar value, Dtype dtype) {
  check(fits(value, dtype), "the value ", value, " does not fit in ", dtype);
}

Scalar load(const void* address, Dtype dtype) {
  if (is_complex(dtype)) {
    const void* const imag = static_cast<const char*>(address) + element_size(dtype) / 2;
    return Scalar::complex(load(address, to_real(dtype)).real(), load(imag, to_real(dtype)).real());
  }
  return with_type(dtype, [&]<class T>(T element) -> Scalar {
    std::memcpy(&element, address, sizeof(T));
    if constexpr (std::is_class_v<T>) {
      return static_cast<float>(element);
    } else {
      return dtype == kBool ? Scalar(element != 0) : Scalar(element);
    }
  });
}

void store(void* address, Dtype dtype, Scalar value) {
  if (dtype == kBool) value = value.to<bool>();
  if (is_complex(dtype)) {
    store(static_cast<char*>(address) + element_size(dtype) / 2, to_real(dtype), value.imag());
  }
  with_type(dtype, [&]<class T>(T element) {
    element = static_cast<T>(value.to<std::conditional_t<std::is_class_v<T>, float, T>>());
    std::memcpy(address, &element, sizeof(T));
  });
}

Scalar rounded(Scalar value, Dtype dtype) {
  double element[2] = {};
  store(element, dtype, value);
  return load(element, dtype);
}

}  // namespace detail
}  // namespace wherry
