// The memory behind tensors.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "wherry/device.h"
#include "wherry/ref.h"

namespace wherry::detail {

/// A buffer, and the count of writes to it. A root, its views and its `detach()` share one.
class Storage : public Counted {
 public:
  static Ref<Storage> allocate(std::int64_t bytes, Device device);

  /// Host memory that someone else owns. `deleter`, if any, runs when the storage dies.
  static Ref<Storage> borrow(void* data, std::int64_t bytes, bool read_only,
                             std::function<void()> deleter);

  /// The same buffer, with a count of writes of its own.
  static Ref<Storage> alias(const Ref<Storage>& storage);

  /// An address on the CPU, and a back end's handle elsewhere.
  void* buffer() const { return buffer_; }
  std::int64_t bytes() const { return bytes_; }
  bool is_read_only() const { return access_ == Access::kReadOnly; }
  /// Whether the buffer can be reached through this object alone.
  bool is_private() const { return access_ == Access::kOwned; }

  std::uint32_t version() const { return version_.load(std::memory_order_relaxed); }
  const char* last_writer() const { return last_writer_.load(std::memory_order_relaxed); }
  void mark_written(const char* writer) {
    version_.store(version() + 1, std::memory_order_relaxed);
    last_writer_.store(writer, std::memory_order_relaxed);
  }

 protected:
  enum class Access : std::uint8_t { kOwned, kShared, kReadOnly };

  Storage(void* buffer, std::int64_t bytes, Access access)
      : access_(access), buffer_(buffer), bytes_(bytes) {}

 private:
  class Small;
  class Cached;
  class Released;

  Access access_;
  std::atomic<std::uint32_t> version_ = 0;
  void* buffer_;
  std::int64_t bytes_;
  std::atomic<const char*> last_writer_ = nullptr;
};

}  // namespace wherry::detail
