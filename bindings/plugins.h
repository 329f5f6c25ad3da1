// The part of the module `wherry._core` that `wherry.plugins` is built on.
#pragma once

#include <Python.h>

namespace wherry::bindings {

void bind_plugins(PyObject* module);

}  // namespace wherry::bindings
