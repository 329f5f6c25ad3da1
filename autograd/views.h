// Views, and writes that go through them.
//
// There is one differentiable write: a window of a root tensor takes new values. The root gets a
// new edge and counts one more step of history, from which each of its views sees that its own edge
// is stale and rebuilds it on next use.
//
// An op that writes in place does this, where `recording` is `records({destination, sources...})`:
//
//   check_writable(destination, recording);
//   launch(..., {unaliased(source, destination)}, {destination});
//   mark_written(destination);
//   if (recording) {
//     const Tensor result = alias(destination);
//     record({result}, {destination, source}, ...);
//     adopt_history(destination, result);
//   }
#pragma once

#include "autograd/tape.h"
#include "tensor/allocation.h"

namespace wherry::detail {

/// Makes `view`, a new alias of `source`, a view of it. The caller records its derivative.
Tensor as_view_of(const Tensor& source, Tensor view);

inline Tensor view_of(const Tensor& source, const Layout& layout) {
  return as_view_of(source, alias(source, layout));
}

/// A view of a part of `source`, with its derivative. `narrow(Layout&)` cuts out that part.
template <class Narrow>
Tensor part_of(const Tensor& source, Narrow narrow) {
  Tensor part = view_of(source, source.impl().layout);
  narrow(part.impl().layout);
  part.impl().measure();
  if (records({source})) {
    Window window{.layout = contiguous_layout(source.shape())};
    window.base_strides = window.layout.strides;
    narrow(window.layout);
    record({part}, {source}, {},
           [window = std::move(window)](Backward& pass) { pass.give(0, window, pass.grad()); });
  }
  return part;
}

/// The window of a tensor that has the window's base strides and no offset, with its derivative.
Tensor window_of(const Tensor& base, const Window& window);

/// `tensor` if it is exclusive and has these strides, else a copy that is and has.
Tensor owned_with_strides(Tensor tensor, const Shape& strides);

/// Throws if `destination` cannot be written, or not while `recording`.
void check_writable(const Tensor& destination, bool recording);

/// `source`, or a copy of it if writing `destination` element by element could change it early.
Tensor unaliased(const Tensor& source, const Tensor& destination);

/// Notes a write, so that a derivative that saved the old values refuses to run.
void mark_written(const Tensor& destination);

/// Says that `destination` now holds the values of `result`, a recorded tensor of the same type.
void adopt_history(const Tensor& destination, const Tensor& result);

}  // namespace wherry::detail
