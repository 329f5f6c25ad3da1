// Python functions and methods that call public ops.
//
// They go through the ops' boxed form and not through pybind11, so that an op costs one line of
// text, no compile time, and a few tens of nanoseconds a call.
#pragma once

#include <Python.h>

#include <initializer_list>
#include <string_view>

namespace wherry::bindings {

class Signature;

/// Where an op appears. Every one is also in `wherry._core`, for the package's own shells.
enum Place : unsigned {
  kPrivate = 0,
  kFunction = 1,  ///< `wherry.name`
  kMethod = 2,    ///< `Tensor.name`
  kBoth = kFunction | kMethod,
  kInPlace = 4,  ///< `Tensor.name_` too, from the op of that name with the same parameters.
  kAll = kBoth | kInPlace,
};

struct OpBinding {
  unsigned places;
  std::string_view signature;  ///< As signature.h describes it.
  std::string_view doc = {};
};

/// Bindings of one Python name are overloads, and are tried in the order in which they were added.
void bind_ops(PyObject* module, std::initializer_list<OpBinding> bindings);

/// The function of a custom op, which belongs to no module. Returns a new reference.
PyObject* make_function(Signature signature, std::string_view doc);

/// Makes `alias` another name for `name` wherever that appears, in place too.
void bind_alias(PyObject* module, std::string_view alias, std::string_view name);

/// Puts an attribute of the module in the `wherry` namespace.
void publish(PyObject* module, std::string_view name);

}  // namespace wherry::bindings
