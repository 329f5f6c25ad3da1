// Letting code that was written for PyTorch take device addresses from `Tensor::data_ptr`.
#pragma once

#include <utility>

namespace wherry::detail {

/// While one lives, this thread's `data_ptr` serves CUDA tensors, where it would throw.
class DeviceAddresses {
 public:
  DeviceAddresses() = default;
  DeviceAddresses(const DeviceAddresses&) = delete;
  DeviceAddresses& operator=(const DeviceAddresses&) = delete;
  ~DeviceAddresses() { are_given_ = before_; }

  static bool are_given() { return are_given_; }

 private:
  static inline thread_local bool are_given_ = false;
  bool before_ = std::exchange(are_given_, true);
};

}  // namespace wherry::detail
