// What a Tensor points to. It is here only so that the accessors inline, and is not part of the
// API.
#pragma once

#include <cstdint>

#include "wherry/device.h"
#include "wherry/dtype.h"
#include "wherry/ref.h"
#include "wherry/shape.h"

namespace wherry::detail {

class Node;
class Storage;

/// Where the elements of a tensor lie in its storage. Everything counts elements.
struct Layout {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
};

/// Where a tensor's gradient goes: to one output of a node of the tape.
struct Edge {
  Ref<Node> node;
  int output = 0;
};

/// Something that a tensor owns, and that may outlive it.
class Attachment : public Counted {
 public:
  virtual void owner_died() noexcept = 0;
};

/// A view made while gradients were off has no root, and so cannot be written differentiably.
enum class Untracked : std::uint8_t { kNo, kViewOfConstant, kViewOfDifferentiable };

struct TensorImpl final : Counted {
  /// The caller fills in the rest where it lies, since moving a fresh layout stalls the processor.
  TensorImpl(Dtype dtype, Device device) : dtype(dtype), device(device) {}

  /// Recomputes `numel` and `is_contiguous` from the layout.
  void measure();

  /// Whether this is a view whose root was written differentiably after `edge` was made.
  bool is_stale() const { return root && root->history != history; }

  Dtype dtype;
  bool is_contiguous = true;
  bool requires_grad = false;
  Untracked untracked = Untracked::kNo;
  Device device;
  std::uint32_t history = 0;  ///< Counts a root's differentiable writes; a view holds a copy.
  std::int64_t numel = 1;
  Ref<Storage> storage;
  Layout layout;

  Edge edge;                 ///< Empty for a leaf.
  Ref<TensorImpl> root;      ///< Set for a view, to a tensor that is not one.
  Ref<Attachment> gradient;  ///< Holds `.grad`.

  /// Python's object for this tensor, if it has one. The object usually owns the tensor.
  void* object = nullptr;
  /// Set while the tensor owns the object instead. It gives the object the last reference.
  void (*hand_back)(void* object) noexcept = nullptr;

 private:
  void destroy() noexcept override;
};

/// Rebuilds the edge of a stale view.
void refresh_view(TensorImpl& view);

[[noreturn]] void fail_undefined();

}  // namespace wherry::detail
