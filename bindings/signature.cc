#include "bindings/signature.h"

#include <algorithm>
#include <string>
#include <vector>

#include "autograd/custom_op.h"
#include "bindings/results.h"
#include "tensor/check.h"

namespace wherry::bindings {
namespace {

using detail::join;
using detail::Kind;
using detail::Value;

constexpr int kMaxParameters = 32;

Value parse_default(const std::string& text, Kind kind) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text.starts_with('\'')) return text.substr(1, text.size() - 2);
  if (kind == Kind::kShape) return Shape(std::stoll(text));
  if (kind == Kind::kReal || text.find_first_of(".e") != std::string::npos) return std::stod(text);
  return std::int64_t{std::stoll(text)};
}

const char* text_of(PyObject* string) {
  const char* const text = PyUnicode_AsUTF8(string);
  if (text == nullptr) throw PythonErrorSet();
  return text;
}

/// An argument's type. That of a tuple or a list is seldom at fault, so its items' are added.
std::string type_text(PyObject* object) {
  std::string text = Py_TYPE(object)->tp_name;
  if (!PyTuple_Check(object) && !PyList_Check(object)) return text;
  std::vector<const PyTypeObject*> seen;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
    const PyTypeObject* const type = Py_TYPE(PySequence_Fast_GET_ITEM(object, i));
    if (std::find(seen.begin(), seen.end(), type) != seen.end()) continue;
    text += join({seen.empty() ? " of " : " and ", type->tp_name});
    seen.push_back(type);
  }
  return text;
}

/// Says why a call does not fit, if anyone asks.
template <class... Pieces>
bool refuse(std::string* why, const Pieces&... pieces) {
  if (why != nullptr) *why = join({pieces...});
  return false;
}

}  // namespace

Signature::Signature(std::string_view text)
    : op_(&detail::find_op(text.substr(0, text.find('(')))) {
  if (const std::size_t arrow = text.find(" -> "); arrow != std::string_view::npos) {
    result_type_ = named_tuple_type(name(), text.substr(arrow + 4));
    text = text.substr(0, arrow);
  }
  std::string_view rest = text.substr(op_->name.size() + 1, text.size() - op_->name.size() - 2);
  while (!rest.empty()) {
    const std::string_view item = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(rest.size(), item.size() + 2));
    const auto at = static_cast<int>(parameters_.size());
    if (item == "**options") {
      options_at_ = at;
      add_parameter("dtype=None", Kind::kDtype);
      add_parameter("device=None", Kind::kDevice);
      add_parameter("requires_grad=False", Kind::kBool);
      add_parameter("pin_memory=False", Kind::kBool);
      add_parameter("memory_format=None", Kind::kMemoryFormat);
      add_parameter("layout=None", Kind::kOptions);
    } else if (item != "*") {
      add_parameter(item, at < std::ssize(op_->parameters) ? op_->parameters[at] : Kind::kBool);
    }
    if (item.starts_with('*') && positional_count_ < 0) {
      positional_count_ = item == "*" || item == "**options" ? at : at + 1;
    }
  }
  if (positional_count_ < 0) positional_count_ = static_cast<int>(parameters_.size());
  detail::check(
      parameters_.size() >= op_->parameters.size() && parameters_.size() <= kMaxParameters,
      "the signature ", text, " does not fit its op");
}

Signature::Signature(const detail::CustomOpRecord& op)
    : op_(&op), positional_count_(op.signature.positional_count) {
  if (op.code.types[0] == detail::custom_type<std::vector<Tensor>>()) result_type_ = &PyList_Type;
  for (const auto& [name, default_text, default_value, takes_none] : op.signature.parameters) {
    parameters_.push_back({name, checked(PyUnicode_InternFromString(name.c_str())),
                           op.parameters[parameters_.size()], default_text, default_value,
                           takes_none});
  }
}

void Signature::add_parameter(std::string_view text, Kind kind) {
  Parameter& parameter = parameters_.emplace_back();
  parameter.kind = kind;
  parameter.is_variadic = text.starts_with('*');
  if (parameter.is_variadic) text.remove_prefix(1);
  parameter.needs_sequence = text.starts_with('[');
  if (parameter.needs_sequence) text = text.substr(1, text.size() - 2);
  parameter.name = text.substr(0, text.find('='));
  parameter.interned_name = checked(PyUnicode_InternFromString(parameter.name.c_str()));
  if (parameter.name == text) return;
  parameter.default_text = text.substr(parameter.name.size() + 1);
  parameter.default_value = parse_default(parameter.default_text, kind);
  parameter.takes_none = parameter.default_text == "None";
}

