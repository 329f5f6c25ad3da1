// Timing work on a device by the device's own clock, while the host goes on.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "wherry/backend/table.h"
#include "wherry/device.h"

namespace wherry::detail::profiler {

/// A point in the work of the thread's current stream. The device must have streams.
class Timestamp {
 public:
  explicit Timestamp(Device device);
  Timestamp(const Timestamp&) = delete;
  Timestamp& operator=(const Timestamp&) = delete;
  ~Timestamp();

  /// Puts it after the work that the stream has now.
  void record() const;
  void wait() const;
  /// Both must have been reached.
  std::int64_t nanoseconds_to(const Timestamp& later) const;

  Device device() const { return device_; }
  WherryStream stream() const { return stream_; }

 private:
  const WherryBackend& backend_;
  Device device_;
  WherryStream stream_ = nullptr;
  WherryEvent event_ = nullptr;
};

struct DeviceTimer {
  explicit DeviceTimer(Device device) : start(device), end(device) {}

  Timestamp start;
  Timestamp end;
};

/// Turns devices' times into the host's, by one point that it notes on both clocks.
class DeviceClock {
 public:
  /// The start and the end. Waits for the device.
  std::pair<std::int64_t, std::int64_t> read(const DeviceTimer& timer);

 private:
  struct Anchor {
    std::unique_ptr<Timestamp> on_device;
    std::int64_t on_host;
  };

  const Anchor& anchor_of(Device device);

  std::vector<Anchor> anchors_;
};

}  // namespace wherry::detail::profiler
