// The back-end interface as a kernel in C++ sees it: a Call, from which it fails by throwing.
#pragma once

#include <cstddef>

#include "tensor/element_types.h"
#include "wherry/backend/kernel.h"

namespace wherry::backend {

/// An input or output of a launch.
class Operand {
 public:
  explicit Operand(const WherryTensor& tensor) : tensor_(&tensor) {}

  /// False for an optional operand that was left out.
  bool present() const { return tensor_->rank >= 0; }

  /// Whether the elements are in host memory.
  bool on_host() const { return tensor_->on_host != 0; }

  WherryDtype dtype() const { return static_cast<WherryDtype>(tensor_->dtype); }
  int rank() const { return tensor_->rank; }
  int64_t size(int axis) const { return tensor_->shape[axis]; }
  int64_t stride(int axis) const { return tensor_->strides[axis]; }  ///< In elements.

  /// The first element, or null if the operand is absent.
  template <class T = std::byte>
  T* data() const {
    if (!present()) return nullptr;
    return reinterpret_cast<T*>(static_cast<std::byte*>(tensor_->buffer) + tensor_->byte_offset);
  }

  int64_t count() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank(); ++axis) count *= size(axis);
    return count;
  }

  /// Whether the elements lie in row-major order with no gaps.
  bool is_dense() const { return dense_count() >= 0; }

  /// The count of a dense operand, and -1 for any other.
  int64_t dense_count() const {
    int64_t count = 1;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      if (stride(axis) != count && size(axis) != 1) return -1;
      count *= size(axis);
    }
    return count;
  }

 private:
  const WherryTensor* tensor_;
};

/// One launch, as tensor/primitives.h lays it down for each kernel.
template <class Operand>
class Call {
 public:
  explicit Call(const WherryCall& call) : call_(&call) {}

  int input_count() const { return call_->input_count; }
  int output_count() const { return call_->output_count; }
  Operand input(int index) const { return Operand(call_->inputs[index]); }
  Operand output(int index = 0) const { return Operand(call_->outputs[index]); }
  int64_t integer(int attribute) const { return call_->attributes[attribute].integer; }
  double real(int attribute) const { return call_->attributes[attribute].real; }
  int device_index() const { return call_->device_index; }
  /// The name of the public op that launches the kernel, or null.
  const char* op() const { return call_->op; }

 private:
  const WherryCall* call_;
};

/// Ends the launch with `status` and a message formatted as by printf.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(WherryStatus status,
                                                             const char* format, ...);

/// The status for the exception being handled, whose text goes to `message`.
[[gnu::cold]] WherryStatus report_exception(char* message) noexcept;

}  // namespace wherry::backend
