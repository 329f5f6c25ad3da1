// How tensors print. `to_string` and `<<` are in tensor.h.
#pragma once

#include <cstdint>
#include <optional>

namespace wherry {

/// The options of `set_printoptions`.
struct PrintOptions {
  /// Digits after the point.
  int precision = 4;
  /// A tensor with more elements than this shows only `edgeitems` at each end of each dimension.
  std::int64_t threshold = 1000;
  std::int64_t edgeitems = 3;
  std::int64_t linewidth = 80;
  /// Whether to use exponents. The values decide unless it is set.
  std::optional<bool> sci_mode = {};
};

/// The options by which all tensors print.
PrintOptions get_printoptions();
void set_printoptions(const PrintOptions& options);

}  // namespace wherry
