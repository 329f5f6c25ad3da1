// Taking a profile: the events of all threads between two moments.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "profiler/spans.h"
#include "wherry/device.h"

namespace wherry::detail::profiler {

struct DeviceTimer;

/// Nanoseconds of the steady clock.
std::int64_t now();

struct Event {
  EventId id = 0;
  EventId parent = 0;
  EventId origin = 0;  ///< For a derivative, the event that recorded its node.
  Kind kind = Kind::kOp;
  Device device;  ///< Of a kernel, of memory, or of the FLOPs.
  std::string name;
  std::int64_t lane = 0;  ///< The system's number of the thread, or for a kernel its stream.
  std::int64_t start = 0;
  std::int64_t end = 0;  ///< 0 while it is open.
  std::vector<Shape> shapes;
  std::shared_ptr<const std::string> stack;
  double flops = 0;        ///< Of the kernels that were launched while it was the innermost event.
  std::int64_t bytes = 0;  ///< Of memory. Negative for a release.
  std::shared_ptr<const DeviceTimer> timer;  ///< Of a kernel, until its times have been read.
};

/// What is recorded beyond times on the host and FLOPs. While traces overlap, each gets what any
/// of them asks for.
struct Details {
  bool shapes = false;
  bool stacks = false;
  bool memory = false;
  bool kernels = false;
};

/// Records from its making until `finish`. In a child of `fork`, it has recorded nothing.
class Trace {
 public:
  explicit Trace(Details details);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// The events in the order of their ids, with those that are still open cut short. Waits for
  /// their kernels, and throws what those have found.
  std::vector<Event> finish();

 private:
  friend class Log;

  Details details_;
  EventId first_ = 0;
};

/// Sets how the user's calls that led to an event are described.
void set_stack_describer(std::string (*describe)());

// For the rest of this folder.

bool wants_kernels();
void add_flops(double flops, Device device);
/// Adds an event that is over, inside this thread's innermost one.
void add(Event event);

}  // namespace wherry::detail::profiler
