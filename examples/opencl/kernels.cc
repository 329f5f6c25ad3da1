// Each function here keeps the contract of its name in Wherry's tensor/primitives.h, by launching
// its namesake in kernels.cl.
#include "kernels.h"

#include <algorithm>

#include "operands.h"

namespace opencl {
namespace {

struct Formula {
  const char* name;
  const char* expression;  ///< Of the operands a, b and c.
  bool takes_integers = true;
};

// None has a kernel for its derivative, so Wherry computes those with these same formulas.
constexpr Formula kFormulas[] = {
    {"abs", "a <= 0 ? 0 - a : a"},
    {"add", "a + b"},
    {"bitwise_and", "(long)a & (long)b"},
    {"bitwise_or", "(long)a | (long)b"},
    {"div", "a / b", false},
    {"eq", "a == b"},
    {"exp", "exp(a)", false},
    {"ge", "a >= b"},
    {"gt", "a > b"},
    {"isnan", "a != a"},
    {"le", "a <= b"},
    {"log", "log(a)", false},
    {"lt", "a < b"},
    {"maximum", "a != a || a > b ? a : b"},
    {"minimum", "a != a || a < b ? a : b"},
    {"mul", "a * b"},
    {"mul_add", "a + b * c"},
    {"ne", "a != b"},
    {"neg", "-a"},
    {"reciprocal", "1 / a", false},
    {"relu", "a < 0 ? 0 : a"},
    {"rsqrt", "1 / sqrt(a)", false},
    {"sigmoid", "1 / (1 + exp(-a))", false},
    {"sqrt", "sqrt(a)", false},
    {"square", "a * a"},
    {"sub", "a - b"},
    {"tanh", "fabs(a) > 10 ? sign(a) : tanh(a)", false},  // A driver's may never reach 1.
    {"where", "a != 0 ? b : c"},
};
constexpr cl_int kIdentity = -1;

Number number_for(int64_t dtype) {
  if (dtype != kWherryFloat32 && dtype != kWherryInt64) decline("it computes in float32 or int64");
  return dtype == kWherryFloat32 ? Number::kFloat : Number::kLong;
}

void apply(const WherryCall& call, cl_int formula, Number number,
           std::span<const WherryTensor> inputs, const WherryTensor& result) {
  const Shape shape = shape_of(result);
  std::array<Operand, 3> operands;
  for (std::size_t at = 0; at < inputs.size(); ++at)
    operands.at(at) = operand_of(inputs[at], shape);
  run(call, "elementwise", number, count_of(result), formula, shape, operands[0], operands[1],
      operands[2], operand_of(result));
}

template <cl_int At>
void elementwise(const WherryCall& call) {
  apply(call, At, number_for(call.attributes[0].integer), std::span(call.inputs, call.input_count),
        call.outputs[0]);
}

void copy(const WherryCall& call) {
  WherryTensor source = call.inputs[0];
  WherryTensor result = call.outputs[0];
  // Within one dtype the bits are moved as integers, which serves the dtypes that OpenCL lacks.
  if (source.dtype == result.dtype && is_floating(source)) {
    const int width = width_of(source);
    source.dtype = result.dtype = width == 2   ? kWherryInt16
                                  : width == 4 ? kWherryInt32
                                               : kWherryInt64;
  }
  if (source.dtype == kWherryFloat64) require_float32(result);
  const Number number = is_floating(source) ? Number::kFloat : Number::kLong;
  apply(call, kIdentity, number, {&source, 1}, result);
}

template <bool IsMax>
void reduce(const WherryCall& call) {
  const WherryTensor& x = call.inputs[0];
  const WherryTensor& result = call.outputs[0];
  const Shape kept = shape_of(result);
  Shape reduced = shape_of(x);
  for (int axis = 0; axis < x.rank; ++axis) {
    if (result.shape[axis] != 1) reduced.sizes[axis] = 1;
  }
  run(call, IsMax ? "find_max" : "find_sum", is_floating(x) ? Number::kFloat : Number::kLong,
      count_of(result), kept, reduced, cl_long{count_of(x) / count_of(result)}, operand_of(x),
      operand_of(result));
}

void matmul(const WherryCall& call) {
  const WherryTensor& result = call.outputs[0];
  require_float32(result);
  const Shape shape = shape_of(result);
  const int rows = result.rank - 2;
  const int columns = result.rank - 1;
  // With their inner axes taken out, both factors broadcast to the result.
  Operand a = operand_of(call.inputs[0]);
  Operand b = operand_of(call.inputs[1]);
  const cl_long a_step = std::exchange(a.layout.strides[columns], 0);
  const cl_long b_step = std::exchange(b.layout.strides[rows], 0);
  run(call, "matmul", Number::kFloat, count_of(result), shape,
      cl_long{call.inputs[0].shape[columns]}, a_step, b_step, a, b,
      operand_of(call.inputs[2], shape), flat(result));
}

void check_targets(const WherryCall& call, const WherryTensor& targets, int64_t classes) {
  std::vector<int64_t> values(count_of(targets));
  device_at(call.device_index)
      .download(values.data(), {call.device_index, targets.buffer, targets.byte_offset},
                std::ssize(values) * width_of(targets));
  for (const int64_t target : values) {
    if ((target >= 0 && target < classes) || target == call.attributes[0].integer) continue;
    throw Failure{kWherryBadIndex, "target " + std::to_string(target) + " is out of bounds for " +
                                       std::to_string(classes) + " classes"};
  }
}

void cross_entropy(const WherryCall& call) {
  const WherryTensor& logits = call.inputs[0];
  require_float32(logits);
  check_targets(call, call.inputs[1], logits.shape[1]);
  run(call, "cross_entropy", Number::kFloat, logits.shape[0], cl_long{logits.shape[1]},
      cl_long{call.attributes[0].integer}, flat(logits), flat(call.inputs[1]),
      flat(call.outputs[0]), flat(call.outputs[1]));
}

void cross_entropy_backward(const WherryCall& call) {
  const WherryTensor& logits = call.inputs[1];
  run(call, "cross_entropy_backward", Number::kFloat, count_of(logits), cl_long{logits.shape[1]},
      cl_long{call.attributes[0].integer}, operand_of(call.inputs[0]), flat(logits),
      flat(call.inputs[2]), flat(call.inputs[3]), flat(call.outputs[0]));
}

/// An optimizer's step, with as many settings and buffers as its rule in formulas/updates.h.
template <int Settings, int... Buffers>
void update(const WherryCall& call, const char* name) {
  std::ranges::for_each(std::span(call.outputs, call.output_count), require_float32);
  const auto* const rows = host_data<double>(call.inputs[0]);
  for (int64_t at = 0; at < call.input_count - 1; ++at) {
    std::array<cl_float, Settings> settings;
    std::copy_n(rows + at * Settings, Settings, settings.begin());
    const WherryTensor* const state = call.outputs + at * (1 + sizeof...(Buffers));
    run(call, name, Number::kFloat, count_of(state[0]), settings, flat(call.inputs[1 + at]),
        flat(state[0]), flat(state[1 + Buffers])...);
  }
}

void sgd_update(const WherryCall& call) { update<6, 0>(call, "sgd_update"); }
void adam_update(const WherryCall& call) { update<10, 0, 1, 2>(call, "adam_update"); }

template <void (*Body)(const WherryCall&)>
WherryStatus kernel(const WherryCall* call) {
  return guarded(call->message, [&] { Body(*call); });
}

template <cl_int... At>
std::vector<WherryNamedKernel> all_kernels(std::integer_sequence<cl_int, At...> /*formulas*/) {
  return {{"adam_update", kernel<adam_update>},
          {"copy", kernel<copy>},
          {"cross_entropy", kernel<cross_entropy>},
          {"cross_entropy_backward", kernel<cross_entropy_backward>},
          {"matmul", kernel<matmul>},
          {"max", kernel<reduce<true>>},
          {"sgd_update", kernel<sgd_update>},
          {"sum", kernel<reduce<false>>},
          {kFormulas[At].name, kernel<elementwise<At>>}...};
}

}  // namespace

const std::vector<WherryNamedKernel>& kernels() {
  static const auto all = all_kernels(std::make_integer_sequence<cl_int, std::size(kFormulas)>());
  return all;
}

// One kernel switches among all the formulas, since a driver takes long over each that it compiles.
std::string program_source() {
  std::string source = "T compute(int formula, T a, T b, T c) {\n  switch (formula) {\n";
  for (int at = 0; const auto& [name, expression, takes_integers] : kFormulas) {
    const std::string line = "case " + std::to_string(at++) + ": return " + expression + ";\n";
    source += takes_integers ? line : "#ifdef FLOATING\n" + line + "#endif\n";
  }
  return source + "default: return a;\n  }\n}\n" + kernel_source();
}

}  // namespace opencl
