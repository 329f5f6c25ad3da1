// The functions and methods of every entry in the elementwise list.
#include "formulas/list.h"
#include "ops/apply_formula.h"

namespace wherry {

using namespace detail;

#define WHERRY_DEFINE(name, Formula)                          \
  Tensor name(const Tensor& input) {                          \
    WHERRY_OP(name, input);                                   \
    return apply<formulas::Formula>(input);                   \
  }                                                           \
  Tensor name##_(const Tensor& input) {                       \
    WHERRY_OP(name##_, input);                                \
    return apply_into<formulas::Formula>(input, input);       \
  }                                                           \
  Tensor Tensor::name() const { return wherry::name(*this); } \
  Tensor Tensor::name##_() const { return wherry::name##_(*this); }
WHERRY_DETAIL_UNARY_OPS(WHERRY_DEFINE)
#undef WHERRY_DEFINE

#define WHERRY_DEFINE(name, Formula)                                                     \
  Tensor name(const Operand& input, const Operand& other) {                              \
    WHERRY_OP(name, input, other);                                                       \
    return apply<formulas::Formula>(input, other);                                       \
  }                                                                                      \
  Tensor name##_(const Tensor& input, const Operand& other) {                            \
    WHERRY_OP(name##_, input, other);                                                    \
    return apply_into<formulas::Formula>(input, input, other);                           \
  }                                                                                      \
  Tensor Tensor::name(const Operand& other) const { return wherry::name(*this, other); } \
  Tensor Tensor::name##_(const Operand& other) const { return wherry::name##_(*this, other); }
WHERRY_DETAIL_BINARY_OPS(WHERRY_DEFINE)
WHERRY_DEFINE(clamp_max, ClampMax)
WHERRY_DEFINE(clamp_min, ClampMin)
#undef WHERRY_DEFINE

}  // namespace wherry
