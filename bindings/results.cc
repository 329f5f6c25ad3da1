#include "bindings/results.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "tensor/check.h"

namespace wherry::bindings {
namespace {

/// A type points into its description for as long as the process lives.
struct NamedTuple {
  std::string name;
  std::vector<std::string> field_names;
  std::vector<PyStructSequence_Field> fields;
  PyTypeObject* type = nullptr;
};

}  // namespace

PyTypeObject* named_tuple_type(std::string_view name, std::string_view fields) {
  static auto* const known = new std::map<std::string, NamedTuple>;
  NamedTuple& tuple = (*known)[std::string(name)];
  if (tuple.type != nullptr) return tuple.type;

  tuple.name = detail::join({"wherry.return_types.", name});
  tuple.field_names = absl::StrSplit(std::string(fields), ", ");
  for (const std::string& field : tuple.field_names) tuple.fields.push_back({field.c_str()});
  tuple.fields.emplace_back();
  const std::string doc = detail::join({"What `", name, "` gives: ", fields, "."});
  PyStructSequence_Desc description = {tuple.name.c_str(), doc.c_str(), tuple.fields.data(),
                                       static_cast<int>(tuple.field_names.size())};
  tuple.type = PyStructSequence_NewType(&description);
  checked(reinterpret_cast<PyObject*>(tuple.type));
  return tuple.type;
}

void list_result_type(PyObject* module, const std::string& name, PyTypeObject* type) {
  const Owned types = own(PyObject_GetAttrString(module, "result_types"));
  PyDict_SetItemString(types.get(), name.c_str(), reinterpret_cast<PyObject*>(type));
}

PyObject* to_python(detail::Value&& value, PyTypeObject* type) {
  Owned result = own(to_python(std::move(value)));
  if (type == nullptr) return result.release();
  return checked(PyObject_CallOneArg(reinterpret_cast<PyObject*>(type), result.get()));
}

}  // namespace wherry::bindings