int Signature::find(PyObject* keyword) const {
  for (int at = 0; at < std::ssize(parameters_); ++at) {
    if (parameters_[at].interned_name == keyword) return at;
  }
  // As in PyTorch, NumPy's spellings work too.
  std::string_view name = text_of(keyword);
  if (name == "axis") name = "dim";
  if (name == "keepdims") name = "keepdim";
  for (int at = 0; at < std::ssize(parameters_); ++at) {
    if (parameters_[at].name == name) return at;
  }
  return -1;
}

bool Signature::bind_one(int at, PyObject* object, Values& values) const {
  const Parameter& parameter = parameters_[at];
  if (object == Py_None && parameter.takes_none) return true;
  // There is one layout, `strided`, so it says nothing.
  if (parameter.kind == Kind::kOptions)
    return Py_TYPE(object)->tp_name == std::string_view("layout");
  const bool is_hint = at >= std::ssize(op_->parameters) && options_at_ < 0;
  return !(is_hint && parameter.takes_none) && convert(object, parameter.kind, values[at]);
}

bool Signature::bind(const Call& call, Values& values, std::string* why) const {
  const int last = positional_count_ - 1;
  const bool spreads =
      call.positional_count > positional_count_ && last >= 0 && parameters_[last].is_variadic;
  if (call.positional_count > positional_count_ && !spreads) {
    return refuse(why, "takes at most ", positional_count_, " positional arguments but ",
                  call.positional_count, " were given");
  }
  PyObject* given[kMaxParameters];
  std::fill_n(given, parameters_.size(), nullptr);
  std::copy_n(call.arguments, spreads ? positional_count_ : call.positional_count, given);
  for (Py_ssize_t i = 0; call.keywords != nullptr && i < PyTuple_GET_SIZE(call.keywords); ++i) {
    PyObject* const keyword = PyTuple_GET_ITEM(call.keywords, i);
    const int at = find(keyword);
    if (at < 0) return refuse(why, "got an unexpected keyword argument '", text_of(keyword), "'");
    if (given[at] != nullptr) return refuse(why, "got '", parameters_[at].name, "' twice");
    given[at] = call.arguments[call.positional_count + i];
  }

  for (int at = 0; at < std::ssize(parameters_); ++at) {
    const Parameter& parameter = parameters_[at];
    Value& value = values.emplace_back();
    if (given[at] == nullptr) {
      if (parameter.default_text.empty())
        return refuse(why, "needs the argument '", parameter.name, "'");
      if (parameter.default_value.index() != 0) value = parameter.default_value;
    } else if (parameter.needs_sequence && !PyTuple_Check(given[at]) && !PyList_Check(given[at])) {
      return refuse(why, "needs a tuple or a list for '", parameter.name, "'");
    } else if (spreads && at == last) {
      std::optional<Shape> shape = as_shape(call.arguments + at, call.positional_count - at);
      if (!shape) return refuse(why, "needs integers for '", parameter.name, "'");
      value = *std::move(shape);
    } else if (!bind_one(at, given[at], values)) {
      return why != nullptr && refuse(why, "needs ", annotation(parameter.kind), " for '",
                                      parameter.name, "', not ", type_text(given[at]));
    }
  }

  if (options_at_ >= 0) {
    values[options_at_] = TensorOptions{
        .dtype = detail::Boxing<std::optional<Dtype>>::unbox(values[options_at_]),
        .device = detail::Boxing<std::optional<Device>>::unbox(values[options_at_ + 1]),
        .requires_grad = std::get<bool>(values[options_at_ + 2]),
        .pin_memory = std::get<bool>(values[options_at_ + 3]),
        .memory_format = detail::Boxing<std::optional<MemoryFormat>>::unbox(values[options_at_ + 4])
                             .value_or(MemoryFormat::kPreserve)};
  }
  return true;
}

Signature::Place Signature::place_of(const Call& call, int argument) const {
  if (argument >= call.positional_count) {
    return {find(PyTuple_GET_ITEM(call.keywords, argument - call.positional_count))};
  }
  const int last = positional_count_ - 1;
  if (call.positional_count <= positional_count_ || argument < last) return {argument};
  return {last, argument - last};
}

std::string_view Signature::name() const { return detail::display_name(op_->name); }

std::string Signature::parameters(bool annotated) const {
  std::string text;
  for (int at = 0; at < std::ssize(parameters_); ++at) {
    const Parameter& parameter = parameters_[at];
    if (at > 0) text += ", ";
    if (at == positional_count_ && (at == 0 || !parameters_[at - 1].is_variadic)) text += "*, ";
    text += join({parameter.is_variadic ? "*" : "", parameter.name});
    if (annotated)
      text += join({": ", annotation(parameter.kind), parameter.takes_none ? " | None" : ""});
    if (!parameter.default_text.empty())
      text += join({annotated ? " = " : "=", parameter.default_text});
  }
  return text;
}

}  // namespace wherry::bindings
