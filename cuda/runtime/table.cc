// The library's entry point, and the runtime as the C functions of wherry/backend/table.h.
#include <sstream>
#include <string_view>

#include "cuda/runtime/allocator.h"
#include "cuda/runtime/graphs.h"
#include "cuda/runtime/pinned.h"
#include "cuda/runtime/search_path.h"
#include "cuda/runtime/transfers.h"
#include "cuda/vendor/library.h"
#include "cuda/vendor/nccl.h"
#include "wherry/backend/table.h"

namespace wherry::cuda::runtime {
namespace {

constinit thread_local char last_error[kWherryMessageSize] = {};
std::vector<std::string>* folders = nullptr;

template <class Body>
WherryStatus guarded(Body body) noexcept {
  try {
    body();
    return kWherryOk;
  } catch (...) {
    return report_exception(last_error);
  }
}

template <class Body>
WherryStatus on(int device, Body body) noexcept {
  return guarded([&] {
    const DeviceScope scope(device);
    body();
  });
}

char* address_of(WherryPlace place) { return static_cast<char*>(place.buffer) + place.byte_offset; }
cudaStream_t as_stream(WherryStream stream) { return static_cast<cudaStream_t>(stream); }
cudaEvent_t as_event(WherryEvent event) { return static_cast<cudaEvent_t>(event); }

WherryStatus allocate(int32_t device, int64_t bytes, WherryBlock* result) {
  return on(device, [&] {
    Block* const block = bytes > 0 ? Allocator::of(device).allocate(bytes) : nullptr;
    *result = {block != nullptr ? block->address : nullptr, block};
  });
}

void release(int32_t device, WherryBlock block) {
  if (block.owner != nullptr) Allocator::of(device).release(static_cast<Block*>(block.owner));
}

WherryStatus upload(WherryPlace to, const void* host, int64_t bytes, int32_t non_blocking) {
  return on(to.device, [&] { copy_to_device(address_of(to), host, bytes, non_blocking != 0); });
}

WherryStatus download(void* host, WherryPlace from, int64_t bytes, int32_t non_blocking) {
  return on(from.device, [&] { copy_to_host(host, address_of(from), bytes, non_blocking != 0); });
}

WherryStatus copy_across(WherryPlace to, WherryPlace from, int64_t bytes) {
  return on(from.device, [&] { copy_to_peer(address_of(to), to.device, address_of(from), bytes); });
}

WherryStatus pin(int64_t bytes, void** host) {
  // Any context will do, and a thread that only loads data must not build one of its own.
  const std::vector<int> used = used_devices();
  return on(used.empty() ? selected_device() : used[0], [&] { *host = allocate_pinned(bytes); });
}

WherryStatus empty_cache() {
  return guarded([] {
    for (const int device : used_devices()) {
      const DeviceScope scope(device);
      Allocator::of(device).empty_cache();
      empty_pinned_cache();
    }
  });
}

constexpr WherryMemory kMemory = {
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .copy_across = copy_across,
    .allocate_pinned = pin,
    .release_pinned = release_pinned,
    .is_pinned = [](const void* host) -> int32_t { return is_pinned(host) ? 1 : 0; },
    .empty_cache = empty_cache,
    .buffers_are_addresses = 1};

WherryStatus get_device(int32_t* device) {
  *device = selected_device();
  return kWherryOk;
}

WherryStatus set_device(int32_t device) {
  return guarded([&] { select_device(device); });
}

WherryStatus wait_for_device(int32_t device) { return on(device, synchronize_device); }

WherryStatus new_stream(int32_t device, int32_t priority, WherryStream* stream) {
  return on(device, [&] { *stream = pooled_stream(priority).handle; });
}

WherryStatus get_stream(int32_t device, WherryStream* stream) {
  return on(device, [&] {
    const Stream& current = this_stream();
    *stream = (current.home != nullptr ? *current.home : current).handle;
  });
}

WherryStatus set_stream(int32_t device, WherryStream stream) {
  return on(device, [&] {
    check_not_recording("work on another stream");
    set_this_stream(stream_of(as_stream(stream)));
  });
}

WherryStatus query_stream(int32_t device, WherryStream stream, int32_t* result) {
  return on(device, [&] { *result = is_done(cudaStreamQuery(as_stream(stream))) ? 1 : 0; });
}

WherryStatus wait_for_stream(int32_t device, WherryStream stream) {
  return on(device, [&] { synchronize(stream_of(as_stream(stream))); });
}

WherryStatus record_stream(int32_t device, WherryBlock block, int32_t stream_device,
                           WherryStream stream) {
  if (block.owner == nullptr) return kWherryOk;
  return on(stream_device, [&] {
    Allocator::of(device).record_stream(static_cast<Block*>(block.owner),
                                        stream_of(as_stream(stream)));
  });
}

WherryStatus new_event(int32_t device, int32_t flags, WherryEvent* result) {
  return on(device, [&] {
    const unsigned timing = (flags & kWherryEventTimes) != 0 ? 0 : cudaEventDisableTiming;
    const unsigned sleeping = (flags & kWherryEventSleeps) != 0 ? cudaEventBlockingSync : 0;
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, timing | sleeping), "make an event");
    *result = event;
  });
}

