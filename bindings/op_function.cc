#include "bindings/op_function.h"

#include <structmember.h>

#include <string>
#include <vector>

#include "bindings/free_numbers.h"
#include "bindings/results.h"
#include "bindings/signature.h"
#include "tensor/check.h"

namespace wherry::bindings {
namespace {

using detail::join;
using detail::Kind;

/// Shared by an op's function and its method. These live as long as the process.
struct Overloads {
  std::string name;
  std::string doc;
  std::vector<Signature> signatures;
  unsigned places = kPrivate;
};

struct OpObject {
  PyObject_HEAD vectorcallfunc vectorcall;
  Overloads* overloads;
};

Overloads& overloads_of(PyObject* self) { return *reinterpret_cast<OpObject*>(self)->overloads; }

bool is_custom(PyObject* self) { return overloads_of(self).name.find("::") != std::string::npos; }

/// A remark for the error, if one of the keywords is PyTorch's and not ours.
std::string remark_on_keywords(const std::string& op, PyObject* keywords) {
  if (keywords == nullptr) return "";
  const Owned missing = own(PyImport_ImportModule("wherry._compat.missing"));
  const Owned remark =
      own(PyObject_CallMethod(missing.get(), "explain_keywords", "sO", op.c_str(), keywords));
  const char* const text = PyUnicode_AsUTF8(remark.get());
  if (text == nullptr) throw PythonErrorSet();
  return text;
}

[[noreturn]] void fail_call(const Overloads& overloads, const Call& call) {
  const detail::Unwatched unwatched;
  std::string message =
      overloads.signatures.size() > 1 ? overloads.name + "() fits none of its forms:" : "";
  for (const Signature& signature : overloads.signatures) {
    Signature::Values values;
    std::string why;
    signature.bind(call, values, &why);
    message += overloads.signatures.size() > 1
                   ? join({"\n  ", overloads.name, "(", signature.parameters(false), ") ", why})
                   : join({overloads.name, "() ", why});
  }
  throw TypeError(message + remark_on_keywords(overloads.name, call.keywords));
}

/// Whether the call has `out=`, and is of a function that makes new tensors.
bool gives_out(PyObject* self, PyObject* keywords) {
  if (keywords == nullptr || Py_TYPE(self)->tp_descr_get != nullptr ||
      overloads_of(self).name.ends_with('_')) {
    return false;
  }
  const Owned out = own(PyUnicode_FromString("out"));
  return PySequence_Contains(keywords, out.get()) == 1;
}

/// No signature has `out` or PyTorch's older spellings, so that they cost other calls nothing. The
/// function `call` of a Python module deals with each.
PyObject* call_through(const char* module_name, PyObject* self, const Call& call) {
  const Owned module = own(PyImport_ImportModule(module_name));
  const Owned function = own(PyObject_GetAttrString(module.get(), "call"));
  const Owned bound = own(PyMethod_New(function.get(), self));
  return PyObject_Vectorcall(bound.get(), call.arguments, call.positional_count, call.keywords);
}

/// Calls the first overload that fits, with its free sizes kept free. Null if none fits.
[[gnu::cold]] PyObject* call_recorded(PyObject* self, const Call& call) {
  FreeArguments free;
  std::vector<PyObject*> plain(call.positional_count +
                               (call.keywords != nullptr ? PyTuple_GET_SIZE(call.keywords) : 0));
  for (int at = 0; at < std::ssize(plain); ++at) plain[at] = free.plain(call.arguments[at], at);
  for (const Signature& signature : overloads_of(self).signatures) {
    Signature::Values values;
    if (!signature.bind({plain.data(), call.positional_count, call.keywords}, values, nullptr))
      continue;
    if (signature.op().result == Kind::kBool && !is_custom(self))
      return call_through("wherry.static._answers", self, call);
    const std::span<const Kind> kinds = signature.op().parameters;
    for (auto& [argument, position, number] : free.found()) {
      const Signature::Place place = signature.place_of(call, argument);
      argument = place.parameter;
      position = place.position.value_or(position);
      if (argument < std::ssize(kinds) && kinds[argument] != Kind::kDevice &&
          kinds[argument] != Kind::kOptions)
        continue;
      current_recorder()->pin(number);
      number.value.reset();
    }
    free.announce();
    return to_python(signature.op().call(values), signature.result_type());
  }
  return nullptr;
}

PyObject* call_op(PyObject* self, PyObject* const* arguments, std::size_t count,
                  PyObject* keywords) {
  return guarded([&] {
    const Call call{arguments, PyVectorcall_NARGS(count), keywords};
    if (current_recorder() == nullptr) {
      for (const Signature& signature : overloads_of(self).signatures) {
        Signature::Values values;
        if (signature.bind(call, values, nullptr)) {
          return to_python(signature.op().call(values), signature.result_type());
        }
      }
    } else if (PyObject* const result = call_recorded(self, call)) {
      return result;
    }
    if (gives_out(self, keywords)) return call_through("wherry._out", self, call);
    Owned respelled = own(call_through("wherry._compat.spellings", self, call));
    if (respelled.get() != Py_NotImplemented) return respelled.release();
    fail_call(overloads_of(self), call);
  });
}

PyObject* string_of(std::string_view text) {
  return PyUnicode_FromStringAndSize(text.data(), static_cast<Py_ssize_t>(text.size()));
}

PyObject* get_name(PyObject* self, void* /*closure*/) { return string_of(overloads_of(self).name); }

PyObject* get_doc(PyObject* self, void* /*closure*/) {
  const Overloads& overloads = overloads_of(self);
  std::string doc;
  for (const Signature& signature : overloads.signatures) {
    doc += join({overloads.name, "(", signature.parameters(false), ")\n"});
  }
  return string_of(join({doc, "\n", overloads.doc}));
}

PyObject* get_signature(PyObject* self, void* /*closure*/) {
  const std::string source = join({"__import__('inspect').signature(lambda ",
                                   overloads_of(self).signatures[0].parameters(false), ": None)"});
  const Owned globals(PyDict_New());
  return globals ? PyRun_String(source.c_str(), Py_eval_input, globals.get(), globals.get())
                 : nullptr;
}

/// PyTorch's programs name the only overload of a custom op as `ops.space.name.default`.
PyObject* get_default(PyObject* self, void* /*closure*/) {
  if (is_custom(self)) return Py_NewRef(self);
  return PyErr_Format(PyExc_AttributeError, "only a custom op has 'default', and %R is none", self);
}

/// For the tests and the type stubs: the registered name, the annotated parameters and the
/// annotation of the result of each overload.
PyObject* get_forms(PyObject* self, void* /*closure*/) {
  return guarded([&] {
    Owned forms = own(PyList_New(0));
    for (const Signature& signature : overloads_of(self).signatures) {
      const Kind result = signature.op().result;
      const Owned form = own(Py_BuildValue("(NNs)", string_of(signature.op().name),
                                           string_of(signature.parameters(true)),
                                           signature.result_type() != nullptr ? "Any"
                                           : result == Kind::kTensors         ? "tuple[Tensor, ...]"
                                                                      : annotation(result)));
      PyList_Append(forms.get(), form.get());
    }
    return forms.release();
  });
}

/// Pickles by name.
PyObject* reduce(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    const char* const name = overloads_of(self).name.c_str();
    if (is_custom(self)) {
      const Owned ops = own(PyImport_ImportModule("wherry.ops"));
      return Py_BuildValue("N(s)", PyObject_GetAttrString(ops.get(), "_find"), name);
    }
    const bool is_method = Py_TYPE(self)->tp_descr_get != nullptr;
    if (!is_method) return string_of(name);
    return Py_BuildValue("O(Os)", PyDict_GetItemString(PyEval_GetBuiltins(), "getattr"),
                         tensor_type, name);
  });
}

