// Keeping saved values in another form, such as the means to compute them again.
#pragma once

#include <utility>

#include "autograd/node.h"
#include "tensor/thread_state.h"

namespace wherry::detail {

/// While it is the newest one alive on its thread, it is offered each value that an op saves.
class Packer {
 public:
  Packer() : before_(std::exchange(thread_state.packer, this)) {}
  Packer(const Packer&) = delete;
  Packer& operator=(const Packer&) = delete;
  // Python's generators let scopes end in any order.
  virtual ~Packer() {
    Packer** link = &thread_state.packer;
    while (*link != nullptr && *link != this) link = &(*link)->before_;
    if (*link == this) *link = before_;
  }

  /// Null leaves the value to be saved as usual.
  virtual Ref<Packed> pack(const Tensor& value) = 0;

 private:
  Packer* before_;
};

}  // namespace wherry::detail
