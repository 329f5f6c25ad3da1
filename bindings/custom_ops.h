#pragma once

#include <Python.h>

namespace wherry::bindings {

/// What `wherry.ops` is built on.
void bind_custom_ops(PyObject* module);

}  // namespace wherry::bindings
