// Living with the interpreter: its exceptions, its lock and its references.
#pragma once

#include <Python.h>
#include <cxxabi.h>

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

namespace wherry::bindings {

/// Thrown when the interpreter's error indicator is already set.
struct PythonErrorSet : std::exception {};

/// Sets the error indicator from the exception that is being handled.
void set_python_error();

/// Runs the body of a CPython slot, and turns an exception into the slot's error value.
template <class Body>
auto guarded(Body body) -> decltype(body()) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    throw;  // How the interpreter ends a daemon thread at exit.
  } catch (...) {
    set_python_error();
    if constexpr (std::is_pointer_v<decltype(body())>) {
      return nullptr;
    } else {
      return -1;
    }
  }
}

/// Throws if a CPython call returned null.
inline PyObject* checked(PyObject* result) {
  if (result == nullptr) throw PythonErrorSet();
  return result;
}

/// A new reference that is dropped at the end of the scope, with the lock held.
struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, DropReference>;
inline Owned own(PyObject* result) { return Owned(checked(result)); }

/// Runs `body` while other Python threads run. The lock is not taken back in a destructor, since
/// taking it may end the thread.
template <class Body>
void without_gil(Body body) {
  PyThreadState* const state = PyEval_SaveThread();
  std::exception_ptr error;
  try {
    body();
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    error = std::current_exception();
  }
  PyEval_RestoreThread(state);
  if (error) std::rethrow_exception(error);
}

/// Drops a reference from any thread. Once the interpreter is shutting down it leaks instead.
void drop_from_any_thread(PyObject* object) noexcept;

/// A reference that the core may copy and destroy on any thread.
class SharedObject {
 public:
  explicit SharedObject(PyObject* borrowed);
  PyObject* get() const { return object_.get(); }

 private:
  std::shared_ptr<PyObject> object_;
};

/// Adds `OutOfMemoryError`, translates exceptions, and lets long kernels give up the lock.
void connect_interpreter(PyObject* module);

}  // namespace wherry::bindings
