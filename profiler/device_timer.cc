#include "profiler/device_timer.h"

#include <cmath>

#include "profiler/trace.h"
#include "tensor/devices.h"

namespace wherry::detail::profiler {

Timestamp::Timestamp(Device device) : backend_(backend_of(device)), device_(device) {
  check_status(backend_, backend_.streams.current_stream(device.index(), &stream_));
  check_status(backend_, backend_.streams.new_event(device.index(), kWherryEventTimes, &event_));
}

Timestamp::~Timestamp() { backend_.streams.delete_event(device_.index(), event_); }

void Timestamp::record() const {
  check_status(backend_, backend_.streams.record_event(device_.index(), event_, stream_));
}

void Timestamp::wait() const {
  wait_on(backend_, [&] { return backend_.streams.synchronize_event(device_.index(), event_); });
}

std::int64_t Timestamp::nanoseconds_to(const Timestamp& later) const {
  double milliseconds = 0;
  check_status(backend_,
               backend_.streams.elapsed_time(device_.index(), event_, later.event_, &milliseconds));
  return std::llround(milliseconds * 1e6);
}

// A time is a float, so one that reaches back to the anchor is too coarse to give a duration.
std::pair<std::int64_t, std::int64_t> DeviceClock::read(const DeviceTimer& timer) {
  const Anchor& anchor = anchor_of(timer.start.device());
  const std::int64_t start = anchor.on_host - timer.start.nanoseconds_to(*anchor.on_device);
  return {start, start + timer.start.nanoseconds_to(timer.end)};
}

const DeviceClock::Anchor& DeviceClock::anchor_of(Device device) {
  for (const Anchor& anchor : anchors_) {
    if (anchor.on_device->device() == device) return anchor;
  }
  const WherryBackend& backend = backend_of(device);
  wait_on(backend, [&] { return backend.streams.synchronize_device(device.index()); });
  auto point = std::make_unique<Timestamp>(device);
  point->record();
  point->wait();
  return anchors_.emplace_back(Anchor{std::move(point), now()});
}

}  // namespace wherry::detail::profiler
