// Tensors by name.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "wherry/tensor.h"

namespace wherry {

/// Tensors under dotted names such as "blocks.0.weight", in a fixed order.
using StateDict = std::vector<std::pair<std::string, Tensor>>;

}  // namespace wherry
