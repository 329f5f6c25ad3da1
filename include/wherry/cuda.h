// NVIDIA GPUs: which there are, their streams and events, and their memory.
//
// Ops are queued on the calling thread's current stream of their tensors' device. `kCUDA`, which
// has no index, is the thread's current device.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "wherry/tensor.h"

namespace wherry::detail {
void check_element_type(const Tensor& tensor, Dtype expected);
}

namespace wherry::cuda {

/// Whether the back end, a driver and a card are all there. If not, using `kCUDA` says which is
/// not.
bool is_available();
int device_count();
int current_device();
void set_device(int index);

/// Waits for every stream of a device, and throws the first error that its kernels have found.
void synchronize(Device device = kCUDA);

/// A queue of work on one device. Copies of the handle are the same stream.
class Stream {
 public:
  /// One of 32 streams that are handed out in turn. A negative priority is a high one.
  explicit Stream(Device device = kCUDA, int priority = 0);
  /// A `cudaStream_t` made elsewhere. It must outlive the tensors that are used on it.
  static Stream external(void* handle, Device device = kCUDA);

  Device device() const { return device_; }
  /// The `cudaStream_t`.
  void* handle() const { return handle_; }

  /// Whether all the work queued so far is done.
  bool query() const;
  void synchronize() const;
  /// Holds back later work until `other` has done what it holds now. The host does not wait.
  void wait_stream(const Stream& other) const;

  bool operator==(const Stream&) const = default;

 private:
  Stream(void* handle, Device device) : handle_(handle), device_(device) {}

  void* handle_ = nullptr;
  Device device_;
};

/// The stream to which this thread's ops on a device go.
Stream current_stream(Device device = kCUDA);
/// The one that is current until another is set.
Stream default_stream(Device device = kCUDA);
/// Makes the stream, and its device, current on this thread.
void set_stream(const Stream& stream);

/// `set_stream` until the end of the scope.
class StreamGuard {
 public:
  explicit StreamGuard(const Stream& stream);
  StreamGuard(const StreamGuard&) = delete;
  StreamGuard& operator=(const StreamGuard&) = delete;
  ~StreamGuard();

 private:
  int device_before_;
  Stream stream_before_;
};

/// The options of `Event`.
struct EventOptions {
  bool enable_timing = false;
  /// Whether `synchronize` sleeps, where it would otherwise spin.
  bool blocking = false;
};

/// A point in the work of a stream. It belongs to the device on which it is first recorded, and
/// until then it counts as reached. Copies of the handle are the same event.
class Event {
 public:
  explicit Event(EventOptions options = {});

  void record(const Stream& stream = current_stream()) const;
  /// Holds back the later work of a stream until this is reached. The host does not wait.
  void wait(const Stream& stream = current_stream()) const;
  bool query() const;
  void synchronize() const;
  /// The milliseconds from this event to `end`. Both have timing enabled and have been reached.
  double elapsed_time(const Event& end) const;

  /// The `cudaEvent_t`, or null before the first `record`.
  void* handle() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Says that a tensor is used on a stream other than the one on which it was made, so that its
/// memory is not reused before that stream is through with it.
void record_stream(const Tensor& tensor, const Stream& stream);

/// The device address of the first element, for kernels of your own on the current stream.
void* data_ptr(const Tensor& tensor);
/// The same, after a check that the elements are of type T.
template <class T>
T* data_ptr(const Tensor& tensor) {
  detail::check_element_type(tensor, detail::dtype_of<std::remove_const_t<T>>());
  return static_cast<T*>(data_ptr(tensor));
}

/// Gives the cached memory that no tensor uses back to the driver.
void empty_cache();
/// The allocator's counters under PyTorch's names, such as "allocated_bytes.all.peak".
std::map<std::string, std::int64_t> memory_stats(Device device = kCUDA);
void reset_peak_memory_stats(Device device = kCUDA);

/// Whether float32 products may round their inputs to TF32 for speed. At first they may not.
bool matmul_allows_tf32();
void set_matmul_allows_tf32(bool allows);
/// The same for convolutions, which at first may.
bool cudnn_allows_tf32();
void set_cudnn_allows_tf32(bool allows);

}  // namespace wherry::cuda
