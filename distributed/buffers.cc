#include "distributed/buffers.h"

#include <algorithm>

#include "tensor/check.h"
#include "tensor/storage.h"
#include "wherry/creation.h"

namespace wherry::detail {
namespace {

Bytes memory_of(const Tensor& dense) {
  if (dense.numel() == 0) return {};
  void* const data = dense.device() == kCPU ? dense.data_ptr() : cuda::data_ptr(dense);
  return {static_cast<std::byte*>(data),
          static_cast<std::size_t>(dense.numel() * dense.element_size())};
}

bool overlap(Bytes a, Bytes b) {
  return a.data() < b.data() + b.size() && b.data() < a.data() + a.size();
}

bool is_expanded(const Tensor& tensor) {
  for (int dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.stride(dim) == 0 && tensor.size(dim) > 1) return tensor.numel() > 0;
  }
  return false;
}

}  // namespace

Buffers::Buffers(const Tensor& like, bool on_host)
    : dtype_(like.dtype()), device_(like.device()), on_host_(on_host) {
  if (on_host && device_.type() == DeviceType::kCuda) stream_ = cuda::current_stream(device_);
}

Tensor Buffers::accept(const Tensor& tensor) const {
  check<ValueError>(tensor.dtype() == dtype_, "the tensors must have one dtype, but there are ",
                    dtype_, " and ", tensor.dtype());
  check<ValueError>(tensor.device() == device_, "the tensors must be on one device, but there are ",
                    device_, " and ", tensor.device());
  return tensor.data();
}

Bytes Buffers::add_output(const Tensor& tensor, bool is_read) {
  const Tensor destination = accept(tensor);
  check(!tensor.impl().storage->is_read_only(), "the output is read-only. Clone it first.");
  check(!is_expanded(tensor), "several elements of the output share their memory. Clone it first.");
  Tensor dense = destination;
  if (goes_by_host() || !dense.is_contiguous()) {
    dense = empty(tensor.shape(), {.dtype = dtype_, .device = on_host_ ? kCPU : device_});
    if (is_read) dense.copy_(destination);
  }
  outputs_.push_back({destination, dense});
  return memory_of(dense);
}

Bytes Buffers::read(const Tensor& tensor, const std::byte* harmless) {
  Tensor dense = accept(tensor).contiguous();
  if (goes_by_host()) dense = dense.to(kCPU);
  const Bytes memory = memory_of(dense);
  const auto overwrites = [&](const Output& output) {
    return overlap(memory_of(output.dense), memory);
  };
  if (memory.data() != harmless && std::any_of(outputs_.begin(), outputs_.end(), overwrites)) {
    dense = dense.clone();
  }
  return memory_of(inputs_.emplace_back(dense));
}

Bytes Buffers::scratch(std::size_t bytes) {
  const auto count = static_cast<std::int64_t>(bytes);
  return memory_of(inputs_.emplace_back(empty({count}, {.dtype = kUInt8, .device = kCPU})));
}

void Buffers::lend_to(const cuda::Stream& stream) const {
  for (const Tensor& input : inputs_) cuda::record_stream(input, stream);
  for (const auto& [destination, dense] : outputs_) {
    cuda::record_stream(destination, stream);
    cuda::record_stream(dense, stream);
  }
}

void Buffers::deliver() {
  inputs_.clear();
  const std::vector<Output> outputs = std::exchange(outputs_, {});
  std::optional<cuda::StreamGuard> guard;
  if (stream_) guard.emplace(*stream_);
  for (const auto& [destination, dense] : outputs) {
    if (!dense.is_same(destination)) destination.copy_(dense);
  }
  // Whoever waits may be on another stream.
  if (stream_ && !outputs.empty()) stream_->synchronize();
}

}  // namespace wherry::detail
