// Living with the interpreter: its exceptions, its lock and its references.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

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

/// Calls a CPython function that may wait for the lock. At exit the interpreter ends a daemon
/// thread there by unwinding its stack, and destructors would drop references with no lock held. So
/// the thread sleeps until the process ends instead.
template <class Function, class... Arguments>
auto call_or_sleep(Function function, Arguments... arguments) noexcept {
  try {
    return function(arguments...);
  } catch (...) {
    while (true) pause();
  }
}

/// Whether this thread holds the lock. Once the interpreter has ended, which a daemon thread can
/// outlive, PyGILState_Check alone says that every thread does.
inline bool holds_gil() {
  return PyGILState_Check() != 0 && PyGILState_GetThisThreadState() != nullptr;
}

/// Holds the lock until the end of the scope, on any thread.
class HoldGil {
 public:
  HoldGil() = default;
  HoldGil(const HoldGil&) = delete;
  HoldGil& operator=(const HoldGil&) = delete;
  ~HoldGil() { PyGILState_Release(state_); }

 private:
  static PyGILState_STATE take() {
    // An interpreter that has ended has no lock to wait for.
    while (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) pause();
    return call_or_sleep(PyGILState_Ensure);
  }

  PyGILState_STATE state_ = take();
};

/// Runs `body` while other Python threads run.
template <class Body>
void without_gil(Body body) {
  const auto restore = [](PyThreadState* state) { call_or_sleep(PyEval_RestoreThread, state); };
  const std::unique_ptr<PyThreadState, decltype(restore)> state(PyEval_SaveThread(), restore);
  body();
}

/// Runs the handlers of signals that have come, and throws what they raise. It takes the lock.
void check_signals();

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

/// Adds our exception types, translates exceptions, lets long kernels give up the lock, and lets
/// Ctrl-C stop long runs.
void connect_interpreter(PyObject* module);

}  // namespace wherry::bindings
