#include "tensor/storage.h"

#include <cstdlib>
#include <new>
#include <utility>

#include "tensor/check.h"
#include "tensor/device_memory.h"
#include "tensor/host_allocator.h"
#include "tensor/memory_use.h"

namespace wherry::detail {
namespace {

void* checked(void* memory, std::int64_t bytes) {
  check<OutOfMemoryError>(memory != nullptr, "cannot allocate ", bytes, " bytes on ", kCPU);
  return memory;
}

class Alias final : public Storage {
 public:
  explicit Alias(Ref<Storage> original)
      : Storage(original->buffer(), original->bytes(),
                original->is_read_only() ? Access::kReadOnly : Access::kShared),
        original_(std::move(original)) {}

  const Ref<Storage>& original() const { return original_; }

 private:
  Ref<Storage> original_;
};

}  // namespace

void Counted::destroy() noexcept { delete this; }

/// The object and its elements in one block, from malloc's per-thread cache.
class Storage::Small final : public Storage {
 public:
  /// With the object and the padding, this is within the largest size that glibc caches.
  static constexpr std::int64_t kLimit = 896;

  static Storage* make(std::int64_t bytes) {
    return new (checked(std::malloc(sizeof(Small) + kAlignment + bytes), bytes)) Small(bytes);
  }

 private:
  // NOLINTNEXTLINE(bugprone-pointer-arithmetic-on-polymorphic-object): the class is final.
  explicit Small(std::int64_t bytes) : Storage(elements_after(this + 1), bytes, Access::kOwned) {}

  static void* elements_after(void* end) {
    return static_cast<char*>(end) + (-reinterpret_cast<std::uintptr_t>(end) % kAlignment);
  }

  void destroy() noexcept override {
    note_memory(kCPU, -bytes());
    this->~Small();
    std::free(this);
  }
};

class Storage::Cached final : public Storage {
 public:
  explicit Cached(std::int64_t bytes)
      : Storage(checked(allocate_host(bytes), bytes), bytes, Access::kOwned) {}
  ~Cached() override {
    release_host(buffer());
    note_memory(kCPU, -bytes());
  }
};

/// A buffer that a function gives back.
class Storage::Released final : public Storage {
 public:
  Released(void* buffer, std::int64_t bytes, Access access, std::function<void()> release)
      : Storage(buffer, bytes, access), release_(std::move(release)) {}
  ~Released() override {
    if (release_) release_();
  }

 private:
  std::function<void()> release_;
};

Ref<Storage> Storage::allocate(std::int64_t bytes, Device device) {
  if (!device.is_cpu()) return allocate_on_device(bytes, device);
  Storage* const storage = bytes <= Small::kLimit ? Small::make(bytes) : new Cached(bytes);
  note_memory(kCPU, bytes);
  return Ref<Storage>::adopt(storage);
}

Ref<Storage> Storage::borrow(void* data, std::int64_t bytes, bool read_only,
                             std::function<void()> deleter) {
  const Access access = read_only ? Access::kReadOnly : Access::kShared;
  return Ref<Storage>::adopt(new Released(data, bytes, access, std::move(deleter)));
}

Ref<Storage> Storage::alias(const Ref<Storage>& storage) {
  // Aliases never chain, or `x.data = x.data` in a loop would grow without end.
  const auto* const alias = dynamic_cast<const Alias*>(storage.get());
  return Ref<Storage>::adopt(new Alias(alias != nullptr ? alias->original() : storage));
}

const Storage& original_of(const Storage& storage) {
  const auto* const alias = dynamic_cast<const Alias*>(&storage);
  return alias != nullptr ? *alias->original() : storage;
}

}  // namespace wherry::detail
