// The parts of the module `wherry._core` that look inside a running model.
#pragma once

#include <Python.h>

namespace wherry::bindings {

void bind_profiler(PyObject* module);
void bind_saved_tensor_hooks(PyObject* module);

}  // namespace wherry::bindings
