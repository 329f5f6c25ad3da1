// From a run-time dtype to the C++ type of its elements, and back.
#pragma once

#include <cstdint>
#include <type_traits>

#include "wherry/backend/kernel.h"
#include "wherry/half.h"

namespace wherry::backend {

using std::int64_t;

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
constexpr bool kIsFloating = kIsHalf<T> || std::is_floating_point_v<T>;

/// The type in which elements of type T are computed.
template <class T>
using Wide = std::conditional_t<kIsHalf<T>, float, std::conditional_t<kIsFloating<T>, T, int64_t>>;

template <class T>
constexpr WherryDtype kDtypeOf = std::is_same_v<T, bool>           ? kWherryBool
                                 : std::is_same_v<T, std::uint8_t> ? kWherryUInt8
                                 : std::is_same_v<T, std::int8_t>  ? kWherryInt8
                                 : std::is_same_v<T, std::int16_t> ? kWherryInt16
                                 : std::is_same_v<T, std::int32_t> ? kWherryInt32
                                 : std::is_same_v<T, int64_t>      ? kWherryInt64
                                 : std::is_same_v<T, Float16>      ? kWherryFloat16
                                 : std::is_same_v<T, BFloat16>     ? kWherryBFloat16
                                 : std::is_same_v<T, float>        ? kWherryFloat32
                                                                   : kWherryFloat64;

constexpr int kDtypeCount = kWherryFloat64 + 1;
inline constexpr std::uint8_t kElementSizes[kDtypeCount] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};

constexpr int64_t size_of(WherryDtype dtype) { return kElementSizes[dtype]; }
constexpr bool is_floating(WherryDtype dtype) { return dtype >= kWherryFloat16; }

/// Calls `body`, a lambda `[&]<class T>() {...}`, with the type of a floating dtype.
template <class Body>
constexpr decltype(auto) switch_floating(WherryDtype dtype, Body&& body) {
  if (dtype == kWherryFloat32) return body.template operator()<float>();
  if (dtype == kWherryFloat64) return body.template operator()<double>();
  if (dtype == kWherryFloat16) return body.template operator()<Float16>();
  return body.template operator()<BFloat16>();
}

/// The same for bool and the integers.
template <class Body>
constexpr decltype(auto) switch_integral(WherryDtype dtype, Body&& body) {
  if (dtype == kWherryInt64) return body.template operator()<int64_t>();
  if (dtype == kWherryBool) return body.template operator()<bool>();
  if (dtype == kWherryInt32) return body.template operator()<std::int32_t>();
  if (dtype == kWherryUInt8) return body.template operator()<std::uint8_t>();
  if (dtype == kWherryInt16) return body.template operator()<std::int16_t>();
  return body.template operator()<std::int8_t>();
}

/// The same for every dtype.
template <class Body>
constexpr decltype(auto) switch_dtype(WherryDtype dtype, Body&& body) {
  return is_floating(dtype) ? switch_floating(dtype, body) : switch_integral(dtype, body);
}

/// The same with the unsigned integer of the dtype's size, for kernels that only move elements.
template <class Body>
constexpr decltype(auto) switch_size(WherryDtype dtype, Body&& body) {
  if (size_of(dtype) == 4) return body.template operator()<std::uint32_t>();
  if (size_of(dtype) == 8) return body.template operator()<std::uint64_t>();
  if (size_of(dtype) == 2) return body.template operator()<std::uint16_t>();
  return body.template operator()<std::uint8_t>();
}

}  // namespace wherry::backend
