#include "wherry/creation.h"

#include <cmath>

#include "ops/op.h"
#include "tensor/device_memory.h"
#include "tensor/devices.h"
#include "tensor/memory_format.h"
#include "tensor/watcher.h"
#include "wherry/transfers.h"

namespace wherry {

using namespace detail;

namespace {

/// With no GPU there is nothing to pin for, and the option is only a hint.
bool pins(TensorOptions options) {
  return options.pin_memory && find_backend(DeviceType::kCuda) != nullptr;
}

Tensor allocate_on(Device device, const Layout& layout, Dtype dtype, bool is_pinned) {
  return is_pinned && device.is_cpu() ? allocate_pinned(layout, dtype)
                                      : allocate(layout, dtype, device);
}

Tensor allocate_as(const Shape& size, TensorOptions options, Dtype fallback) {
  const Dtype dtype = options.dtype.value_or(fallback);
  const Device device = options.device.value_or(kCPU);
  const bool is_row_major = options.memory_format == MemoryFormat::kPreserve;
  if (is_row_major && !options.pin_memory) return allocate(size, dtype, device);
  const MemoryFormat format = is_row_major ? MemoryFormat::kContiguous : options.memory_format;
  return allocate_on(device, layout_in(size, format), dtype, pins(options));
}

Tensor allocate_like_as(const Tensor& input, TensorOptions options) {
  return allocate_on(options.device.value_or(input.device()),
                     layout_like(input, options.memory_format),
                     options.dtype.value_or(input.dtype()), pins(options));
}

Tensor finished(const Tensor& tensor, TensorOptions options) {
  return (pins(options) ? pin_memory(tensor) : tensor).requires_grad_(options.requires_grad);
}

int64_t integer_step_count(int64_t start, int64_t end, int64_t step) {
  const __int128 distance = static_cast<__int128>(end) - start;
  const __int128 count = (distance + step + (step > 0 ? -1 : 1)) / step;
  return static_cast<int64_t>(std::min<__int128>(count, INT64_MAX));
}

}  // namespace

Tensor empty(const Shape& size, TensorOptions options) {
  WHERRY_OP(empty, size, options);
  return finished(allocate_as(size, options, get_default_dtype()), options);
}

Tensor zeros(const Shape& size, TensorOptions options) {
  WHERRY_OP(zeros, size, options);
  return full(size, 0.0, options);
}

Tensor ones(const Shape& size, TensorOptions options) {
  WHERRY_OP(ones, size, options);
  return full(size, 1.0, options);
}

Tensor full(const Shape& size, Scalar fill_value, TensorOptions options) {
  WHERRY_OP(full, size, fill_value, options);
  return finished(fill_(allocate_as(size, options, natural_dtype(fill_value)), fill_value),
                  options);
}

Tensor empty_like(const Tensor& input, TensorOptions options) {
  WHERRY_OP(empty_like, input, options);
  return finished(allocate_like_as(input, options), options);
}

Tensor zeros_like(const Tensor& input, TensorOptions options) {
  WHERRY_OP(zeros_like, input, options);
  return full_like(input, 0, options);
}

Tensor ones_like(const Tensor& input, TensorOptions options) {
  WHERRY_OP(ones_like, input, options);
  return full_like(input, 1, options);
}

Tensor full_like(const Tensor& input, Scalar fill_value, TensorOptions options) {
  WHERRY_OP(full_like, input, fill_value, options);
  return finished(fill_(allocate_like_as(input, options), fill_value), options);
}

Tensor arange(Scalar end, TensorOptions options) {
  WHERRY_OP(arange, end, options);
  return arange(0, end, 1, options);
}

Tensor arange(Scalar start, Scalar end, Scalar step, TensorOptions options) {
  WHERRY_NAMED_OP("arange.start", arange, start, end, step, options);
  check<NotImplementedError>(!start.is_complex() && !end.is_complex() && !step.is_complex() &&
                                 !is_complex(options.dtype.value_or(kInt64)),
                             "complex numbers have no order to count in. Use linspace.");
  const bool is_whole =
      !start.is_floating_point() && !end.is_floating_point() && !step.is_floating_point();
  const Dtype dtype = options.dtype.value_or(is_whole ? kInt64 : get_default_dtype());
  check(dtype != kBool, "the dtype cannot be bool");
  const double steps = (end.to<double>() - start.to<double>()) / step.to<double>();
  check(std::isfinite(steps) && steps >= 0, "steps of ", step, " do not lead from ", start, " to ",
        end);
  const int64_t count =
      is_whole ? integer_step_count(start.to<int64_t>(), end.to<int64_t>(), step.to<int64_t>())
               : static_cast<int64_t>(std::min(std::ceil(steps), 0x1p62));

  const bool counts_integers = is_whole && !is_floating_point(dtype);
  if (!is_floating_point(dtype) && count > 0) {
    check_fits(start, dtype);
    check_fits(
        counts_integers
            ? Scalar(static_cast<int64_t>(start.to<__int128>() + step.to<__int128>() * (count - 1)))
            : Scalar(start.to<double>() + step.to<double>() * double(count - 1)),
        dtype);
  }
  const Dtype computed = counts_integers || is_floating_point(dtype) ? dtype : kFloat64;
  const Tensor result = allocate(Shape{count}, computed, options.device.value_or(kCPU));
  if (counts_integers) {
    launch(primitives::kArange, {}, {result}, {start.to<int64_t>(), step.to<int64_t>()});
  } else {
    launch(primitives::kArange, {}, {result}, {start.to<double>(), step.to<double>()});
  }
  return finished(to(result, dtype), options);
}

Tensor linspace(double start, double end, int64_t steps, TensorOptions options) {
  WHERRY_OP(linspace, start, end, steps, options);
  check(steps >= 0, "the number of steps is negative: ", steps);
  const Dtype dtype = options.dtype.value_or(get_default_dtype());
  if (category(dtype) == category(kInt64)) {
    start = std::trunc(start);
    end = std::trunc(end);
  }
  const double step = (end - start) / static_cast<double>(std::max<int64_t>(steps - 1, 1));
  const auto counted = [&](int64_t count, double first, double stride) {
    Tensor range = allocate(Shape{count}, kFloat64, options.device.value_or(kCPU));
    launch(primitives::kArange, {}, {range}, {first, stride});
    return range;
  };
  // Each half counts from its own end, so that both ends are exact.
  const Tensor values = counted(steps, start, step);
  if (const int64_t half = steps / 2; half > 0) {
    const Tensor backwards = alias(counted(half, end, -step), {Shape{half}, Shape{-1}, half - 1});
    launch(primitives::kCopy, {backwards}, {alias(values, {Shape{half}, Shape{1}, steps - half})});
  }
  return finished(to(values, dtype), options);
}

Tensor eye(int64_t n, std::optional<int64_t> m, TensorOptions options) {
  WHERRY_OP(eye, n, m, options);
  const Tensor result = zeros({n, m.value_or(n)}, {options.dtype, options.device});
  fill_(diagonal(result), 1);
  return finished(result, options);
}

Tensor from_blob(void* data, const Shape& size, Dtype dtype, std::function<void()> deleter) {
  Shape strides = size;
  for (int64_t dim = size.size() - 1, stride = 1; dim >= 0; --dim) {
    strides[dim] = stride;
    if (__builtin_mul_overflow(stride, size[dim], &stride)) break;  // `borrow` refuses the shape.
  }
  return from_blob(data, size, strides, dtype, std::move(deleter));
}

Tensor from_blob(void* data, const Shape& size, const Shape& strides, Dtype dtype,
                 std::function<void()> deleter) {
  const OpScope scope("from_blob");
  return bring_in([&] {
    return borrow(data, {size, strides}, dtype, /*read_only=*/false, std::move(deleter));
  });
}

Tensor detail::copy_from_host(const void* data, const Shape& size, Dtype stored,
                              TensorOptions options) {
  if (!options.device && thread_state.op == nullptr) options.device = get_default_device();
  const OpScope scope("tensor");
  return bring_in([&] {
    const Tensor source = from_blob(const_cast<void*>(data), size, stored);
    return finished(copy_(allocate_as(size, options, stored), source), options);
  });
}

}  // namespace wherry
