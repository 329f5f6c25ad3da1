// Making tensors from storage and layouts. Nothing here is recorded on the tape.
#pragma once

#include <functional>

#include "tensor/layout.h"
#include "tensor/storage.h"
#include "wherry/tensor.h"

namespace wherry::detail {

/// A tensor whose elements are not yet written. The layout's offset is 0.
Tensor allocate(const Layout& layout, Dtype dtype, Device device);

/// The same, row-major with no gaps.
Tensor allocate(const Shape& shape, Dtype dtype, Device device);

/// The layout of a copy of `tensor`: no gaps, and the same order of dimensions in memory.
Layout layout_like(const Tensor& tensor);

inline Tensor allocate_like(const Tensor& tensor, Dtype dtype, Device device) {
  return tensor.is_contiguous() ? allocate(tensor.shape(), dtype, device)
                                : allocate(layout_like(tensor), dtype, device);
}

inline Tensor allocate_like(const Tensor& tensor) {
  return allocate_like(tensor, tensor.dtype(), tensor.device());
}

/// Another handle on the storage of `tensor`, which autograd knows nothing of.
Tensor alias(const Tensor& tensor, const Layout& layout);

inline Tensor alias(const Tensor& tensor) { return alias(tensor, tensor.impl().layout); }

/// A dense tensor seen in another shape of as many elements, as kernels want it.
Tensor alias(const Tensor& dense, const Shape& shape);

/// A tensor on host memory that someone else owns. `deleter` runs even if this throws.
Tensor borrow(void* data, Layout layout, Dtype dtype, bool read_only,
              std::function<void()> deleter);

/// Whether the stretches of memory that two tensors span have a byte in common.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether two tensors have each element at the same address.
bool same_elements(const Tensor& a, const Tensor& b);

/// Whether nothing but this handle can reach the elements, so that they may be reused.
bool is_exclusive(const Tensor& tensor);

}  // namespace wherry::detail