PyObject* represent(PyObject* self) {
  return PyUnicode_FromFormat("<wherry op %s>", overloads_of(self).name.c_str());
}

PyObject* bind_to_tensor(PyObject* self, PyObject* tensor, PyObject* /*type*/) {
  return tensor == nullptr ? Py_NewRef(self) : PyMethod_New(self, tensor);
}

/// As with built-ins, a function that is stored in a class does not become its method.
PyTypeObject* make_type(bool is_method) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(OpObject, vectorcall), READONLY}, {}};
  static PyGetSetDef properties[] = {{"__name__", get_name},
                                     {"__qualname__", get_name},
                                     {"__doc__", get_doc},
                                     {"_forms", get_forms},
                                     {"__signature__", get_signature},
                                     {"default", get_default},
                                     {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS}, {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_repr, reinterpret_cast<void*>(represent)},
                         {Py_tp_members, members},
                         {Py_tp_getset, properties},
                         {Py_tp_methods, methods},
                         {is_method ? Py_tp_descr_get : 0, reinterpret_cast<void*>(bind_to_tensor)},
                         {}};
  const auto flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE |
                     Py_TPFLAGS_DISALLOW_INSTANTIATION |
                     (is_method ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec = {is_method ? "wherry._core.OpMethod" : "wherry._core.OpFunction",
                      sizeof(OpObject), 0, static_cast<unsigned>(flags), slots};
  return reinterpret_cast<PyTypeObject*>(checked(PyType_FromSpec(&spec)));
}

