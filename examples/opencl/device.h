// An OpenCL device: its memory, and running the functions of kernels.cl on it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <wherry/backend/table.h>

#include <cstdio>
#include <exception>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace opencl {

struct Failure {
  WherryStatus status;
  std::string cause;
};

/// No exception may cross the C interface, so this turns one into a status and a message.
template <class Body>
WherryStatus guarded(char* message, Body body) noexcept {
  try {
    body();
    return kWherryOk;
  } catch (const Failure& failure) {
    std::snprintf(message, kWherryMessageSize, "%s", failure.cause.c_str());
    return failure.status;
  } catch (const std::exception& error) {
    std::snprintf(message, kWherryMessageSize, "%s", error.what());
    return kWherryFailed;
  }
}

/// The type in which a kernel computes. kernels.cl is compiled once for each.
enum class Number : bool { kFloat, kLong };

/// Its work is done by the time that a call returns, so the plug-in needs no streams.
class Device {
 public:
  /// One argument of a kernel: its size, and where it lies.
  using Argument = std::pair<std::size_t, const void*>;

  Device(cl_device_id id, std::string source);

  const std::string& name() const { return name_; }

  cl_mem allocate(int64_t bytes);
  void upload(WherryPlace to, const void* host, int64_t bytes);
  void download(void* host, WherryPlace from, int64_t bytes);

  /// Runs a kernel once for each of `count` items. Its first argument is that count.
  void run(const char* name, Number number, cl_long count, const std::vector<Argument>& arguments);

 private:
  cl_program program_for(Number number);

  cl_device_id id_;
  std::string source_;
  std::string name_;
  cl_context context_;
  cl_command_queue queue_;

  /// Threads take turns: a kernel holds its arguments, and PoCL can hang if they share a queue.
  std::mutex mutex_;
  std::map<Number, cl_program> programs_;
  std::map<std::pair<std::string, Number>, cl_kernel> kernels_;
};

/// Opens the devices of every platform, and returns how many there are. Throws if there is none.
int open_devices(const std::string& source);

/// Throws in a forked child, which has lost the driver's threads.
Device& device_at(int index);

}  // namespace opencl
