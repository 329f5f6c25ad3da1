// What may stand between the brackets of Python's `x[...]`.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "wherry/tensor.h"

namespace wherry {

/// `start:stop:step`. `Slice{}` is `:`.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

/// Python's `None`: a new dimension of size 1.
inline constexpr struct NewAxis {
} kNewAxis;

/// Python's `...`: as many `:` as are needed.
inline constexpr struct Ellipsis {
} kEllipsis;

/// One entry of an index: `x.index({0, Slice{1, 3}, kEllipsis, mask})`.
class Index {
 public:
  using Entry = std::variant<std::int64_t, bool, Slice, NewAxis, Ellipsis, Tensor>;

  template <std::integral T>
  Index(T position) : entry_(static_cast<std::int64_t>(position)) {}
  Index(bool keep) : entry_(keep) {}
  Index(Slice slice) : entry_(slice) {}
  Index(NewAxis new_axis) : entry_(new_axis) {}
  Index(Ellipsis ellipsis) : entry_(ellipsis) {}
  /// Integer positions, or a bool mask.
  Index(Tensor tensor) : entry_(std::move(tensor)) {}

  /// What it was made from.
  const Entry& entry() const { return entry_; }

 private:
  Entry entry_;
};

}  // namespace wherry
