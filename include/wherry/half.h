// The two 16-bit floating types. They are storage only: arithmetic happens in float.
#pragma once

#include <bit>
#include <cstdint>

// On a GPU each conversion is one instruction, with the same rounding.
#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define WHERRY_DETAIL_HOST_AND_DEVICE __host__ __device__
#else
#define WHERRY_DETAIL_HOST_AND_DEVICE
#endif

namespace wherry {

/// IEEE binary16. Conversion rounds to nearest, ties to even.
struct Float16 {
  std::uint16_t bits;

  Float16() = default;
  WHERRY_DETAIL_HOST_AND_DEVICE explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    bits = __half_as_ushort(__float2half_rn(value));
#else
    const auto word = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = word & 0x7FFFFFFFU;
    std::uint32_t narrow = 0;
    if (magnitude >= 0x47800000U) {  // At least 2^16, or NaN.
      narrow = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
    } else if (magnitude < 0x38800000U) {
      // Below 2^-14 the result is subnormal. Floats near 0.5 are spaced 2^-24 apart, as subnormal
      // halves are, so the addition does the rounding.
      narrow = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
    } else {
      narrow = (magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<std::uint16_t>(narrow | ((word >> 16) & 0x8000U));
#endif
  }

  WHERRY_DETAIL_HOST_AND_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const std::uint32_t magnitude = bits & 0x7FFFU;
    std::uint32_t word = (magnitude << 13) + (magnitude >= 0x7C00U ? 0x70000000U : 0x38000000U);
    if (magnitude < 0x400U) {
      word = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>(word | ((bits & 0x8000U) << 16));
#endif
  }
};

/// The upper half of a float. Conversion rounds to nearest, ties to even.
struct BFloat16 {
  std::uint16_t bits;

  BFloat16() = default;
  WHERRY_DETAIL_HOST_AND_DEVICE explicit BFloat16(float value) {
#ifdef __CUDA_ARCH__
    bits = __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    const auto word = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (word & 0x7FFFFFFFU) > 0x7F800000U;
    bits =
        static_cast<std::uint16_t>(is_nan ? 0x7FC0U : (word + 0x7FFFU + ((word >> 16) & 1U)) >> 16);
#endif
  }

  WHERRY_DETAIL_HOST_AND_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __uint_as_float(std::uint32_t{bits} << 16);
#else
    return std::bit_cast<float>(std::uint32_t{bits} << 16);
#endif
  }
};

}  // namespace wherry
