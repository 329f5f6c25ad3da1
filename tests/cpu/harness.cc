#include "tests/cpu/harness.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "cpu/kernel.h"
#include "cpu/targets.h"
#include "wherry/threads.h"

namespace wherry::cpu::testing {
namespace {

std::string_view chosen_target;

std::vector<WherryTensor> describe(const Arrays& arrays) {
  std::vector<WherryTensor> tensors;
  for (const Array& array : arrays) {
    tensors.push_back({.buffer = array.memory ? array.memory->data() : nullptr,
                       .byte_offset = array.offset * size_of(array.dtype),
                       .shape = array.shape.data(),
                       .strides = array.strides.data(),
                       .rank = array.memory ? static_cast<int>(array.shape.size()) : -1,
                       .dtype = static_cast<std::int16_t>(array.dtype),
                       .on_host = 1});
  }
  return tensors;
}

std::vector<std::vector<std::byte>> contents(const Arrays& arrays) {
  std::vector<std::vector<std::byte>> copies;
  for (const Array& array : arrays) {
    copies.push_back(array.memory ? *array.memory : std::vector<std::byte>());
  }
  return copies;
}

}  // namespace

Array::Array(WherryDtype dtype, Shape shape) : dtype(dtype), shape(std::move(shape)) {
  int64_t stride = 1;
  for (auto size = this->shape.rbegin(); size != this->shape.rend(); ++size) {
    strides.insert(strides.begin(), stride);
    stride *= *size;
  }
  const auto pattern = static_cast<std::byte>(dtype == kWherryBool ? 1 : 0x7B);
  memory = std::make_shared<std::vector<std::byte>>(stride * size_of(dtype), pattern);
  memory->reserve(1);  // Not even an empty tensor lies at a null address.
}

Array::Array(WherryDtype dtype, Shape shape, const std::vector<double>& values)
    : Array(dtype, std::move(shape)) {
  for (int64_t i = 0, n = count(); i < n; ++i) set(i, values.at(i));
}

Array Array::random(WherryDtype dtype, Shape shape, double low, double high) {
  static std::mt19937_64 engine(1);
  Array array(dtype, std::move(shape));
  for (int64_t i = 0, n = array.count(); i < n; ++i) {
    array.set(i, low + (high - low) * static_cast<double>(engine() >> 11) * 0x1p-53);
  }
  return array;
}

Array Array::transposed(int first, int second) const {
  Array view = *this;
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

Array Array::sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  Array view = *this;
  view.offset += start * strides[axis];
  view.shape[axis] = count;
  view.strides[axis] *= step;
  return view;
}

Array Array::broadcast(const Shape& wanted) const {
  Array view = *this;
  view.shape = wanted;
  view.strides.assign(wanted.size() - shape.size(), 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    view.strides.push_back(shape[axis] == 1 ? 0 : strides[axis]);
  }
  return view;
}

int64_t Array::count() const {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

std::byte* Array::address(int64_t index) const {
  int64_t position = offset;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
    position += index % shape[axis] * strides[axis];
  }
  return memory->data() + position * size_of(dtype);
}

double Array::operator[](int64_t index) const {
  return switch_dtype(dtype, [&]<class T>() {
    return static_cast<double>(static_cast<Wide<T>>(*reinterpret_cast<T*>(address(index))));
  });
}

void Array::set(int64_t index, double value) const {
  switch_dtype(dtype, [&]<class T>() {
    *reinterpret_cast<T*>(address(index)) = static_cast<T>(static_cast<Wide<T>>(value));
  });
}

std::vector<double> Array::values() const {
  std::vector<double> all(count());
  for (int64_t i = 0, n = count(); i < n; ++i) all[i] = (*this)[i];
  return all;
}

void on_each_target(const std::function<void()>& body) {
  for (const std::string_view target : available_targets()) {
    SCOPED_TRACE(target);
    chosen_target = target;
    body();
  }
  chosen_target = {};
}

Outcome try_launch(std::string_view name, const Arrays& inputs, const Arrays& outputs,
                   const Attributes& attributes) {
  const auto kernel = find_kernel(name, chosen_target.empty() ? current_target() : chosen_target);
  if (kernel == nullptr) return {kWherryFailed, "there is no such kernel"};
  const std::vector<WherryTensor> from = describe(inputs);
  const std::vector<WherryTensor> to = describe(outputs);
  char message[kWherryMessageSize] = "";
  const WherryCall call = {.inputs = from.data(),
                           .outputs = to.data(),
                           .attributes = attributes.data(),
                           .input_count = static_cast<int>(from.size()),
                           .output_count = static_cast<int>(to.size()),
                           .attribute_count = static_cast<int>(attributes.size()),
                           .message = message};
  const WherryStatus status = kernel(&call);
  return {status, message};
}

void launch(std::string_view name, const Arrays& inputs, const Arrays& outputs,
            const Attributes& attributes) {
  const Outcome outcome = try_launch(name, inputs, outputs, attributes);
  EXPECT_EQ(outcome.status, kWherryOk) << name << ": " << outcome.message;
}

void expect_same_bits_on_any_threads(std::string_view name, const Arrays& inputs,
                                     const Arrays& outputs, const Attributes& attributes) {
  const int threads_before = get_num_threads();
  const auto initial = contents(outputs);
  set_num_threads(1);
  launch(name, inputs, outputs, attributes);
  const auto alone = contents(outputs);
  for (const int threads : {2, 3}) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].memory) *outputs[i].memory = initial[i];
    }
    set_num_threads(threads);
    launch(name, inputs, outputs, attributes);
    EXPECT_TRUE(contents(outputs) == alone) << name << " differs on " << threads << " threads";
  }
  set_num_threads(threads_before);
}

double epsilon(WherryDtype dtype) {
  if (dtype == kWherryFloat64) return 0x1p-52;
  if (dtype == kWherryFloat32) return 0x1p-23;
  if (dtype == kWherryFloat16) return 0x1p-10;
  return dtype == kWherryBFloat16 ? 0x1p-7 : 0;
}

void expect_close(const Array& actual, const std::vector<double>& expected, double tolerance,
                  double floor) {
  ASSERT_EQ(actual.count(), expected.size());
  for (int64_t i = 0, n = actual.count(); i < n; ++i) {
    const double got = actual[i];
    const double wanted = expected[i];
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (std::isinf(wanted) || !(std::abs(got - wanted) <= tolerance * (floor + std::abs(wanted)))) {
      FAIL() << "element " << i << " of shape " << ::testing::PrintToString(actual.shape)
             << " and dtype " << actual.dtype << " is " << got << ", not " << wanted;
    }
  }
}

}  // namespace wherry::cpu::testing
