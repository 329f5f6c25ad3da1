// Preparing lists of tensors for the primitives of tensor/primitives/updates.h. Grad mode must be
// off throughout.
#pragma once

#include <cstddef>
#include <forward_list>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "autograd/launch.h"
#include "autograd/views.h"

namespace wherry::detail {

using Arguments = absl::InlinedVector<Argument, 32>;
using TensorRefs = absl::InlinedVector<TensorRef, 16>;

/// Gives a kernel flat tensors, by way of copies for those that are not. It borrows the tensors.
class Staging {
 public:
  /// `tensor`, or a copy of it with no gaps.
  const Tensor& read(const Tensor& tensor);
  /// `tensor`, or a copy of it in the strides of `model`, which is flat and has the same shape.
  const Tensor& read(const Tensor& tensor, const Tensor& model);

  /// The same for a tensor that the kernel will write.
  const Tensor& update(const Tensor& tensor) { return updated(tensor, read(tensor)); }
  const Tensor& update(const Tensor& tensor, const Tensor& model) {
    return updated(tensor, read(tensor, model));
  }

  /// After the launch, brings the results home and notes the writes.
  void finish() const;

 private:
  struct Write {
    const Tensor* tensor;
    const Tensor* staged;
  };

  const Tensor& copy(const Tensor& tensor, const Layout& layout);
  const Tensor& updated(const Tensor& tensor, const Tensor& staged) {
    writes_.push_back({&tensor, &staged});
    return staged;
  }

  std::forward_list<Tensor> copies_;
  absl::InlinedVector<Write, 32> writes_;
};

/// Calls `body(first, count)` for runs of the tensors that one launch may write: some on one
/// device, or single ones if any two share memory.
void for_each_launch(std::span<const TensorRef> tensors,
                     absl::FunctionRef<void(std::size_t first, std::size_t count)> body);

/// The gradients that the parameters have, after a check that they are floating and can be written.
std::vector<Tensor> writable_grads(const std::vector<Tensor>& parameters);

/// Launches a primitive that changes each of the tensors, with one attribute and perhaps a `norm`.
void update_each(const Primitive& primitive, const std::vector<Tensor>& tensors, const Tensor& norm,
                 double real);

/// The 2-norm of all the elements of at least one floating tensor, as float64 on the first device.
Tensor joint_norm(std::span<const TensorRef> tensors);

}  // namespace wherry::detail