void delete_event(int32_t device, WherryEvent event) {
  on(device, [&] { check(cudaEventDestroy(as_event(event)), "destroy an event"); });
}

WherryStatus record_event(int32_t device, WherryEvent event, WherryStream stream) {
  return on(device,
            [&] { check(cudaEventRecord(as_event(event), as_stream(stream)), "record an event"); });
}

WherryStatus await_event(int32_t device, WherryEvent event, WherryStream stream) {
  return on(device, [&] {
    check(cudaStreamWaitEvent(as_stream(stream), as_event(event), 0), "make a stream wait");
  });
}

WherryStatus query_event(int32_t device, WherryEvent event, int32_t* result) {
  return on(device, [&] { *result = is_done(cudaEventQuery(as_event(event))) ? 1 : 0; });
}

WherryStatus wait_for_event(int32_t device, WherryEvent event) {
  return on(device, [&] {
    check(cudaEventSynchronize(as_event(event)), "wait for the GPU");
    raise_faults();
  });
}

WherryStatus elapsed_time(int32_t device, WherryEvent start, WherryEvent end, double* result) {
  return on(device, [&] {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, as_event(start), as_event(end)), "time two events");
    *result = milliseconds;
  });
}

constexpr WherryStreams kStreams = {.current_device = get_device,
                                    .set_current_device = set_device,
                                    .synchronize_device = wait_for_device,
                                    .new_stream = new_stream,
                                    .current_stream = get_stream,
                                    .set_current_stream = set_stream,
                                    .query_stream = query_stream,
                                    .synchronize_stream = wait_for_stream,
                                    .record_stream = record_stream,
                                    .new_event = new_event,
                                    .delete_event = delete_event,
                                    .record_event = record_event,
                                    .await_event = await_event,
                                    .query_event = query_event,
                                    .synchronize_event = wait_for_event,
                                    .elapsed_time = elapsed_time};

WherryStatus begin_graph(int32_t device, WherryGraph* graph) {
  return on(device, [&] { *graph = new Graph; });
}

WherryStatus finish_graph(int32_t device, WherryGraph graph) {
  return on(device, [&] { static_cast<Graph*>(graph)->finish(); });
}

WherryStatus launch_graph(int32_t device, WherryGraph graph) {
  return on(device, [&] { static_cast<Graph*>(graph)->launch(); });
}

void destroy_graph(int32_t device, WherryGraph graph) {
  on(device, [&] { delete static_cast<Graph*>(graph); });
}

WherryStatus new_team_id(int32_t device, WherryTeamId* id) {
  return on(device, [&] { *id = nccl::new_id(); });
}

WherryStatus join_team(int32_t device, const WherryTeamId* id, int32_t rank, int32_t size,
                       WherryTeam* team) {
  return on(device, [&] { *team = nccl::join(*id, rank, size); });
}

WherryStatus start_moves(int32_t device, WherryTeam team, const WherryMove* moves, int32_t count,
                         WherryStream stream) {
  return on(device, [&] { nccl::start(team, {moves, moves + count}, as_stream(stream)); });
}

WherryStatus query_team(int32_t device, WherryTeam team, int32_t* result) {
  return on(device, [&] { *result = nccl::is_busy(team) ? 1 : 0; });
}

