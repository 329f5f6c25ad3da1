// Wherry's tensors in the form that kernels.cl takes. Whatever has no such form is declined.
#pragma once

#include <array>
#include <span>

#include "device.h"

namespace opencl {

/// Wherry then runs the CPU's kernel, so nothing may have been written yet.
[[noreturn]] inline void decline(const char* why) { throw Failure{kWherryUnsupported, why}; }

// These two are laid out as their namesakes in kernels.cl.

constexpr int kMaxRank = 8;

struct Shape {
  cl_long rank;
  std::array<cl_long, kMaxRank> sizes;
};

struct Layout {
  cl_long offset;
  std::array<cl_long, kMaxRank> strides;
  cl_long integer;  ///< With `real`, the value of a number on the host.
  cl_float real;
  cl_int dtype;  ///< A WherryDtype, or -1 for such a number.
};

/// Two arguments of a kernel.
struct Operand {
  cl_mem buffer = nullptr;
  Layout layout = {.dtype = -1};
};

inline bool is_present(const WherryTensor& tensor) { return tensor.rank >= 0; }
inline bool is_floating(const WherryTensor& tensor) { return tensor.dtype >= kWherryFloat16; }

inline int width_of(const WherryTensor& tensor) {
  constexpr std::array kWidths = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  if (tensor.dtype >= std::ssize(kWidths)) decline("it is older than this dtype");
  return kWidths.at(tensor.dtype);
}

inline int64_t count_of(const WherryTensor& tensor) {
  int64_t count = 1;
  for (const int64_t size : std::span(tensor.shape, tensor.rank)) count *= size;
  return count;
}

inline void require_float32(const WherryTensor& tensor) {
  if (is_present(tensor) && tensor.dtype != kWherryFloat32) decline("it takes only float32");
}

inline Shape shape_of(const WherryTensor& tensor) {
  if (tensor.rank > kMaxRank) decline("it takes no more than 8 dimensions");
  Shape shape = {.rank = tensor.rank};
  for (int axis = 0; axis < tensor.rank; ++axis) shape.sizes[axis] = tensor.shape[axis];
  return shape;
}

/// The first element of a tensor on the host.
template <class T>
const T* host_data(const WherryTensor& tensor) {
  return reinterpret_cast<const T*>(static_cast<const char*>(tensor.buffer) + tensor.byte_offset);
}

inline Operand number_of(const WherryTensor& tensor) {
  const auto number = [](auto value) {
    return Operand{.layout = {.real = static_cast<cl_float>(value), .dtype = -1}};
  };
  const auto integer = [&](auto value) {
    Operand operand = number(value);
    operand.layout.integer = value;
    return operand;
  };
  switch (tensor.dtype) {
    case kWherryBool:
      return integer(*host_data<bool>(tensor));
    case kWherryInt32:
      return integer(*host_data<int32_t>(tensor));
    case kWherryInt64:
      return integer(*host_data<int64_t>(tensor));
    case kWherryFloat32:
      return number(*host_data<float>(tensor));
    case kWherryFloat64:
      return number(*host_data<double>(tensor));
    default:
      decline("it takes no number of this dtype from the host");
  }
}

/// The tensor, broadcast to `shape`. One that is absent is the number 0.
inline Operand operand_of(const WherryTensor& tensor, const Shape& shape) {
  if (!is_present(tensor)) return {};
  if (tensor.on_host != 0) return number_of(tensor);
  if (is_floating(tensor)) require_float32(tensor);
  Operand operand = {static_cast<cl_mem>(tensor.buffer),
                     {.offset = tensor.byte_offset / width_of(tensor), .dtype = tensor.dtype}};
  for (int back = 1; back <= tensor.rank; ++back) {
    const int axis = tensor.rank - back;
    operand.layout.strides.at(shape.rank - back) =
        tensor.shape[axis] == 1 ? 0 : tensor.strides[axis];
  }
  return operand;
}

inline Operand operand_of(const WherryTensor& tensor) {
  return operand_of(tensor, shape_of(tensor));
}

/// A tensor with no gaps, as a vector in the order of its memory.
inline Operand flat(WherryTensor tensor) {
  if (is_present(tensor)) tensor.rank = 0;
  return operand_of(tensor, {});
}

/// Runs a kernel of kernels.cl for `count` items, on the call's device.
template <class... Values>
void run(const WherryCall& call, const char* name, Number number, int64_t count,
         const Values&... values) {
  std::vector<Device::Argument> arguments;
  const auto add = [&]<class Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, Operand>) {
      arguments.emplace_back(sizeof(cl_mem), &value.buffer);
      arguments.emplace_back(sizeof(Layout), &value.layout);
    } else {
      arguments.emplace_back(sizeof(Value), &value);
    }
  };
  (add(values), ...);
  device_at(call.device_index).run(name, number, count, arguments);
}

}  // namespace opencl
