// The nodes of the tape.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "wherry/tensor.h"

namespace wherry::detail {

class Backward;

/// Guards a few pointer swaps, where a mutex would cost more than the work.
class SpinLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

/// What the gradient of one of a node's outputs must look like.
struct OutputType {
  Shape shape;
  Dtype dtype;
  Device device;
};

/// A saved value that is kept in some other way than as a tensor. See packing.h.
class Packed : public Counted {
 public:
  virtual Tensor unpack() = 0;
};

/// A value that forward kept for backward. It holds an alias and never the tensor itself, since an
/// output would then own the node that owns it.
struct Saved {
  Tensor value;
  Ref<Packed> packed;  ///< In place of `value`.
  Edge edge;           ///< With no node, and `is_output`, the edge leads to the saving node.
  bool is_output = false;
  std::uint32_t version = 0;
};

/// A function to call on the gradient of one output.
struct Hook {
  enum class Stage : std::uint8_t {
    kReplace,  ///< Gets the gradient, and may return another.
    kRetain,   ///< Gets the final gradient, to keep it in `.grad`.
    kAfter,    ///< Gets the leaf, once its `.grad` is updated.
  };

  Stage stage;
  int output;
  std::function<Tensor(const Tensor&)> function;
};

/// One recorded op. Its edges lead to nodes that were recorded earlier, so there are no cycles.
class Node : public Attachment {
 public:
  /// Takes the gradients of the outputs from `pass`, and gives it those of the inputs.
  virtual void apply(Backward& pass) = 0;

  /// The saved value. If `connected`, it has its place on the tape again. Throws if it was freed or
  /// overwritten.
  Tensor unpack(int index, bool connected);
  void free_saved();

  HookHandle add_hook(Hook hook);
  /// A copy of the list, so that a hook may add or remove others.
  std::vector<std::shared_ptr<const Hook>> hooks();
  bool has_hooks() const { return hooks_ != nullptr; }

  bool is_accumulator() const { return sequence == 0; }
  void owner_died() noexcept override {}

  const char* name = "";       ///< The public op that recorded this.
  std::uint64_t sequence = 0;  ///< The place on the tape, from 1.
  absl::InlinedVector<Edge, 3> inputs;
  absl::InlinedVector<OutputType, 1> outputs;
  absl::InlinedVector<Saved, 2> saved;
  std::unique_ptr<std::string> call_site;  ///< Set in anomaly mode.

 protected:
  SpinLock lock_;

 private:
  struct HookList;

  void destroy() noexcept final;

  bool is_freed_ = false;
  std::shared_ptr<HookList> hooks_;
  Node* next_dying_ = nullptr;
};

/// Holds a tensor's `.grad`. For a leaf it is also the node at which the tape ends. The tensor owns
/// it and not the reverse, so a graph does not keep its leaves alive.
class Accumulator final : public Node {
 public:
  /// The accumulator of `tensor`, made on first use.
  static Accumulator& of(TensorImpl& tensor);
  /// Null if the tensor has none yet.
  static Accumulator* find(const TensorImpl& tensor) {
    return static_cast<Accumulator*>(tensor.gradient.get());
  }

  /// Makes gradients follow the shape, order in memory, dtype and device that the tensor has now.
  void describe(const TensorImpl& tensor);
  /// Throws if `user` was recorded while the tensor had another shape.
  void check_used_by(const Node& user) const;

  /// The tensor, or an undefined one if it has died.
  Tensor owner();

  Tensor grad();
  /// The same without taking a reference, for a caller that is the tensor's only user.
  const TensorImpl* peek_grad();
  void set_grad(Tensor grad);
  void accumulate(Tensor grad);

  void apply(Backward& pass) override;
  void owner_died() noexcept override;

  /// Keeps the gradient that arrives at `edge`, for a tensor that is not a leaf, or with an empty
  /// edge stops doing so.
  void retain_at(const Edge& edge);
  bool retains() const { return retention_.has_value(); }

 private:
  TensorImpl* owner_ = nullptr;
  Shape strides_;
  std::uint64_t reshaped_at_ = 0;
  Tensor grad_;
  std::mutex accumulating_;
  std::optional<HookHandle> retention_;
};

/// Calls `hook` on a leaf each time that its `.grad` has been updated, and ignores the result.
HookHandle add_hook_after_accumulating(const Tensor& leaf,
                                       std::function<Tensor(const Tensor&)> hook);

}  // namespace wherry::detail
