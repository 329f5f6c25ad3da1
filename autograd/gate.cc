#include "autograd/gate.h"

#include <map>
#include <mutex>

#include "profiler/spans.h"
#include "tensor/check.h"

namespace wherry::detail {
namespace {

/// Filled while libraries load, and only read afterwards.
std::map<std::string_view, Op>& registry() {
  static auto* const ops = new std::map<std::string_view, Op>;
  return *ops;
}

/// One for each argument, and for each tensor of a list. What is no tensor has no dimensions.
std::vector<Shape> shapes_of(std::span<const Value> arguments) {
  std::vector<Shape> shapes;
  if (!profiler::wants_shapes()) return shapes;
  const auto add = [&](const Tensor* tensor) {
    shapes.push_back(tensor != nullptr && tensor->defined() ? tensor->shape() : Shape());
  };
  for (const Value& argument : arguments) {
    if (const auto* const list = std::get_if<std::vector<Tensor>>(&argument)) {
      for (const Tensor& tensor : *list) add(&tensor);
    } else {
      add(std::get_if<Tensor>(&argument));
    }
  }
  return shapes;
}

/// These come and are replaced at any time.
struct CustomOps {
  std::mutex mutex;
  std::map<std::string_view, const Op*> by_name;
};

CustomOps& installed() {
  static auto* const ops = new CustomOps;
  return *ops;
}

const Op& find_installed(std::string_view name) {
  const std::scoped_lock lock(installed().mutex);
  const auto entry = installed().by_name.find(name);
  check<NotImplementedError>(entry != installed().by_name.end(), "there is no custom op named ",
                             name, ". Load its library first, with load_library.");
  return *entry->second;
}

}  // namespace

void install_op(const Op& op) {
  const std::scoped_lock lock(installed().mutex);
  installed().by_name[op.name] = &op;
}

const Op* register_op(const Op& op) {
  const auto [entry, is_new] = registry().emplace(op.name, op);
  check(is_new, "two ops are registered as ", op.name, ". Give one a WHERRY_NAMED_OP.");
  return &entry->second;
}

const Op& find_op(std::string_view name) {
  if (name.find("::") != std::string_view::npos) return find_installed(name);
  const auto entry = registry().find(name);
  check<NotImplementedError>(entry != registry().end(), "there is no op named ", name);
  return entry->second;
}

std::vector<const Op*> all_ops() {
  std::vector<const Op*> ops;
  for (const auto& [name, op] : registry()) ops.push_back(&op);
  return ops;
}

// Python's generators let scopes end in any order.
Interceptor::~Interceptor() {
  Interceptor** link = &thread_state.interceptor;
  while (*link != nullptr && *link != this) link = &(*link)->before_;
  if (*link == this) *link = before_;
}

Value Interceptor::proceed(const Op& op, std::span<const Value> arguments) {
  return before_ != nullptr ? before_->intercept(op, arguments) : op.call(arguments);
}

void OpScope::open_span(const char* name) {
  span_ = profiler::open(profiler::Kind::kOp, display_name(name));
}

void OpScope::close_span() const noexcept { profiler::close(span_); }

// The profiler is outside every interceptor, so an op's time includes autocast's conversions.
Value call_intercepted(const Op& op, std::span<const Value> arguments) {
  const profiler::Span span(
      is_profiling()
          ? profiler::open(profiler::Kind::kOp, display_name(op.name), shapes_of(arguments))
          : 0);
  Interceptor* const interceptor = thread_state.interceptor;
  return interceptor != nullptr ? interceptor->intercept(op, arguments) : op.call(arguments);
}

Value Boxing<Tensor>::box(Tensor tensor) {
  return tensor.defined() ? Value(std::move(tensor)) : Value();
}

const Tensor& Boxing<Tensor>::unbox(const Value& value) {
  static constinit const Tensor kUndefined;
  return value.index() == 0 ? kUndefined : std::get<Tensor>(value);
}

const Shape& Boxing<Shape>::unbox(const Value& value) {
  static constinit const Shape kNone;
  return value.index() == 0 ? kNone : std::get<Shape>(value);
}

Value Boxing<Scalar>::box(Scalar scalar) {
  if (scalar.dtype() == kBool) return scalar.to<bool>();
  if (scalar.dtype() == kInt64) return scalar.to<std::int64_t>();
  if (scalar.is_complex()) return BoxedComplex{scalar.real(), scalar.imag()};
  return scalar.to<double>();
}

Scalar Boxing<Scalar>::unbox(const Value& value) {
  if (const auto* const flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* const integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* const real = std::get_if<double>(&value)) return *real;
  const auto [real, imag] = std::get<BoxedComplex>(value);
  return Scalar::complex(real, imag);
}

Value Boxing<Operand>::box(const Operand& operand) {
  if (operand.is_tensor()) return operand.tensor();
  return operand.defined() ? Boxing<Scalar>::box(operand.scalar()) : Value();
}

Operand Boxing<Operand>::unbox(const Value& value) {
  if (const auto* const tensor = std::get_if<Tensor>(&value)) return *tensor;
  return value.index() == 0 ? Operand() : Boxing<Scalar>::unbox(value);
}

}  // namespace wherry::detail
