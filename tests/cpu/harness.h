// Calls CPU kernels through the C interface, on arrays that are read and written as doubles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/backend/kernel.h"

namespace wherry::cpu::testing {

using Shape = std::vector<std::int64_t>;

/// A strided window on shared memory.
struct Array {
  /// An optional operand that is left out.
  Array() = default;
  /// Dense, and full of a byte pattern that no kernel should leave.
  Array(WherryDtype dtype, Shape shape);
  Array(WherryDtype dtype, Shape shape, const std::vector<double>& values);

  /// Uniform in [low, high), then rounded or truncated to the dtype. Each call draws afresh.
  static Array random(WherryDtype dtype, Shape shape, double low = -2, double high = 2);

  Array transposed(int first, int second) const;
  /// `count` elements of an axis. The step may be 0 or negative.
  Array sliced(int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1) const;
  Array broadcast(const Shape& wanted) const;

  std::int64_t count() const;
  /// Elements are numbered in row-major order.
  std::byte* address(std::int64_t index) const;
  double operator[](std::int64_t index) const;
  void set(std::int64_t index, double value) const;
  std::vector<double> values() const;

  WherryDtype dtype = kWherryFloat32;
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
  std::shared_ptr<std::vector<std::byte>> memory;
};

struct Outcome {
  WherryStatus status;
  std::string message;
};

using Arrays = std::vector<Array>;
using Attributes = std::vector<WherryAttribute>;

/// Runs `body` for each target that the processor has. Launches inside it use that target.
void on_each_target(const std::function<void()>& body);

Outcome try_launch(std::string_view name, const Arrays& inputs, const Arrays& outputs,
                   const Attributes& attributes = {});

/// Expects the kernel to succeed.
void launch(std::string_view name, const Arrays& inputs, const Arrays& outputs,
            const Attributes& attributes = {});

/// Launches on one, two and three threads, each time from the outputs' present contents.
void expect_same_bits_on_any_threads(std::string_view name, const Arrays& inputs,
                                     const Arrays& outputs, const Attributes& attributes = {});

/// The distance from 1 to the next value of the dtype, and 0 if it is not floating.
double epsilon(WherryDtype dtype);

/// Expects each element within `tolerance * (floor + |expected|)`. NaN matches NaN.
void expect_close(const Array& actual, const std::vector<double>& expected, double tolerance,
                  double floor = 1);

}  // namespace wherry::cpu::testing
