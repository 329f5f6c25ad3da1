// The types of elements.
#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

namespace wherry {

/// The type of a tensor's elements.
enum class Dtype : std::uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

/// Short names for the dtypes.
inline constexpr Dtype kBool = Dtype::kBool;
inline constexpr Dtype kUInt8 = Dtype::kUInt8;
inline constexpr Dtype kInt8 = Dtype::kInt8;
inline constexpr Dtype kInt16 = Dtype::kInt16;
inline constexpr Dtype kInt32 = Dtype::kInt32;
inline constexpr Dtype kInt64 = Dtype::kInt64;
inline constexpr Dtype kFloat16 = Dtype::kFloat16;
inline constexpr Dtype kBFloat16 = Dtype::kBFloat16;
inline constexpr Dtype kFloat32 = Dtype::kFloat32;
inline constexpr Dtype kFloat64 = Dtype::kFloat64;
inline constexpr Dtype kComplex64 = Dtype::kComplex64;
inline constexpr Dtype kComplex128 = Dtype::kComplex128;

// The elements of kFloat16 and kBFloat16, which wherry/half.h defines.
struct Float16;
struct BFloat16;

namespace detail {

/// Promotion goes to the higher category first, and only then to the wider type.
enum class Category : std::uint8_t { kBool, kInteger, kFloating, kComplex };

struct DtypeInfo {
  std::string_view name;
  int size;
  Category category;
};

inline constexpr DtypeInfo kDtypes[] = {
    {"bool", 1, Category::kBool},         {"uint8", 1, Category::kInteger},
    {"int8", 1, Category::kInteger},      {"int16", 2, Category::kInteger},
    {"int32", 4, Category::kInteger},     {"int64", 8, Category::kInteger},
    {"float16", 2, Category::kFloating},  {"bfloat16", 2, Category::kFloating},
    {"float32", 4, Category::kFloating},  {"float64", 8, Category::kFloating},
    {"complex64", 8, Category::kComplex}, {"complex128", 16, Category::kComplex},
};
inline constexpr int kDtypeCount = sizeof(kDtypes) / sizeof(DtypeInfo);

constexpr Category category(Dtype dtype) { return kDtypes[static_cast<int>(dtype)].category; }

/// `std::complex`, known by its members, since its header is slow to compile.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(const T& number) {
  number.imag();
};

/// The dtype that stores a C++ arithmetic, half or complex type as it is.
template <class T>
constexpr Dtype dtype_of() {
  if constexpr (ComplexNumber<T>) {
    static_assert(sizeof(T) <= 16, "no dtype stores this type");
    return sizeof(T) == 8 ? kComplex64 : kComplex128;
  } else if constexpr (std::same_as<T, bool>) {
    return kBool;
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return sizeof(T) == 4 ? kFloat32 : kFloat64;
  } else if constexpr (std::same_as<T, Float16> || std::same_as<T, BFloat16>) {
    return std::same_as<T, Float16> ? kFloat16 : kBFloat16;
  } else if constexpr (std::same_as<T, std::uint8_t>) {
    return kUInt8;
  } else {
    static_assert(std::signed_integral<T> && sizeof(T) <= 8, "no dtype stores this type");
    constexpr Dtype kBySize[] = {kInt8, kInt16, kInt32, kInt32, kInt64};
    return kBySize[sizeof(T) / 2];
  }
}

}  // namespace detail

/// Such as "float32".
constexpr std::string_view to_string(Dtype dtype) {
  return detail::kDtypes[static_cast<int>(dtype)].name;
}

/// The bytes in one element.
constexpr int element_size(Dtype dtype) { return detail::kDtypes[static_cast<int>(dtype)].size; }

/// Whether it is float16, bfloat16, float32 or float64.
constexpr bool is_floating_point(Dtype dtype) {
  return detail::category(dtype) == detail::Category::kFloating;
}

/// Whether it is complex64 or complex128.
constexpr bool is_complex(Dtype dtype) {
  return detail::category(dtype) == detail::Category::kComplex;
}

/// The dtype of the parts of a complex dtype. Any other is left as it is.
constexpr Dtype to_real(Dtype dtype) {
  return dtype == kComplex64 ? kFloat32 : dtype == kComplex128 ? kFloat64 : dtype;
}

/// The smaller complex dtype that is as precise as a floating or complex one.
constexpr Dtype to_complex(Dtype dtype) {
  return to_real(dtype) == kFloat64 ? kComplex128 : kComplex64;
}

namespace detail {
constexpr bool is_differentiable(Dtype dtype) { return category(dtype) >= Category::kFloating; }
}  // namespace detail

/// The dtype in which two tensors of these dtypes meet.
Dtype promote_types(Dtype a, Dtype b);

/// The dtype of new floating tensors: float32, until it is set to another floating dtype.
Dtype get_default_dtype();
void set_default_dtype(Dtype dtype);

}  // namespace wherry
