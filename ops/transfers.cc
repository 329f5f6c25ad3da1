#include "ops/transfers.h"

#include "ops/op.h"
#include "profiler/kernels.h"
#include "tensor/device_memory.h"
#include "tensor/devices.h"
#include "wherry/transfers.h"

namespace wherry {

using namespace detail;

namespace {

bool has_gaps(const Tensor& tensor) {
  return !tensor.is_contiguous() &&
         !same_strides(tensor.shape(), tensor.strides(), layout_like(tensor).strides);
}

/// Whether two tensors are the same run of bytes once one is copied to the other.
bool have_same_bytes(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         same_strides(a.shape(), a.strides(), b.strides()) && !has_gaps(a);
}

/// A copy of `source` on its own device, with the shape, dtype and order in memory of `model`.
Tensor packed_like(const Tensor& model, const Tensor& source) {
  Tensor packed = allocate_like(model, model.dtype(), source.device());
  launch(primitives::kCopy, {source}, {packed});
  return packed;
}

void move_bytes(const Tensor& destination, const Tensor& source, bool non_blocking) {
  // Other threads run during a wait, and may swap a tensor's contents.
  const Tensor to = alias(destination);
  const Tensor from = alias(source);
  const int64_t bytes = from.numel() * from.element_size();
  const int goes_on = non_blocking ? 1 : 0;
  const WherryBackend& backend = backend_of(to.device().is_cpu() ? from.device() : to.device());
  const WherryMemory& memory = backend.memory;
  if (from.device().is_cpu()) {
    profiler::time_on(to.device(), "upload", [&] {
      wait_on(backend,
              [&] { return memory.upload(place_of(to), from.data_ptr(), bytes, goes_on); });
    });
  } else if (to.device().is_cpu()) {
    profiler::time_on(from.device(), "download", [&] {
      wait_on(backend,
              [&] { return memory.download(to.data_ptr(), place_of(from), bytes, goes_on); });
    });
    return_borrowed_memory();
  } else if (to.device().type() == from.device().type() && memory.copy_across != nullptr) {
    profiler::time_on(to.device(), "copy_across", [&] {
      check_status(backend, memory.copy_across(place_of(to), place_of(from), bytes));
    });
  } else {
    const Tensor on_host = allocate_like(from, from.dtype(), kCPU);
    move_bytes(on_host, from, /*non_blocking=*/false);
    move_bytes(to, on_host, /*non_blocking=*/false);
  }
}

Tensor recorded_as_copy(const Tensor& result, const Tensor& input) {
  record({result}, {input}, {}, [](Backward& pass) { pass.give(0, pass.take_grad()); });
  return result;
}

}  // namespace

// Converting, broadcasting and reordering are left to a device other than the host where they can.
void detail::transfer(const Tensor& destination, const Tensor& source, bool non_blocking) {
  if (destination.numel() == 0) return;
  if (have_same_bytes(destination, source)) return move_bytes(destination, source, non_blocking);
  const bool lands_on_host = destination.device().is_cpu();
  const Tensor sent = lands_on_host      ? packed_like(destination, source)
                      : has_gaps(source) ? packed_like(source, source)
                                         : source;
  if (have_same_bytes(destination, sent)) return move_bytes(destination, sent, non_blocking);
  const Tensor arrived = allocate_like(sent, sent.dtype(), destination.device());
  move_bytes(arrived, sent, non_blocking && !lands_on_host);
  launch(primitives::kCopy, {arrived}, {destination});
}

Tensor to(const Tensor& input, Device device) {
  WHERRY_NAMED_OP("to.device", to, input, device);
  return to(input, device, /*non_blocking=*/false);
}

Tensor to(const Tensor& input, Device device, bool non_blocking) {
  WHERRY_NAMED_OP("to.non_blocking", to, input, device, non_blocking);
  device = resolve(device);
  if (input.device() == device) return input;
  const Tensor result =
      non_blocking && device.is_cpu() && input.device().type() == DeviceType::kCuda
          ? allocate_pinned(layout_like(input), input.dtype())
          : allocate_like(input, input.dtype(), device);
  transfer(result, input, non_blocking);
  return recorded_as_copy(result, input);
}

Tensor pin_memory(const Tensor& input) {
  const OpScope scope("pin_memory");
  check(input.device().is_cpu(), "only a CPU tensor can be pinned, but this one is on ",
        input.device());
  if (input.is_pinned()) return input;
  const Tensor result = allocate_pinned(layout_like(input), input.dtype());
  launch(primitives::kCopy, {input}, {result});
  return recorded_as_copy(result, input);
}

Tensor Tensor::to(Device device) const { return wherry::to(*this, device); }
Tensor Tensor::to(Device device, bool non_blocking) const {
  return wherry::to(*this, device, non_blocking);
}
Tensor Tensor::pin_memory() const { return wherry::pin_memory(*this); }

}  // namespace wherry
