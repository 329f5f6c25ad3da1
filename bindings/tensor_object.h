// The Python object of a tensor, and who keeps whom alive.
//
// A tensor has at most one object, which owns it. If Python lets go of an object that has a class,
// attributes or weak references of its own while C++ still holds the tensor, the ownership turns
// round until Python is given the tensor again, or C++ lets go too.
#pragma once

#include "bindings/interpreter.h"
#include "wherry/tensor.h"

namespace wherry::bindings {

struct TensorObject {
  PyObject_HEAD Tensor tensor;
  PyObject* dict;
  PyObject* weak_references;
};

extern PyTypeObject* tensor_type;

inline bool is_tensor(PyObject* object) { return PyObject_TypeCheck(object, tensor_type) != 0; }

inline const Tensor& unwrap(PyObject* object) {
  return reinterpret_cast<TensorObject*>(object)->tensor;
}

/// A new reference to the tensor's object, or to None for an undefined tensor.
PyObject* wrap(Tensor tensor);

/// The object, of a subclass, for a tensor that has none yet.
PyObject* wrap_as(PyTypeObject* type, Tensor tensor);

void deallocate_tensor(PyObject* self);
int traverse_tensor(PyObject* self, visitproc visit, void* arg);
int clear_tensor(PyObject* self);

}  // namespace wherry::bindings
