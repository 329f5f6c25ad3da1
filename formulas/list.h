// Every elementwise formula, for a back end to make its kernels from.
#pragma once

#include "formulas/activations.h"
#include "formulas/arithmetic.h"
#include "formulas/logic.h"
#include "formulas/losses.h"
#include "formulas/selection.h"
#include "formulas/unary.h"
#include "wherry/elementwise_list.h"

namespace wherry::formulas {

template <class... Formulas>
struct List {};

#define WHERRY_ENTRY(function, Formula) Formula,
// clang-format off
using All = List<
    WHERRY_DETAIL_UNARY_OPS(WHERRY_ENTRY)
    WHERRY_DETAIL_BINARY_OPS(WHERRY_ENTRY)
    // The public ops of these take options, and so are written out in ops/.
    AddProduct, AddQuotient, Clamp, ClampMax, ClampMin, Elu, Gelu, GeluTanh, Hardshrink,
    Hardsigmoid, Hardswish, Hardtanh, Huber, LeakyRelu, Lerp, LogisticLoss, Mish, MulAdd, Pow,
    Prelu, Silu, SmoothL1, Softplus, Softshrink, Threshold, TruncDivide, Where>;
// clang-format on
#undef WHERRY_ENTRY

}  // namespace wherry::formulas
