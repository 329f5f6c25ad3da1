// Ops that act on each element. Operands broadcast, and their dtypes promote as in PyTorch.
// A name that ends in `_` writes into its first argument, whose shape and dtype stay as they are.
#pragma once

#include <optional>
#include <string_view>

#include "wherry/elementwise_list.h"
#include "wherry/tensor.h"

namespace wherry {

#define WHERRY_DETAIL_DECLARE(name, Formula) \
  Tensor name(const Tensor& input);          \
  Tensor name##_(const Tensor& input);
/// The functions of one tensor, each with PyTorch's meaning for its name.
WHERRY_DETAIL_UNARY_OPS(WHERRY_DETAIL_DECLARE)
/// Flips every bit of an integer, or negates a bool.
WHERRY_DETAIL_DECLARE(bitwise_not, BitwiseXor)
#undef WHERRY_DETAIL_DECLARE

#define WHERRY_DETAIL_DECLARE(name, Formula)               \
  Tensor name(const Operand& input, const Operand& other); \
  Tensor name##_(const Tensor& input, const Operand& other);
/// The functions of two operands, each with PyTorch's meaning for its name.
WHERRY_DETAIL_BINARY_OPS(WHERRY_DETAIL_DECLARE)
WHERRY_DETAIL_DECLARE(clamp_max, ClampMax)
WHERRY_DETAIL_DECLARE(clamp_min, ClampMin)
WHERRY_DETAIL_DECLARE(pow, Pow)
#undef WHERRY_DETAIL_DECLARE

/// `input + alpha * other` and `input - alpha * other`.
Tensor add(const Operand& input, const Operand& other, Scalar alpha);
Tensor add_(const Tensor& input, const Operand& other, Scalar alpha);
Tensor sub(const Operand& input, const Operand& other, Scalar alpha);
Tensor sub_(const Tensor& input, const Operand& other, Scalar alpha);

/// The quotient rounded to a whole number. `rounding_mode` is "trunc" or "floor".
Tensor div(const Operand& input, const Operand& other, std::string_view rounding_mode);
Tensor div_(const Tensor& input, const Operand& other, std::string_view rounding_mode);

/// `input + value * tensor1 * tensor2` and `input + value * tensor1 / tensor2`.
Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1);
Tensor addcmul_(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                Scalar value = 1);
Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value = 1);
Tensor addcdiv_(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2,
                Scalar value = 1);

/// `input + weight * (end - input)`.
Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight);
Tensor lerp_(const Tensor& input, const Tensor& end, const Operand& weight);

/// Either bound may be absent, but not both.
Tensor clamp(const Tensor& input, const Operand& min, const Operand& max = {});
Tensor clamp_(const Tensor& input, const Operand& min, const Operand& max = {});

/// `input` where the bool `condition` holds, and `other` elsewhere.
Tensor where(const Tensor& condition, const Operand& input, const Operand& other);
/// `input` with `value`, a number or a tensor with no dimensions, where the bool `mask` holds.
Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value);
Tensor masked_fill_(const Tensor& input, const Tensor& mask, const Operand& value);

/// Replaces NaN and the infinities, by default with zero and the dtype's finite extremes.
Tensor nan_to_num(const Tensor& input, std::optional<double> nan = {},
                  std::optional<double> posinf = {}, std::optional<double> neginf = {});
Tensor nan_to_num_(const Tensor& input, std::optional<double> nan = {},
                   std::optional<double> posinf = {}, std::optional<double> neginf = {});

/// `log(exp(input) + exp(other))`, without overflow.
Tensor logaddexp(const Tensor& input, const Tensor& other);

/// `|input - other| <= atol + rtol * |other|`, for tensors of one dtype.
Tensor isclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);
bool allclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
              bool equal_nan = false);
/// Whether the shapes and all the elements are equal.
bool equal(const Tensor& input, const Tensor& other);

/// The dtype of `a + b`.
Dtype result_type(const Operand& a, const Operand& b);

// Comparisons give bool tensors. Each operator needs a tensor on one side.
#define WHERRY_DETAIL_OPERATOR(symbol, name)                                             \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return name(a, b); } \
  inline Tensor operator symbol(const Tensor& a, Scalar b) { return name(a, b); }        \
  inline Tensor operator symbol(Scalar a, const Tensor& b) { return name(a, b); }
#define WHERRY_DETAIL_ASSIGNING_OPERATOR(symbol, name) \
  WHERRY_DETAIL_OPERATOR(symbol, name)                 \
  inline Tensor operator symbol##=(const Tensor& a, const Operand& b) { return name##_(a, b); }
/// The operators, which call the functions above. `%` is `remainder`.
WHERRY_DETAIL_ASSIGNING_OPERATOR(+, add)
WHERRY_DETAIL_ASSIGNING_OPERATOR(-, sub)
WHERRY_DETAIL_ASSIGNING_OPERATOR(*, mul)
WHERRY_DETAIL_ASSIGNING_OPERATOR(/, div)
WHERRY_DETAIL_ASSIGNING_OPERATOR(%, remainder)
WHERRY_DETAIL_ASSIGNING_OPERATOR(&, bitwise_and)
WHERRY_DETAIL_ASSIGNING_OPERATOR(|, bitwise_or)
WHERRY_DETAIL_ASSIGNING_OPERATOR(^, bitwise_xor)
WHERRY_DETAIL_OPERATOR(==, eq)
WHERRY_DETAIL_OPERATOR(!=, ne)
WHERRY_DETAIL_OPERATOR(<, lt)
WHERRY_DETAIL_OPERATOR(<=, le)
WHERRY_DETAIL_OPERATOR(>, gt)
WHERRY_DETAIL_OPERATOR(>=, ge)
#undef WHERRY_DETAIL_ASSIGNING_OPERATOR
#undef WHERRY_DETAIL_OPERATOR
inline Tensor operator-(const Tensor& input) { return neg(input); }
inline Tensor operator~(const Tensor& input) { return bitwise_not(input); }

}  // namespace wherry
