#include "profiler/trace.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <mutex>
#include <new>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "profiler/device_timer.h"
#include "tensor/memory_use.h"

namespace wherry::detail::profiler {
namespace {

std::atomic<bool> shapes_wanted = false;
std::atomic<bool> stacks_wanted = false;
std::atomic<bool> kernels_wanted = false;
std::string (*describe_stack)() = nullptr;

/// The last event that this thread opened. It may have been closed since, or forgotten.
thread_local EventId last_opened = 0;
thread_local std::int64_t thread_number = 0;

std::int64_t this_thread() { return thread_number != 0 ? thread_number : thread_number = gettid(); }

void note_bytes(Device device, std::int64_t bytes) noexcept {
  if (bytes == 0) return;
  const std::int64_t time = now();
  try {
    add({.kind = Kind::kMemory,
         .device = device,
         .lane = this_thread(),
         .start = time,
         .end = time,
         .bytes = bytes});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a release cannot fail.
  }
}

}  // namespace

/// The events that some trace still wants. Traces that overlap share them.
class Log {
 public:
  /// Holds the lock on the log while it lives. Nothing under it may run the user's code.
  class Locked {
   public:
    Log* operator->() const { return &Log::instance(); }

   private:
    std::scoped_lock<std::mutex> lock_{mutex()};
  };

  void join(Trace& trace) {
    trace.first_ = end();
    traces_.push_back(&trace);
    announce();
  }

  /// Gives the trace's events if it `keeps` them and has not left before.
  std::vector<Event> leave(const Trace& trace, bool keeps) {
    if (std::erase(traces_, &trace) == 0) return {};
    announce();
    const auto first = events_.begin() + static_cast<std::ptrdiff_t>(trace.first_ - first_);
    std::vector<Event> events(keeps ? first : events_.end(), events_.end());
    forget_before(traces_.empty() ? end() : traces_.front()->first_);
    return events;
  }

  /// Null if no trace is being taken.
  Event* append(Event event) {
    if (traces_.empty()) return nullptr;
    event.id = end();
    event.parent = innermost() != nullptr ? last_opened : 0;
    return &events_.emplace_back(std::move(event));
  }

  Event* find(EventId id) { return id >= first_ && id < end() ? &events_[id - first_] : nullptr; }

  Event* innermost() {
    Event* event = find(last_opened);
    while (event != nullptr && event->end != 0) event = find(last_opened = event->parent);
    return event;
  }

  void note_node(std::uint64_t node) {
    if (innermost() != nullptr) recorders_[node] = last_opened;
  }

  EventId recorder_of(std::uint64_t node) const {
    const auto found = recorders_.find(node);
    return found != recorders_.end() ? found->second : 0;
  }

  /// A loop meets the same few stacks again and again.
  std::shared_ptr<const std::string> shared(std::string stack) {
    if (const auto found = stacks_.find(stack); found != stacks_.end()) return found->second;
    const auto kept = std::make_shared<const std::string>(std::move(stack));
    return stacks_[*kept] = kept;
  }

 private:
  static std::mutex& mutex() {
    static auto* const mutex = [] {
      pthread_atfork([] { Log::mutex().lock(); }, [] { Log::mutex().unlock(); }, start_afresh);
      return new std::mutex;
    }();
    return *mutex;
  }

  static Log*& pointer() {
    static Log* log = new Log;
    return log;
  }
  static Log& instance() { return *pointer(); }

  /// A loader's worker would record for ever. The old log leaks, as a child cannot use the device.
  static void start_afresh() {
    const EventId next = instance().end();
    pointer() = new Log;
    instance().first_ = next;
    instance().announce();
    thread_number = 0;
    mutex().unlock();
  }

  EventId end() const { return first_ + events_.size(); }

  void announce() const {
    const auto any_wants = [&](bool Details::*detail) {
      return std::ranges::any_of(traces_,
                                 [&](const Trace* each) { return each->details_.*detail; });
    };
    shapes_wanted = any_wants(&Details::shapes);
    stacks_wanted = any_wants(&Details::stacks) && describe_stack != nullptr;
    kernels_wanted = any_wants(&Details::kernels);
    memory_observer = any_wants(&Details::memory) ? note_bytes : nullptr;
    profiling = !traces_.empty();
  }

  void forget_before(EventId id) {
    events_.erase(events_.begin(), events_.begin() + static_cast<std::ptrdiff_t>(id - first_));
    first_ = id;
    absl::erase_if(recorders_, [&](const auto& entry) { return entry.second < id; });
    if (events_.empty()) stacks_.clear();
  }

  std::vector<const Trace*> traces_;  ///< The oldest is first.
  std::deque<Event> events_;
  EventId first_ = 1;
  absl::flat_hash_map<std::uint64_t, EventId> recorders_;
  absl::flat_hash_map<std::string_view, std::shared_ptr<const std::string>> stacks_;
};

std::int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

EventId open(Kind kind, std::string_view name, std::vector<Shape> shapes, std::uint64_t node) {
  std::string stack = stacks_wanted ? describe_stack() : "";
  Event opened = {
      .kind = kind, .name = std::string(name), .lane = this_thread(), .shapes = std::move(shapes)};
  const Log::Locked log;
  if (!stack.empty()) opened.stack = log->shared(std::move(stack));
  if (node != 0) opened.origin = log->recorder_of(node);
  Event* const event = log->append(std::move(opened));
  if (event == nullptr) return 0;
  event->start = now();
  return last_opened = event->id;
}

void close(EventId id) noexcept {
  const std::int64_t time = now();
  const Log::Locked log;
  if (Event* const event = log->find(id); event != nullptr && event->end == 0) event->end = time;
}

void note_node(std::uint64_t node) { Log::Locked()->note_node(node); }

void add_flops(double flops, Device device) {
  const Log::Locked log;
  Event* const event = log->innermost();
  if (event == nullptr) return;
  event->flops += flops;
  if (!device.is_cpu()) event->device = device;
}

void add(Event event) { Log::Locked()->append(std::move(event)); }

bool wants_shapes() { return shapes_wanted; }
bool wants_kernels() { return kernels_wanted; }
void set_stack_describer(std::string (*describe)()) { describe_stack = describe; }

Trace::Trace(Details details) : details_(details) { Log::Locked()->join(*this); }

Trace::~Trace() { Log::Locked()->leave(*this, /*keeps=*/false); }

std::vector<Event> Trace::finish() {
  std::vector<Event> events = Log::Locked()->leave(*this, /*keeps=*/true);
  const std::int64_t time = now();
  DeviceClock clock;
  for (Event& event : events) {
    if (event.timer != nullptr) {
      std::tie(event.start, event.end) = clock.read(*std::exchange(event.timer, nullptr));
    } else if (event.end == 0) {
      event.end = time;
    }
  }
  return events;
}

}  // namespace wherry::detail::profiler
