// One way to call a public op from Python.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "bindings/values.h"

namespace wherry::detail {
struct CustomOpRecord;
}

namespace wherry::bindings {

/// The arguments of a vectorcall.
struct Call {
  PyObject* const* arguments;
  Py_ssize_t positional_count;
  PyObject* keywords;  ///< A tuple of names, or null.
};

/// Python's view of an op's parameters, written as in a `def`:
///
///   "sum(input, dim=None, keepdim=False, *, dtype=None)"
///
/// The name is the registered one, and Python's is the part before any dot. The parameters are the
/// op's, in its order, and their types are the op's too. Besides:
/// - A default is None, True, False, a number or a 'string'. Only with None does None pass.
/// - `*size` takes a shape as one sequence or as several integers.
/// - `[size]` takes a shape as a sequence only, where one integer would more likely be a mistake.
/// - `**options` takes the fields of TensorOptions.
/// - Parameters beyond the op's are hints. One that defaults to None takes None alone, and one that
///   defaults to a bool takes either.
///
/// An op that gives several tensors may name them, as in `"qr(A, mode='reduced') -> Q, R"`.
class Signature {
 public:
  using Values = absl::InlinedVector<detail::Value, 6>;

  explicit Signature(std::string_view text);
  explicit Signature(const detail::CustomOpRecord& op);

  /// Fills `values` if the call fits. If it does not, and `why` is given, says why there.
  bool bind(const Call& call, Values& values, std::string* why) const;

  /// Where an argument of a call that fits went.
  struct Place {
    int parameter;
    /// Its position in a shape that was spread over several arguments.
    std::optional<int> position;
  };
  Place place_of(const Call& call, int argument) const;

  const detail::Op& op() const { return *op_; }
  std::string_view name() const;
  /// The named tuple or the list in which the op's results come, or null.
  PyTypeObject* result_type() const { return result_type_; }
  /// The parameters as a `def` would have them, with or without annotations.
  std::string parameters(bool annotated) const;

 private:
  struct Parameter {
    std::string name;
    PyObject* interned_name;
    detail::Kind kind;
    std::string default_text;  ///< Empty if the parameter is required.
    detail::Value default_value;
    bool takes_none = false;
    bool is_variadic = false;
    bool needs_sequence = false;
  };

  void add_parameter(std::string_view text, detail::Kind kind);
  /// The parameter's position, or -1.
  int find(PyObject* keyword) const;
  bool bind_one(int at, PyObject* object, Values& values) const;

  const detail::Op* op_;
  std::vector<Parameter> parameters_;
  PyTypeObject* result_type_ = nullptr;
  int positional_count_ = -1;
  int options_at_ = -1;  ///< Where the options start among the parameters, if they do.
};

}  // namespace wherry::bindings