Owned make_object(Overloads* overloads, bool is_method) {
  static PyTypeObject* const function_type = make_type(false);
  static PyTypeObject* const method_type = make_type(true);
  PyTypeObject* const type = is_method ? method_type : function_type;
  Owned self = own(type->tp_alloc(type, 0));
  reinterpret_cast<OpObject*>(self.get())->vectorcall = call_op;
  reinterpret_cast<OpObject*>(self.get())->overloads = overloads;
  return self;
}

void set_op(void* owner, const std::string& name, Overloads* overloads) {
  const Owned self = make_object(overloads, owner == tensor_type);
  if (PyObject_SetAttrString(static_cast<PyObject*>(owner), name.c_str(), self.get()) < 0) {
    throw PythonErrorSet();
  }
}

Overloads* find_overloads(PyObject* module, const std::string& name) {
  PyObject* const found = PyDict_GetItemString(PyModule_GetDict(module), name.c_str());
  return found != nullptr ? &overloads_of(found) : nullptr;
}

void expose(PyObject* module, const std::string& name, Overloads* overloads) {
  set_op(module, name, overloads);
  if ((overloads->places & kFunction) != 0) publish(module, name);
  if ((overloads->places & kMethod) != 0) set_op(tensor_type, name, overloads);
}

void bind_op(PyObject* module, const OpBinding& binding) {
  Signature signature(binding.signature);
  const std::string name(signature.name());
  if (signature.result_type() != nullptr) list_result_type(module, name, signature.result_type());
  Overloads* overloads = find_overloads(module, name);
  if (overloads == nullptr) {
    overloads = new Overloads{name, std::string(binding.doc), {}, binding.places};
    expose(module, name, overloads);
  }
  overloads->signatures.push_back(std::move(signature));
  if ((binding.places & kInPlace) == 0) return;
  bind_op(module, {kMethod, join({name, "_", binding.signature.substr(name.size())}),
                   join({"The in-place form of `", name, "`."})});
}

}  // namespace

void bind_ops(PyObject* module, std::initializer_list<OpBinding> bindings) {
  for (const OpBinding& binding : bindings) bind_op(module, binding);
}

PyObject* make_function(Signature signature, std::string_view doc) {
  const std::string name(signature.name());
  return make_object(new Overloads{name, std::string(doc), {std::move(signature)}}, false)
      .release();
}

void bind_alias(PyObject* module, std::string_view alias, std::string_view name) {
  for (const char* const suffix : {"", "_"}) {
    Overloads* const overloads = find_overloads(module, join({name, suffix}));
    if (overloads != nullptr) expose(module, join({alias, suffix}), overloads);
  }
}

void publish(PyObject* module, std::string_view name) {
  PyList_Append(own(PyObject_GetAttrString(module, "__all__")).get(), own(string_of(name)).get());
}

}  // namespace wherry::bindings
