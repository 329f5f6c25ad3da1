// Work space for kernels. Each thread keeps what it has used, since fresh pages fault.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wherry::cpu {

/// Uninitialised memory aligned to a cache line, or std::bad_alloc.
void* acquire_scratch(std::int64_t count, std::size_t element_size);
void release_scratch(void* memory) noexcept;

/// `count` uninitialised elements for the length of a scope. Any number may be alive at once, and
/// other threads may use them meanwhile.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::int64_t count)
      : data_(static_cast<T*>(acquire_scratch(count, sizeof(T)))) {}
  ~Scratch() { release_scratch(data_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }
  T& operator[](std::int64_t index) const { return data_[index]; }

 private:
  T* data_;
};

}  // namespace wherry::cpu
