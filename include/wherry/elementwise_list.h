// The elementwise ops whose whole API follows from one entry, X(function, formula): the function,
// the method, the in-place method (`tanh_`), the kernels and the Python bindings.
#pragma once

// clang-format off
#define WHERRY_DETAIL_UNARY_OPS(X) \
  X(abs, Abs)                      \
  X(acos, Acos)                    \
  X(asin, Asin)                    \
  X(atan, Atan)                    \
  X(ceil, Ceil)                    \
  X(cos, Cos)                      \
  X(cosh, Cosh)                    \
  X(erf, Erf)                      \
  X(exp, Exp)                      \
  X(expm1, Expm1)                  \
  X(floor, Floor)                  \
  X(isfinite, IsFinite)            \
  X(isinf, IsInf)                  \
  X(isnan, IsNan)                  \
  X(log, Log)                      \
  X(log10, Log10)                  \
  X(log1p, Log1p)                  \
  X(log2, Log2)                    \
  X(logical_not, LogicalNot)       \
  X(neg, Neg)                      \
  X(reciprocal, Reciprocal)        \
  X(relu, Relu)                    \
  X(round, Round)                  \
  X(rsqrt, Rsqrt)                  \
  X(sigmoid, Sigmoid)              \
  X(sign, Sign)                    \
  X(sin, Sin)                      \
  X(sinh, Sinh)                    \
  X(sqrt, Sqrt)                    \
  X(square, Square)                \
  X(tan, Tan)                      \
  X(tanh, Tanh)                    \
  X(trunc, Trunc)

#define WHERRY_DETAIL_BINARY_OPS(X) \
  X(add, Add)                       \
  X(atan2, Atan2)                   \
  X(bitwise_and, BitwiseAnd)        \
  X(bitwise_or, BitwiseOr)          \
  X(bitwise_xor, BitwiseXor)        \
  X(div, Div)                       \
  X(eq, Equal)                      \
  X(floor_divide, FloorDivide)      \
  X(fmod, Fmod)                     \
  X(ge, GreaterEqual)               \
  X(gt, Greater)                    \
  X(le, LessEqual)                  \
  X(logical_and, LogicalAnd)        \
  X(logical_or, LogicalOr)          \
  X(logical_xor, LogicalXor)        \
  X(lt, Less)                       \
  X(maximum, Maximum)               \
  X(minimum, Minimum)               \
  X(mul, Mul)                       \
  X(ne, NotEqual)                   \
  X(remainder, Remainder)           \
  X(sub, Sub)
// clang-format on
