// Moving and converting elements, for kernels that work through buffers.
#pragma once

#include "cpu/iterator.h"

namespace wherry::cpu::WHERRY_TARGET {

/// Converts `count` adjacent elements by the rules of the `copy` primitive.
void convert(void* to, WherryDtype to_dtype, const void* from, WherryDtype from_dtype,
             int64_t count);

/// Copies between planes of any strides and dtypes. Work space may be as large as the tile.
void copy_tile(const Plane& to, const Plane& from, int64_t rows, int64_t columns);

/// A plane of rows that follow each other with no gaps.
inline Plane dense_plane(void* data, WherryDtype dtype, int64_t columns) {
  return {static_cast<std::byte*>(data), columns, 1, dtype};
}

}  // namespace wherry::cpu::WHERRY_TARGET
