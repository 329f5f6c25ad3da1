// Memory that comes from a back end: a device's own, and host memory that is pinned for it.
#pragma once

#include <functional>

#include "tensor/storage.h"
#include "wherry/backend/table.h"
#include "wherry/tensor.h"

namespace wherry::detail {

Ref<Storage> allocate_on_device(std::int64_t bytes, Device device);

/// As `allocate`, on the CPU, in memory that a GPU can copy while the host goes on.
Tensor allocate_pinned(const Layout& layout, Dtype dtype);

/// As `borrow`, on any device. `deleter` runs once the current stream is through with the memory.
Tensor borrow_on(Device device, void* data, Layout layout, Dtype dtype, bool read_only,
                 std::function<void()> deleter);
/// Runs those deleters whose time has come.
void return_borrowed_memory();

/// The storage that owns the buffer of an alias, or else the storage itself.
const Storage& original_of(const Storage& storage);

/// What the back end gave for the tensor's storage. It has no owner if the memory is borrowed.
WherryBlock block_of(const Tensor& tensor);

/// The first element of a tensor that is not on the CPU.
WherryPlace place_of(const Tensor& tensor);

}  // namespace wherry::detail
