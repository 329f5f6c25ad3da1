// Python code that the tape holds: hooks and custom functions.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "autograd/node.h"
#include "bindings/interpreter.h"

namespace wherry::bindings {

/// A Python object that a node owns, and that the collector can be shown.
class Callback {
 public:
  explicit Callback(PyObject* borrowed) : object_(borrowed), token_(&count) { ++count; }

  PyObject* get() const { return object_.get(); }

  /// While there are none, the collector has no reason to walk a graph.
  static bool any_exist() { return count > 0; }

 private:
  struct Uncount {
    void operator()(std::atomic<int>* counter) const { --*counter; }
  };
  static inline std::atomic<int> count = 0;

  SharedObject object_;
  std::unique_ptr<std::atomic<int>, Uncount> token_;
};

/// The objects of the node's hooks, and of its custom function.
std::vector<PyObject*> callbacks_of(detail::Node& node);

}  // namespace wherry::bindings