template <void (*Function)(WherryTeam)>
WherryStatus on_team(int32_t device, WherryTeam team) {
  return on(device, [&] { Function(team); });
}

constexpr WherryCollectives kCollectives = {.load = [] { return guarded(nccl::load); },
                                            .new_id = new_team_id,
                                            .join = join_team,
                                            .start = start_moves,
                                            .query = query_team,
                                            .leave = on_team<nccl::leave>,
                                            .destroy = on_team<nccl::destroy>,
                                            .abort = on_team<nccl::abort>};

WherryStatus device_name(int32_t device, const char** name) {
  return guarded([&] { *name = properties_of(device).name; });
}

void report_properties(const cudaDeviceProp& card, WherryVisitor visit, void* context) {
  visit(context, "major", card.major);
  visit(context, "minor", card.minor);
  visit(context, "total_memory", static_cast<int64_t>(card.totalGlobalMem));
  visit(context, "multi_processor_count", card.multiProcessorCount);
  visit(context, "max_threads_per_multi_processor", card.maxThreadsPerMultiProcessor);
  visit(context, "shared_memory_per_block", static_cast<int64_t>(card.sharedMemPerBlock));
  visit(context, "L2_cache_size", card.l2CacheSize);
  visit(context, "warp_size", card.warpSize);
}

void report_memory(int device, WherryVisitor visit, void* context) {
  const DeviceScope scope(device);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "ask how much memory is free");
  visit(context, "free", static_cast<int64_t>(free));
  visit(context, "total", static_cast<int64_t>(total));
}

WherryStatus report(int32_t device, const char* topic, WherryVisitor visit, void* context) {
  return guarded([&, name = std::string_view(topic)] {
    if (name == "properties") return report_properties(properties_of(device), visit, context);
    if (name == "runtime") return visit(context, "version", CUDART_VERSION);
    check_not_forked();
    if (name == "statistics") return Allocator::of(device).statistics().report(visit, context);
    if (name == "memory") return report_memory(device, visit, context);
    if (name != "cudnn") fail(kWherryFailed, "there is no report on %s", topic);
    if (!is_available(Library::kCudnn)) return;
    const auto version = WHERRY_TYPED_VENDOR(kCudnn, cudnnGetVersion, std::size_t(*)())();
    visit(context, "version", static_cast<int64_t>(version));
  });
}

WherryStatus configure(int32_t device, const char* setting, int64_t value) {
  return guarded([&, name = std::string_view(setting)] {
    if (device < 0) return change_setting(setting, value);
    check_not_forked();
    if (name == "memory_limit") return Allocator::of(device).set_limit(value);
    if (name == "reset_peaks") return Allocator::of(device).reset_peaks();
    if (name == "reset_totals") return Allocator::of(device).reset_totals();
    fail(kWherryFailed, "a device has no setting %s", setting);
  });
}

const WherryBackend* open(const char* path) {
  folders = new std::vector<std::string>;
  std::istringstream list(path);
  for (std::string folder; std::getline(list, folder, ':');) folders->push_back(folder);
  find_devices();
  return new WherryBackend{.version = kWherryBackendVersion,
                           .size = sizeof(WherryBackend),
                           .device_count = device_count(),
                           .device_type = "cuda",
                           .memory = kMemory,
                           .kernels = registered_kernels().data(),
                           .kernel_count = static_cast<int32_t>(registered_kernels().size()),
                           .last_error = []() -> const char* { return last_error; },
                           .streams = kStreams,
                           .controls = {device_name, report, configure},
                           .graphs = {begin_graph, finish_graph, launch_graph, destroy_graph},
                           .collectives = &kCollectives};
}

}  // namespace

const std::vector<std::string>& search_path() { return *folders; }

}  // namespace wherry::cuda::runtime

const WherryBackend* wherry_open_backend(int32_t version, const char* search_path, char* message) {
  using namespace wherry::cuda;
  try {
    if (version != kWherryBackendVersion) {
      fail(kWherryFailed,
           "the CUDA back end has version %d of the interface, and this Wherry has %d. Install "
           "the same version of wherry and wherry-cuda.",
           kWherryBackendVersion, version);
    }
    return runtime::open(search_path);
  } catch (...) {
    report_exception(message);
    return nullptr;
  }
}
