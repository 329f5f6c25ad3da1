// The slots behind `tensor[key]` and `tensor[key] = value`.
#pragma once

#include <Python.h>

namespace wherry::bindings {

PyObject* get_subscript(PyObject* self, PyObject* key);
int set_subscript(PyObject* self, PyObject* key, PyObject* value);

}  // namespace wherry::bindings
