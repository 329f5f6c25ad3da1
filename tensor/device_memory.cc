#include "tensor/device_memory.h"

#include <list>
#include <mutex>
#include <utility>

#include "tensor/allocation.h"
#include "tensor/devices.h"
#include "tensor/memory_use.h"
#include "tensor/primitive.h"

namespace wherry::detail {
namespace {

class DeviceStorage final : public Storage {
 public:
  DeviceStorage(const WherryBackend& backend, Device device, WherryBlock block, int64_t bytes)
      : Storage(block.buffer, bytes, Access::kOwned),
        backend_(backend),
        device_(device),
        owner_(block.owner) {
    note_memory(device, bytes);
  }
  ~DeviceStorage() override {
    backend_.memory.release(device_.index(), block());
    note_memory(device_, -bytes());
  }

  WherryBlock block() const { return {buffer(), owner_}; }

 private:
  const WherryBackend& backend_;
  Device device_;
  void* owner_;
};

/// Memory of another library that no tensor uses any more, but queued work still may.
struct Loan {
  const WherryStreams* streams;
  int device;
  WherryEvent last_use;
  std::function<void()> deleter;
};

struct Loans {
  std::mutex mutex;
  std::list<Loan> ending;
};

Loans& loans() {
  static auto* const instance = new Loans;
  return *instance;
}

/// If the device cannot be asked, as at exit or after a fork, the memory is never given back.
void end_loan(Device device, const std::function<void()>& deleter) {
  const WherryStreams& streams = backend_of(device).streams;
  if (streams.new_event == nullptr) return deleter();
  Loan loan = {&streams, device.index(), nullptr, deleter};
  WherryStream stream = nullptr;
  if (streams.current_stream(loan.device, &stream) != kWherryOk ||
      streams.new_event(loan.device, 0, &loan.last_use) != kWherryOk ||
      streams.record_event(loan.device, loan.last_use, stream) != kWherryOk) {
    return;
  }
  {
    const std::scoped_lock lock(loans().mutex);
    loans().ending.push_back(std::move(loan));
  }
  return_borrowed_memory();
}

}  // namespace

Ref<Storage> allocate_on_device(int64_t bytes, Device device) {
  const WherryBackend& backend = backend_of(device);
  WherryBlock block = {};
  check_status(backend, backend.memory.allocate(device.index(), bytes, &block));
  return Ref<Storage>::adopt(new DeviceStorage(backend, device, block, bytes));
}

Tensor allocate_pinned(const Layout& layout, Dtype dtype) {
  const WherryBackend& backend = backend_of(kCUDA);
  if (backend.memory.allocate_pinned == nullptr) return allocate(layout, dtype, kCPU);
  void* memory = nullptr;
  check_status(backend,
               backend.memory.allocate_pinned(extent(layout) * element_size(dtype), &memory));
  return borrow(memory, layout, dtype, /*read_only=*/false,
                [memory, &backend] { backend.memory.release_pinned(memory); });
}

Tensor borrow_on(Device device, void* data, Layout layout, Dtype dtype, bool read_only,
                 std::function<void()> deleter) {
  if (device.is_cpu()) return borrow(data, std::move(layout), dtype, read_only, std::move(deleter));
  Tensor tensor = borrow(data, std::move(layout), dtype, read_only,
                         [device, deleter = std::move(deleter)] { end_loan(device, deleter); });
  tensor.impl().device = device;
  return tensor;
}

void return_borrowed_memory() {
  std::list<Loan> ended;
  {
    const std::scoped_lock lock(loans().mutex);
    std::list<Loan>& ending = loans().ending;
    for (auto next = ending.begin(); next != ending.end();) {
      const auto loan = next++;
      std::int32_t is_done = 0;
      loan->streams->query_event(loan->device, loan->last_use, &is_done);
      if (is_done != 0) ended.splice(ended.end(), ending, loan);
    }
  }
  for (const Loan& loan : ended) {
    loan.streams->delete_event(loan.device, loan.last_use);
    loan.deleter();
  }
}

WherryBlock block_of(const Tensor& tensor) {
  const Storage& storage = original_of(*tensor.impl().storage);
  const auto* const owned = dynamic_cast<const DeviceStorage*>(&storage);
  return owned != nullptr ? owned->block() : WherryBlock{storage.buffer(), nullptr};
}

WherryPlace place_of(const Tensor& tensor) {
  return {tensor.device().index(), tensor.impl().storage->buffer(),
          tensor.storage_offset() * tensor.element_size()};
}

}  // namespace wherry::detail
