// Backward passes and streams.
//
// A pass runs on the caller's current streams, like any other work. If the thread recorded a part
// of the graph on another stream, the pass starts after that stream's work, and the stream's later
// work starts after the pass. So values are ready when they are read, and are not reused too early.
#pragma once

#include <cstdint>
#include <vector>

#include "wherry/backend/table.h"
#include "wherry/device.h"

namespace wherry::detail {

/// Says that this thread has gone from `stream` to another stream of the device.
void note_stream_left(Device device, WherryStream stream);

/// Orders the streams around a pass whose oldest node has the given place on the tape.
class StreamJoin {
 public:
  explicit StreamJoin(std::uint64_t oldest);
  StreamJoin(const StreamJoin&) = delete;
  StreamJoin& operator=(const StreamJoin&) = delete;
  ~StreamJoin();

 private:
  struct Pair {
    Device device;
    WherryStream current, other;
  };
  std::vector<Pair> pairs_;
};

}  // namespace wherry::detail
