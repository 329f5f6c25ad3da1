// How the core calls a device's kernels. It is plain C, so that a device can be built apart.
//
// What each kernel receives and must do is in tensor/primitives.h and tensor/primitives/, which are
// installed under share/wherry/contracts. The contract under a name never changes. The rest of the
// interface is in table.h.
#pragma once

// NOLINTBEGIN(modernize-*)
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The most dimensions of an operand, and the room for a kernel's message.
enum { kWherryMaxRank = 64, kWherryMessageSize = 256 };

/// The type of an operand's elements. Complex tensors arrive as their parts.
typedef enum WherryDtype {
  kWherryBool,
  kWherryUInt8,
  kWherryInt8,
  kWherryInt16,
  kWherryInt32,
  kWherryInt64,
  kWherryFloat16,
  kWherryBFloat16,
  kWherryFloat32,
  kWherryFloat64,
} WherryDtype;

/// How a kernel, or another function of a back end, ended.
typedef enum WherryStatus {
  kWherryOk,
  kWherryFailed,
  kWherryBadIndex,
  kWherryOutOfMemory,
  /// A kernel does not handle these operands and has written nothing. The CPU's runs in its place.
  kWherryUnsupported,
} WherryStatus;

/// A strided window on a buffer. An optional operand that was left out has a negative rank.
typedef struct WherryTensor {
  void* buffer;  ///< A handle from the back end's `allocate`, or an address when `on_host`.
  int64_t byte_offset;
  const int64_t* shape;
  const int64_t* strides;  ///< In elements. The stride of an axis of size 1 means nothing.
  int32_t rank;
  int16_t dtype;    ///< A WherryDtype.
  int16_t on_host;  ///< Set for CPU tensors. Other devices meet it on scalars and settings.
} WherryTensor;

/// A setting of a launch. The kernel's contract says which member it is.
typedef union WherryAttribute {
  int64_t integer;
  double real;
} WherryAttribute;

/// One launch. The core has checked shapes and dtypes, and has allocated the outputs. All that is
/// in host memory, operands too, lasts only until the kernel returns.
typedef struct WherryCall {
  const WherryTensor* inputs;
  const WherryTensor* outputs;
  const WherryAttribute* attributes;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  int32_t device_index;
  const char* op;  ///< The public op, for an error that is found later. May be null.
  char* message;   ///< kWherryMessageSize bytes, where a kernel that fails writes the cause.
} WherryCall;

/// Does one launch, or queues it.
typedef WherryStatus (*WherryKernel)(const WherryCall* call);

/// A kernel, under the name of the primitive that it implements.
typedef struct WherryNamedKernel {
  const char* name;
  WherryKernel kernel;
} WherryNamedKernel;

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)
