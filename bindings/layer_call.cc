// Calling a Python layer.
//
// A `__call__` written in Python repacks its arguments twice, which costs as much as a small op. So
// `nn.Layer` derives from this type, which has no fields and leaves all that is rare to Python.
#include "bindings/interpreter.h"
#include "bindings/module.h"

namespace wherry::bindings {
namespace {

PyObject* hooks_name = nullptr;
PyObject* forward_name = nullptr;
bool all_have_hooks = false;

PyObject* run(PyObject* layer, PyObject* positional, PyObject* keywords) {
  const Owned hooks(PyObject_GetAttr(layer, hooks_name));
  if (!hooks) return nullptr;
  if (all_have_hooks || !PyDict_Check(hooks.get()) || PyDict_GET_SIZE(hooks.get()) > 0) {
    return call_or_sleep(PyObject_CallMethod, layer, "_call_with_hooks", "ON", positional,
                         keywords != nullptr ? PyDict_Copy(keywords) : PyDict_New());
  }
  if (keywords == nullptr && PyTuple_GET_SIZE(positional) == 1) {
    return call_or_sleep(PyObject_CallMethodOneArg, layer, forward_name,
                         PyTuple_GET_ITEM(positional, 0));
  }
  const Owned forward(PyObject_GetAttr(layer, forward_name));
  return forward ? call_or_sleep(PyObject_Call, forward.get(), positional, keywords) : nullptr;
}

/// Shows the layer the exception that is on its way out. That stays, even if the showing fails.
void note_error(PyObject* layer) {
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  Py_XDECREF(PyObject_CallMethod(layer, "_note_error", "(O)", error));
  PyErr_Restore(type, error, traceback);
}

PyObject* call_layer(PyObject* layer, PyObject* positional, PyObject* keywords) {
  PyObject* const result = run(layer, positional, keywords);
  if (result == nullptr && PyErr_ExceptionMatches(PyExc_Exception) != 0) note_error(layer);
  return result;
}

/// A class with a `__getattr__` has all its attributes read by a slower path. The one that `base`
/// defines finds nothing new, so a subclass which merely inherits it can have the plain path back.
PyObject* bypass_getattr(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    PyObject* subclass = nullptr;
    PyObject* base = nullptr;
    if (PyArg_ParseTuple(arguments, "O!O!", &PyType_Type, &subclass, &PyType_Type, &base) == 0) {
      throw PythonErrorSet();
    }
    const auto is_inherited = [&](const char* name) {
      return own(PyObject_GetAttrString(subclass, name)) == own(PyObject_GetAttrString(base, name));
    };
    if (is_inherited("__getattr__") && is_inherited("__getattribute__")) {
      auto* const type = reinterpret_cast<PyTypeObject*>(subclass);
      type->tp_getattro = PyObject_GenericGetAttr;
      PyType_Modified(type);
    }
    return Py_NewRef(Py_None);
  });
}

PyObject* set_all_layers_have_hooks(PyObject* /*module*/, PyObject* flag) {
  all_have_hooks = flag == Py_True;
  return Py_NewRef(Py_None);
}

PyMethodDef functions[] = {
    {"bypass_getattr", bypass_getattr, METH_VARARGS, nullptr},
    {"set_all_layers_have_hooks", set_all_layers_have_hooks, METH_O, nullptr},
    {}};

}  // namespace

void bind_layer_call(PyObject* module) {
  hooks_name = checked(PyUnicode_InternFromString("_hooks"));
  forward_name = checked(PyUnicode_InternFromString("forward"));
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_layer)}, {}};
  PyType_Spec spec = {"wherry._core.LayerCall", sizeof(PyObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  PyModule_AddObjectRef(module, "LayerCall", own(PyType_FromSpec(&spec)).get());
  PyModule_AddFunctions(module, functions);
}

}  // namespace wherry::bindings
