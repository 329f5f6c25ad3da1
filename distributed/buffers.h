// The memory that an operation reads and writes, taken from tensors of any layout.
#pragma once

#include <optional>
#include <vector>

#include "distributed/messages.h"
#include "wherry/cuda.h"

namespace wherry::detail {

/// Keeps an operation's tensors alive. Those that a library cannot take as they are get dense
/// copies. All have one dtype and device, and outputs are added before inputs.
class Buffers {
 public:
  Buffers() = default;
  /// With `on_host`, the tensors of another device are copied to the host and back.
  Buffers(const Tensor& like, bool on_host);

  Dtype dtype() const { return dtype_; }
  /// Where the user's tensors are.
  Device device() const { return device_; }
  bool is_on_host() const { return on_host_; }

  Bytes write(const Tensor& tensor) { return add_output(tensor, /*is_read=*/false); }
  Bytes update(const Tensor& tensor) { return add_output(tensor, /*is_read=*/true); }
  /// An input that overlaps an output is copied first, unless it starts at `harmless`.
  Bytes read(const Tensor& tensor, const std::byte* harmless = nullptr);
  /// Work space on the host.
  Bytes scratch(std::size_t bytes);

  /// Keeps a GPU's memory from being reused before a stream is through with it.
  void lend_to(const cuda::Stream& stream) const;
  /// Fills the outputs that had copies made. It lets go of all tensors.
  void deliver();

 private:
  struct Output {
    Tensor destination;
    Tensor dense;
  };

  bool goes_by_host() const { return on_host_ && !device_.is_cpu(); }
  Tensor accept(const Tensor& tensor) const;
  Bytes add_output(const Tensor& tensor, bool is_read);

  Dtype dtype_ = kUInt8;
  Device device_ = kCPU;
  bool on_host_ = true;
  /// The caller's stream, if a GPU's tensors go by way of the host.
  std::optional<cuda::Stream> stream_;
  std::vector<Output> outputs_;
  std::vector<Tensor> inputs_;
};

}  // namespace wherry::detail
