#include "profiler/kernels.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "profiler/device_timer.h"
#include "profiler/trace.h"
#include "tensor/devices.h"

namespace wherry::detail::profiler {
namespace {

thread_local bool is_untimed = false;
thread_local bool is_launching = false;

}  // namespace

void time_on(Device device, std::string_view name, absl::FunctionRef<void()> work) {
  if (device.is_cpu() || !wants_kernels() || is_untimed) return work();
  Event event = {.kind = Kind::kKernel, .device = device, .name = std::string(name)};
  if (backend_of(device).streams.new_event == nullptr) {
    // A device without streams works as it is called.
    event.start = now();
    work();
    event.end = now();
  } else {
    auto timer = std::make_shared<DeviceTimer>(device);
    timer->start.record();
    work();
    timer->end.record();
    event.lane = reinterpret_cast<std::intptr_t>(timer->start.stream());
    event.timer = std::move(timer);
  }
  add(std::move(event));
}

void profile_launch(const Primitive& primitive, const WherryCall& call, Device device,
                    absl::FunctionRef<void()> work) {
  // A launch within a launch is its fallback to the CPU, and is counted already.
  if (std::exchange(is_launching, true)) return work();
  const absl::Cleanup done = [] { is_launching = false; };
  if (const double flops = flops_of(primitive, call); flops > 0) add_flops(flops, device);
  time_on(device, primitive.name(), work);
}

Untimed::Untimed() : before_(std::exchange(is_untimed, true)) {}
Untimed::~Untimed() { is_untimed = before_; }

}  // namespace wherry::detail::profiler
