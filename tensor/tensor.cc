// The parts of Tensor that need neither ops nor autograd.
#include "wherry/tensor.h"

#include <utility>

#include "tensor/check.h"
#include "tensor/device_addresses.h"
#include "tensor/device_memory.h"
#include "tensor/devices.h"
#include "tensor/elements.h"
#include "tensor/layout.h"
#include "tensor/primitive.h"
#include "tensor/storage.h"
#include "tensor/thread_state.h"
#include "tensor/watcher.h"
#include "wherry/cuda.h"

namespace wherry {
namespace detail {

void TensorImpl::destroy() noexcept {
  if (hand_back != nullptr) {
    revive();
    return std::exchange(hand_back, nullptr)(object);
  }
  if (gradient) gradient->owner_died();
  delete this;
}

void TensorImpl::measure() {
  int64_t count = 1;
  bool is_row_major = true;
  for (int64_t dim = layout.shape.size() - 1; dim >= 0; --dim) {
    is_row_major &= layout.shape[dim] == 1 || layout.strides[dim] == count;
    count *= layout.shape[dim];
  }
  numel = count;
  is_contiguous = is_row_major || count == 0;
}

void check_element_type(const Tensor& tensor, Dtype expected) {
  check<TypeError>(tensor.dtype() == expected, "data_ptr: the tensor holds ", tensor.dtype(),
                   ", not ", expected);
}

}  // namespace detail

using detail::check;

std::int64_t Tensor::size(std::int64_t dim) const {
  return shape()[detail::existing_dim(dim, this->dim())];
}

std::int64_t Tensor::stride(std::int64_t dim) const {
  return strides()[detail::existing_dim(dim, this->dim())];
}

Scalar Tensor::item() const {
  check(numel() == 1, "item: the tensor has ", numel(), " elements (shape ", shape(), "), not one");
  detail::note_host_read(*this);
  if (device().is_cpu()) return detail::load(data_ptr(), dtype());
  // Other threads run during the wait, and may swap this tensor's contents.
  const detail::Ref<detail::Storage> held = impl_->storage;
  const Dtype type = dtype();
  const WherryPlace place = detail::place_of(*this);
  const WherryBackend& backend = detail::backend_of(device());
  double element[2] = {};
  detail::wait_on(backend, [&] {
    return backend.memory.download(element, place, wherry::element_size(type), 0);
  });
  detail::return_borrowed_memory();
  return detail::load(element, type);
}

bool Tensor::is_pinned() const {
  const WherryBackend* const backend = detail::registered_backend(DeviceType::kCuda);
  return device().is_cpu() && backend != nullptr && backend->memory.is_pinned != nullptr &&
         backend->memory.is_pinned(impl_->storage->buffer()) != 0;
}

void* Tensor::data_ptr() const {
  if (is_cuda() && detail::DeviceAddresses::are_given()) {
    const WherryPlace place = detail::place_of(*this);
    return static_cast<char*>(place.buffer) + place.byte_offset;
  }
  check(device().is_cpu(), "data_ptr: the tensor is on ", device(), ". Move it to the CPU first.");
  // Ops also take addresses to fill tables and to copy between devices.
  if (detail::watcher != nullptr && detail::thread_state.op == nullptr)
    detail::note_host_read(*this);
  return static_cast<char*>(impl_->storage->buffer()) + storage_offset() * element_size();
}

void* Tensor::typed_data(Dtype expected) const {
  detail::check_element_type(*this, expected);
  detail::note_host_read(*this);
  return data_ptr();
}

}  // namespace wherry
