// What the library tells a profile. All of it is for callers that have found `is_profiling()`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tensor/profiling.h"
#include "wherry/shape.h"

namespace wherry::detail::profiler {

/// Never used twice. 0 is no event.
using EventId = std::uint64_t;

enum class Kind : std::uint8_t {
  kOp,
  kPass,        ///< A whole backward pass.
  kDerivative,  ///< One node's turn in it, with its hooks and the updates of the leaves it ends.
  kLayer,
  kMark,    ///< A block that the user has named.
  kKernel,  ///< Work on a device other than the CPU.
  kMemory,  ///< An allocation or a release, which takes no time.
};

/// Starts an event inside this thread's innermost one. For a derivative, `node` is its place on the
/// tape. Gives 0 if the last profile has ended meanwhile.
EventId open(Kind kind, std::string_view name, std::vector<Shape> shapes = {},
             std::uint64_t node = 0);
/// Events may be closed in any order and on any thread, as Python's generators do.
void close(EventId event) noexcept;

/// Whether to gather the shapes for `open`.
bool wants_shapes();

/// Says that this thread's innermost event has recorded the node with this place on the tape.
void note_node(std::uint64_t node);

/// Closes an event, if it is given one, at the end of the scope.
class Span {
 public:
  explicit Span(EventId event) : event_(event) {}
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (event_ != 0) [[unlikely]] {
      close(event_);
    }
  }

 private:
  EventId event_;
};

}  // namespace wherry::detail::profiler
