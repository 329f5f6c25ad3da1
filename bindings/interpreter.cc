#include "bindings/interpreter.h"

#include <pybind11/pybind11.h>

#include <new>

#include "autograd/interrupts.h"
#include "autograd/launch.h"
#include "wherry/distributed.h"
#include "wherry/errors.h"
#include "wherry/linalg.h"

namespace wherry::bindings {
namespace {

namespace py = pybind11;

PyObject* out_of_memory_error = nullptr;
PyObject* linalg_error = nullptr;
PyObject* dist_error = nullptr;

/// A message may quote a path or a file's bytes, which need not be UTF-8.
PyObject* decoded(const char* message) {
  return PyUnicode_DecodeUTF8(message, static_cast<Py_ssize_t>(std::strlen(message)), "replace");
}

void raise(PyObject* type, const std::exception& error) {
  const Owned message(decoded(error.what()));
  if (message) PyErr_SetObject(type, message.get());
}

/// Rethrows what is not Wherry's.
void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const PythonErrorSet&) {
    return;
  } catch (const IndexError& error) {
    raise(PyExc_IndexError, error);
  } catch (const ValueError& error) {
    raise(PyExc_ValueError, error);
  } catch (const TypeError& error) {
    raise(PyExc_TypeError, error);
  } catch (const NotImplementedError& error) {
    raise(PyExc_NotImplementedError, error);
  } catch (const OutOfMemoryError& error) {
    raise(out_of_memory_error, error);
  } catch (const linalg::LinAlgError& error) {
    raise(linalg_error, error);
  } catch (const distributed::DistError& error) {
    raise(dist_error, error);
  } catch (const FileError& error) {
    const Owned arguments(Py_BuildValue("(iN)", error.code(), decoded(error.what())));
    if (arguments) PyErr_SetObject(PyExc_OSError, arguments.get());
  } catch (const Error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

}  // namespace

void set_python_error() {
  try {
    translate(std::current_exception());
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise(PyExc_RuntimeError, error);
  } catch (const char* text) {  // Users' C++ may throw anything.
    raise(PyExc_RuntimeError, Error(text));
  } catch (...) {
    PyErr_SetString(PyExc_RuntimeError, "C++ code threw something that is no std::exception");
  }
}

void check_signals() {
  const HoldGil gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void drop_from_any_thread(PyObject* object) noexcept {
  if (Py_IsInitialized() == 0) return;
  const HoldGil gil;
  call_or_sleep(Py_DecRef, object);
}

SharedObject::SharedObject(PyObject* borrowed)
    : object_(Py_NewRef(borrowed), drop_from_any_thread) {}

void connect_interpreter(PyObject* module) {
  out_of_memory_error = checked(PyErr_NewExceptionWithDoc(
      "wherry.OutOfMemoryError", "An allocation failed.", PyExc_RuntimeError, nullptr));
  PyModule_AddObjectRef(module, "OutOfMemoryError", out_of_memory_error);
  linalg_error = checked(PyErr_NewExceptionWithDoc(
      "wherry.linalg.LinAlgError", "A matrix is singular, not positive-definite, or not finite.",
      PyExc_RuntimeError, nullptr));
  PyModule_AddObjectRef(module, "LinAlgError", linalg_error);
  dist_error = checked(PyErr_NewExceptionWithDoc(
      "wherry.distributed.DistError",
      "The ranks disagree, one has left or is late, or MPI or NCCL has failed.", PyExc_RuntimeError,
      nullptr));
  PyModule_AddObjectRef(module, "DistError", dist_error);
  py::register_local_exception_translator(translate);
  detail::set_interrupt_check([] {
    // Only the main thread handles signals, so the others need not wait for the lock.
    if (gettid() == getpid() && Py_IsInitialized() != 0) check_signals();
  });
  detail::set_long_kernel_hooks(
      {.enter = []() -> void* { return holds_gil() ? PyEval_SaveThread() : nullptr; },
       .leave =
           [](void* state) {
             if (state == nullptr) return;
             call_or_sleep(PyEval_RestoreThread, static_cast<PyThreadState*>(state));
           }});
}

}  // namespace wherry::bindings
