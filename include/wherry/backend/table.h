// The table in which a back end hands its memory, its streams and its kernels to the core. Plain C.
//
// Any thread may call any function. One that fails leaves the cause with `last_error`.
//
// The interface grows only by new kernel names, and by optional members at the end of
// WherryBackend. So a back end works with older and newer cores that have the same version of it.
#pragma once

// NOLINTBEGIN(modernize-*)
#include "wherry/backend/kernel.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A back end that was compiled with another version is refused.
enum { kWherryBackendVersion = 5 };

/// The device's own handles. A null stream is the default one.
typedef void* WherryStream;
typedef void* WherryEvent;
typedef void* WherryGraph;

/// One allocation on a device.
typedef struct WherryBlock {
  void* buffer;  ///< What kernels are given.
  void* owner;   ///< Whatever the back end wants to see again when the block is released.
} WherryBlock;

/// A byte of a device's memory.
typedef struct WherryPlace {
  int32_t device;
  void* buffer;
  int64_t byte_offset;
} WherryPlace;

/// The memory of a device. The CPU has none of these: the core manages host memory itself.
///
/// Everything happens in the order of the calling thread's current stream. A transfer is through
/// with host memory when it returns, unless that memory is pinned and `non_blocking` is set.
typedef struct WherryMemory {
  /// `bytes` may be 0. No two live blocks that hold anything have the same buffer.
  WherryStatus (*allocate)(int32_t device, int64_t bytes, WherryBlock* block);
  void (*release)(int32_t device, WherryBlock block);
  WherryStatus (*upload)(WherryPlace to, const void* host, int64_t bytes, int32_t non_blocking);
  WherryStatus (*download)(void* host, WherryPlace from, int64_t bytes, int32_t non_blocking);

  // The rest is optional.
  /// Copies between two devices, in the order of the current streams of both.
  WherryStatus (*copy_across)(WherryPlace to, WherryPlace from, int64_t bytes);
  /// Host memory that the device can copy while the host goes on.
  WherryStatus (*allocate_pinned)(int64_t bytes, void** host);
  void (*release_pinned)(void* host);
  int32_t (*is_pinned)(const void* host);
  /// Gives back to the system what is cached and unused, on every device.
  WherryStatus (*empty_cache)(void);
  /// Set if a buffer is the address that other libraries know that memory by.
  int32_t buffers_are_addresses;
} WherryMemory;

/// Flags of a new event: it keeps the time, and waiting for it sleeps and does not spin.
enum { kWherryEventTimes = 1, kWherryEventSleeps = 2 };

/// Queues of work, all or none of which a back end offers. One that has none works as it is called,
/// or else in one queue, and then gives `synchronize_device` alone.
/// A function that waits also reports the errors that the finished kernels have found.
typedef struct WherryStreams {
  WherryStatus (*current_device)(int32_t* device);
  WherryStatus (*set_current_device)(int32_t device);
  WherryStatus (*synchronize_device)(int32_t device);

  /// Streams last as long as the process, so the same one may be handed out again.
  WherryStatus (*new_stream)(int32_t device, int32_t priority, WherryStream* stream);
  WherryStatus (*current_stream)(int32_t device, WherryStream* stream);
  WherryStatus (*set_current_stream)(int32_t device, WherryStream stream);
  WherryStatus (*query_stream)(int32_t device, WherryStream stream, int32_t* is_done);
  WherryStatus (*synchronize_stream)(int32_t device, WherryStream stream);
  /// Once the block is released, it is not reused until `stream` has done what it held by then.
  WherryStatus (*record_stream)(int32_t device, WherryBlock block, int32_t stream_device,
                                WherryStream stream);

  WherryStatus (*new_event)(int32_t device, int32_t flags, WherryEvent* event);
  void (*delete_event)(int32_t device, WherryEvent event);
  WherryStatus (*record_event)(int32_t device, WherryEvent event, WherryStream stream);
  /// Makes a stream of `device` wait for an event of any device. The host does not wait.
  WherryStatus (*await_event)(int32_t device, WherryEvent event, WherryStream stream);
  WherryStatus (*query_event)(int32_t device, WherryEvent event, int32_t* is_done);
  WherryStatus (*synchronize_event)(int32_t device, WherryEvent event);
  WherryStatus (*elapsed_time)(int32_t device, WherryEvent start, WherryEvent end,
                               double* milliseconds);
} WherryStreams;

/// Work that is recorded once and launched many times. A back end offers all of these or none.
///
/// While a thread records, its work on that device does not run, and a call that would wait fails.
/// Addresses, attributes and whatever is read from the host are fixed. Memory that the thread
/// allocates meanwhile is given to nothing outside the graph, and is released before the graph is.
typedef struct WherryGraphs {
  WherryStatus (*begin)(int32_t device, WherryGraph* graph);
  /// Ends the recording, even if it fails.
  WherryStatus (*finish)(int32_t device, WherryGraph graph);
  /// The current stream must be the one that was current at `begin`.
  WherryStatus (*launch)(int32_t device, WherryGraph graph);
  /// Also abandons a recording. Launches that are under way go on.
  void (*destroy)(int32_t device, WherryGraph graph);
} WherryGraphs;

/// Is told one named number.
typedef void (*WherryVisitor)(void* context, const char* name, int64_t value);

/// Numbers by name, whose meaning is the back end's own. All of these are optional.
typedef struct WherryControls {
  WherryStatus (*device_name)(int32_t device, const char** name);
  /// Calls `visit` with each number under a topic such as "properties" or "statistics".
  WherryStatus (*report)(int32_t device, const char* topic, WherryVisitor visit, void* context);
  /// Changes a setting of one device, or of them all if `device` is negative.
  WherryStatus (*configure)(int32_t device, const char* name, int64_t value);
} WherryControls;

/// All that a back end offers.
typedef struct WherryBackend {
  int32_t version;  ///< kWherryBackendVersion, as the back end was compiled.
  int32_t size;     ///< sizeof(WherryBackend), likewise. Members beyond it count as null.
  int32_t device_count;
  /// Such as "opencl": up to 32 lower-case letters, digits and underscores, the first a letter.
  const char* device_type;
  WherryMemory memory;
  /// Any of them, or none. A name that the core does not know is ignored.
  const WherryNamedKernel* kernels;
  int32_t kernel_count;
  /// Why this thread's last call failed. A kernel says so in its WherryCall instead.
  const char* (*last_error)(void);

  // The rest is optional.
  WherryStreams streams;
  WherryControls controls;
  WherryGraphs graphs;
  const struct WherryCollectives* collectives;  ///< See collectives.h.
} WherryBackend;

/// Makes usable a device that is linked into the program. The core copies what it needs. It refuses
/// another version of the interface, a table that lacks something, and a name that is taken.
WherryStatus wherry_register_backend(const WherryBackend* backend);

/// The one symbol that a back end's library exports. `version` is the core's. `search_path` lists
/// folders, with colons between them, in which installed packages lie. If the back end cannot be
/// used this returns null, and writes why and what to do in the kWherryMessageSize bytes of
/// `message`.
__attribute__((visibility("default"))) const WherryBackend* wherry_open_backend(
    int32_t version, const char* search_path, char* message);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)
