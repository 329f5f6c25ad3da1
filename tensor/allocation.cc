#include "tensor/allocation.h"

#include <cstdint>
#include <utility>

#include "tensor/check.h"
#include "tensor/devices.h"
#include "tensor/primitive.h"
#include "tensor/unused_strides.h"

namespace wherry::detail {
namespace {

Tensor make(Ref<Storage> storage, const Layout& layout, Dtype dtype, Device device) {
  auto impl = Ref<TensorImpl>::adopt(new TensorImpl(dtype, device));
  impl->storage = std::move(storage);
  impl->layout = layout;
  impl->measure();
  return Tensor(std::move(impl));
}

/// With no storage yet.
Ref<TensorImpl> make_contiguous(const Shape& shape, Dtype dtype, Device device) {
  auto impl = Ref<TensorImpl>::adopt(new TensorImpl(dtype, device));
  impl->numel = lay_out_contiguously(impl->layout, shape);
  return impl;
}

/// Comparable between tensors on one buffer, or on a device whose buffers are addresses.
std::uintptr_t first_byte(const TensorImpl& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.storage->buffer()) +
         tensor.layout.offset * element_size(tensor.dtype);
}

bool addresses_compare(const TensorImpl& a, const TensorImpl& b) {
  return a.device == b.device && (a.device.is_cpu() || a.storage->buffer() == b.storage->buffer() ||
                                  backend_of(a.device).memory.buffers_are_addresses != 0);
}

}  // namespace

Tensor allocate(const Layout& layout, Dtype dtype, Device device) {
  device = resolve(device);
  return make(Storage::allocate(extent(layout) * element_size(dtype), device), layout, dtype,
              device);
}

Tensor allocate(const Shape& shape, Dtype dtype, Device device) {
  Ref<TensorImpl> impl = make_contiguous(shape, dtype, resolve(device));
  impl->storage = Storage::allocate(impl->numel * element_size(dtype), impl->device);
  return Tensor(std::move(impl));
}

Layout layout_like(const Tensor& tensor) {
  return tensor.is_contiguous() ? contiguous_layout(tensor.shape())
                                : dense_layout(tensor.shape(), tensor.strides());
}

Tensor alias(const Tensor& tensor, const Layout& layout) {
  const TensorImpl& source = tensor.impl();
  return make(source.storage, layout, source.dtype, source.device);
}

Tensor alias(const Tensor& dense, const Shape& shape) {
  Ref<TensorImpl> impl = make_contiguous(shape, dense.dtype(), dense.device());
  impl->storage = dense.impl().storage;
  impl->layout.offset = dense.storage_offset();
  return Tensor(std::move(impl));
}

Tensor borrow(void* data, Layout layout, Dtype dtype, bool read_only,
              std::function<void()> deleter) {
  try {
    const int64_t numel = checked_numel(layout.shape);
    check<ValueError>(layout.strides.size() == layout.shape.size(), "the shape ", layout.shape,
                      " and the strides ", layout.strides, " differ in length");
    for (int64_t dim = 0; dim < layout.shape.size(); ++dim) {
      if (layout.shape[dim] <= 1 && layout.strides[dim] < 0) layout.strides[dim] = 1;
      check<ValueError>(layout.strides[dim] >= 0, "a tensor cannot have the negative strides ",
                        layout.strides, ". Copy the array first.");
    }
    check<ValueError>(numel == 0 || data != nullptr, "the elements are at a null address");
    check<ValueError>(
        numel == 0 || reinterpret_cast<std::uintptr_t>(data) % element_size(to_real(dtype)) == 0,
        "the elements are not aligned for ", dtype, ". Copy the array first.");
  } catch (...) {
    if (deleter) deleter();
    throw;
  }
  tame_unused_strides(layout);
  // Kernels add offsets to an empty operand's address, which is undefined for a null one.
  alignas(16) static char nowhere = 0;
  if (data == nullptr) data = &nowhere;
  const int64_t bytes = extent(layout) * element_size(dtype);
  return make(Storage::borrow(data, bytes, read_only, std::move(deleter)), layout, dtype, kCPU);
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const TensorImpl& x = a.impl();
  const TensorImpl& y = b.impl();
  if (x.storage != y.storage && x.storage->is_private() && y.storage->is_private()) return false;
  return addresses_compare(x, y) &&
         first_byte(x) < first_byte(y) + extent(y.layout) * element_size(y.dtype) &&
         first_byte(y) < first_byte(x) + extent(x.layout) * element_size(x.dtype);
}

bool same_elements(const Tensor& a, const Tensor& b) {
  return addresses_compare(a.impl(), b.impl()) && first_byte(a.impl()) == first_byte(b.impl()) &&
         a.dtype() == b.dtype() && a.shape() == b.shape() &&
         same_strides(a.shape(), a.strides(), b.strides());
}

bool is_exclusive(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  return impl.is_unique() && impl.object == nullptr && impl.storage->is_unique() &&
         impl.storage->is_private() &&
         impl.numel * element_size(impl.dtype) == impl.storage->bytes() &&
         (impl.is_contiguous || !may_overlap_itself(impl.layout));
}

}  // namespace wherry::detail
