#include "device.h"

#include <unistd.h>

#include <algorithm>
#include <deque>

namespace opencl {
namespace {

/// A driver may compile a kernel again for each size of group, so there is only one.
constexpr std::size_t kGroupSize = 64;

// Never destroyed, since tensors may outlive static objects.
std::deque<Device>* devices = nullptr;
pid_t opener = 0;

void check(cl_int code, const std::string& action) {
  if (code == CL_SUCCESS) return;
  const bool lacks_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                            code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  throw Failure{lacks_memory ? kWherryOutOfMemory : kWherryFailed,
                "OpenCL could not " + action + " (error " + std::to_string(code) + ")"};
}

/// OpenCL's way to give a list: one call for its length, and one for its items.
template <class Item, class Length, class Query>
std::vector<Item> listed(Query query) {
  Length length = 0;
  if (query(0, nullptr, &length) != CL_SUCCESS) return {};
  std::vector<Item> items(length);
  check(query(length, items.data(), nullptr), "answer a query");
  return items;
}

template <class Query>
std::string text_from(Query query) {
  const std::vector<char> text = listed<char, std::size_t>(query);
  return text.empty() ? "" : text.data();
}

}  // namespace

Device::Device(cl_device_id id, std::string source) : id_(id), source_(std::move(source)) {
  name_ = text_from([&](auto... rest) { return clGetDeviceInfo(id, CL_DEVICE_NAME, rest...); });
  cl_int code = CL_SUCCESS;
  context_ = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &code);
  check(code, "open " + name_);
  queue_ = clCreateCommandQueue(context_, id, 0, &code);
  check(code, "make a queue on " + name_);
}

cl_mem Device::allocate(int64_t bytes) {
  cl_int code = CL_SUCCESS;
  cl_mem buffer =
      clCreateBuffer(context_, CL_MEM_READ_WRITE, std::max<int64_t>(bytes, 1), nullptr, &code);
  check(code, "allocate " + std::to_string(bytes) + " bytes");
  return buffer;
}

void Device::upload(WherryPlace to, const void* host, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  check(clEnqueueWriteBuffer(queue_, static_cast<cl_mem>(to.buffer), CL_TRUE, to.byte_offset, bytes,
                             host, 0, nullptr, nullptr),
        "copy to the device");
}

void Device::download(void* host, WherryPlace from, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  check(clEnqueueReadBuffer(queue_, static_cast<cl_mem>(from.buffer), CL_TRUE, from.byte_offset,
                            bytes, host, 0, nullptr, nullptr),
        "copy from the device");
}

cl_program Device::program_for(Number number) {
  if (const auto found = programs_.find(number); found != programs_.end()) return found->second;
  cl_int code = CL_SUCCESS;
  const char* text = source_.c_str();
  cl_program program = clCreateProgramWithSource(context_, 1, &text, nullptr, &code);
  check(code, "read the kernels");
  const char* const options = number == Number::kFloat ? "-DT=float -DFLOATING" : "-DT=long";
  if (clBuildProgram(program, 1, &id_, options, nullptr, nullptr) != CL_SUCCESS) {
    const std::string log = text_from([&](auto... rest) {
      return clGetProgramBuildInfo(program, id_, CL_PROGRAM_BUILD_LOG, rest...);
    });
    clReleaseProgram(program);
    throw Failure{kWherryFailed, "OpenCL could not compile the kernels: " + log};
  }
  return programs_[number] = program;
}

void Device::run(const char* name, Number number, cl_long count,
                 const std::vector<Argument>& arguments) {
  if (count == 0) return;
  const std::scoped_lock lock(mutex_);
  cl_kernel& kernel = kernels_[{name, number}];
  cl_int code = CL_SUCCESS;
  if (kernel == nullptr) kernel = clCreateKernel(program_for(number), name, &code);
  check(code, "find a kernel");

  cl_uint place = 0;
  check(clSetKernelArg(kernel, place++, sizeof(count), &count), "pass a count");
  for (const auto& [size, value] : arguments) {
    check(clSetKernelArg(kernel, place++, size, value), "pass an argument");
  }
  const std::size_t items = (count + kGroupSize - 1) / kGroupSize * kGroupSize;
  check(
      clEnqueueNDRangeKernel(queue_, kernel, 1, nullptr, &items, &kGroupSize, 0, nullptr, nullptr),
      "launch a kernel");
  check(clFinish(queue_), "run a kernel");
}

int open_devices(const std::string& source) {
  devices = new std::deque<Device>;
  opener = getpid();
  for (cl_platform_id platform : listed<cl_platform_id, cl_uint>(clGetPlatformIDs)) {
    const auto ids = [&](auto... rest) {
      return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, rest...);
    };
    for (cl_device_id id : listed<cl_device_id, cl_uint>(ids)) devices->emplace_back(id, source);
  }
  if (devices->empty()) {
    throw Failure{kWherryFailed,
                  "OpenCL finds no device. Install a driver, such as Debian's pocl-opencl-icd."};
  }
  return static_cast<int>(devices->size());
}

Device& device_at(int index) {
  if (getpid() != opener) {
    throw Failure{kWherryFailed, "OpenCL cannot be used in a forked child. Start it with 'spawn'."};
  }
  return devices->at(index);
}

}  // namespace opencl
