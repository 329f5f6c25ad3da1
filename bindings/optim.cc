// Optimizer steps, which read the live dicts of a Python optimizer; averages; clipping.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "bindings/casters.h"
#include "bindings/module.h"
#include "bindings/schedules.h"
#include "optim/averages.h"
#include "optim/lbfgs_step.h"
#include "optim/rules.h"
#include "tensor/check.h"
#include "wherry/clip_grad.h"
#include "wherry/creation.h"

namespace wherry::bindings {
namespace {

using namespace detail;

/// Lives for ever. A dict finds an interned key by its address.
PyObject* interned(const char* text) {
  return text != nullptr ? checked(PyUnicode_InternFromString(text)) : nullptr;
}

/// Null if the key is missing.
Owned find(PyObject* dict, PyObject* key) {
  check<TypeError>(PyDict_Check(dict), "an optimizer's groups and state must be dicts, not ",
                   Py_TYPE(dict)->tp_name);
  PyObject* const value = PyDict_GetItemWithError(dict, key);
  if (value == nullptr && PyErr_Occurred() != nullptr) throw PythonErrorSet();
  return Owned(Py_XNewRef(value));
}

Owned require(PyObject* dict, PyObject* key) {
  Owned value = find(dict, key);
  if (value) return value;
  PyErr_SetObject(PyExc_KeyError, key);
  throw PythonErrorSet();
}

/// Calls `body` on each item of a copy of the sequence, which the body therefore cannot change.
template <class Body>
void for_each_item(PyObject* sequence, Body body) {
  const Owned items = own(PySequence_Tuple(sequence));
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.get()); ++i) {
    body(PyTuple_GET_ITEM(items.get(), i));
  }
}

template <class Body>
void for_each_parameter(PyObject* group, Body body) {
  static PyObject* const key = interned("params");
  for_each_item(require(group, key).get(), [&](PyObject* parameter) {
    check<TypeError>(is_tensor(parameter), "a parameter must be a tensor, not ",
                     Py_TYPE(parameter)->tp_name);
    body(parameter);
  });
}

void read(PyObject* object, const char* key, double& value) {
  value = PyFloat_AsDouble(object);
  if (value != -1 || PyErr_Occurred() == nullptr) return;
  PyErr_Clear();
  fail<TypeError>(key, " must be a number, not ", Py_TYPE(object)->tp_name);
}

void read(PyObject* object, const char* key, bool& value) {
  check<TypeError>(!PyUnicode_Check(object), key, " must be a bool, not a string");
  const int truth = PyObject_IsTrue(object);
  if (truth < 0) throw PythonErrorSet();
  value = truth != 0;
}

/// Counts are also written as `1e4` and as `1.25 * max_iter`, and the latter is a limit to reach.
void read(PyObject* object, const char* key, std::int64_t& value) {
  double real = 0;
  read(object, key, real);
  check<ValueError>(!std::isnan(real), key, " must be a number, but it is NaN");
  value = static_cast<std::int64_t>(std::clamp(std::ceil(real), -1e18, 1e18));
}

/// A number becomes a tensor with no dimensions.
void read(PyObject* object, const char* key, Tensor& value) {
  if (object == Py_None || is_tensor(object)) {
    value = object == Py_None ? Tensor() : unwrap(object);
    return;
  }
  double real = 0;
  read(object, key, real);
  value = full({}, real, {.dtype = kFloat64, .device = kCPU});
}

void read(PyObject* object, const char* key, std::vector<Tensor>& values) {
  for_each_item(object, [&](PyObject* item) { read(item, key, values.emplace_back()); });
}

void read(PyObject* object, const char* key, std::string& value) {
  check<TypeError>(PyUnicode_Check(object), key, " must be a string, not ",
                   Py_TYPE(object)->tp_name);
  value = py::cast<std::string>(object);
}

template <class T>
void read(PyObject* object, const char* key, std::optional<T>& value) {
  value.reset();
  if (object != Py_None) read(object, key, value.emplace());
}

/// Reads a sequence with as many items as there are `values`.
void read_items(PyObject* object, const char* key, auto&... values) {
  const char* const size = sizeof...(values) == 2 ? "two" : "three";
  check<TypeError>(PySequence_Check(object) != 0, key, " must be ", size, " numbers, not a ",
                   Py_TYPE(object)->tp_name);
  const Owned items = own(PySequence_Tuple(object));
  const std::size_t count = PyTuple_GET_SIZE(items.get());
  check<ValueError>(count == sizeof...(values), key, " must be ", size, " numbers, but there are ",
                    count);
  PyObject* const* next = PySequence_Fast_ITEMS(items.get());
  (read(*next++, key, values), ...);
}

template <class First>
void read(PyObject* object, const char* key, std::pair<First, double>& value) {
  read_items(object, key, value.first, value.second);
}

void read(PyObject* object, const char* key, std::array<double, 3>& values) {
  read_items(object, key, values[0], values[1], values[2]);
}

template <class Options>
Options options_of(PyObject* group) {
  Options options;
  static const std::vector<PyObject*> keys = [&] {
    std::vector<PyObject*> all;
    Rule<Options>::for_each_option(
        options, [&](const char* key, const auto& /*value*/) { all.push_back(interned(key)); });
    return all;
  }();
  auto next = keys.begin();
  Rule<Options>::for_each_option(options, [&](const char* key, auto& value) {
    read(require(group, *next++).get(), key, value);
  });
  return options;
}

/// Moves a parameter's State out of and into the dict `optimizer.state`.
class StateBridge {
 public:
  explicit StateBridge(const StateKeys& names) : names_(names) {
    std::transform(names.begin(), names.end(), keys_.begin(), interned);
  }

  void fetch(PyObject* states, PyObject* parameter, State& state) const {
    const Owned entries = find(states, parameter);
    for (std::size_t i = 0; entries && i < keys_.size(); ++i) {
      const Owned entry = keys_[i] != nullptr ? find(entries.get(), keys_[i]) : nullptr;
      if (!entry || entry.get() == Py_None) continue;
      check<TypeError>(is_tensor(entry.get()), "the state '", names_[i], "' must be a tensor, not ",
                       Py_TYPE(entry.get())->tp_name);
      state[i] = unwrap(entry.get());
      if (i >= kMaxNumbers || state[i].device().is_cpu()) continue;
      // Programs move a whole state to a GPU, but the step is counted on the host.
      state[i] = restored_state(state[i], unwrap(parameter), /*is_number=*/true);
      py::handle(entries.get())[py::handle(keys_[i])] = state[i];
    }
  }

  void keep(py::handle states, const Update& update) const {
    const py::object entries = states.attr("setdefault")(update.parameter, py::dict());
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (update.state[i].defined()) entries[py::handle(keys_[i])] = update.state[i];
    }
  }

 private:
  const StateKeys& names_;
  std::array<PyObject*, std::tuple_size_v<StateKeys>> keys_ = {};
};

template <class Options>
void step(py::handle param_groups, py::handle states) {
  const OpScope scope(Rule<Options>::kName);
  static const StateBridge bridge(Rule<Options>::kKeys);
  absl::InlinedVector<Options, 2> groups;
  Updates updates;
  for_each_item(param_groups.ptr(), [&](PyObject* group) {
    for_each_parameter(group, [&](PyObject* parameter) {
      Tensor grad = unwrap(parameter).grad();
      if (!grad.defined()) return;
      updates.push_back({unwrap(parameter), std::move(grad), static_cast<int>(groups.size())});
      bridge.fetch(states.ptr(), parameter, updates.back().state);
    });
    groups.push_back(options_of<Options>(group));
  });
  const auto keep = [&] {
    for (const Update& update : updates) {
      if (update.has_new_state()) bridge.keep(states, update);
    }
  };
  try {
    take_step<Options>(groups, updates);
  } catch (const Error&) {
    keep();
    throw;
  }
  keep();
}

template <class Options>
void check_group(py::handle group) {
  const OpScope scope(Rule<Options>::kName);
  check_new_options(options_of<Options>(group.ptr()));
  if constexpr (!std::same_as<Options, optim::LBFGSOptions>) {
    for_each_parameter(group.ptr(),
                       [](PyObject* parameter) { check_parameter<Options>(unwrap(parameter)); });
  }
}

/// What the Python class of a built-in optimizer calls.
template <class Options>
void bind_rule(py::module_& core) {
  const std::string name = absl::AsciiStrToLower(Rule<Options>::kName);
  core.def((name + "_step").c_str(), step<Options>);
  core.def(("check_" + name + "_group").c_str(), check_group<Options>);
}

/// `entries` is the state of the first parameter, and `closure` gives the loss as a float.
void lbfgs_step(py::handle group, const py::dict& entries, const py::function& closure) {
  std::vector<Tensor> parameters;
  for_each_parameter(group.ptr(),
                     [&](PyObject* parameter) { parameters.push_back(unwrap(parameter)); });
  const auto options = options_of<optim::LBFGSOptions>(group.ptr());
  LbfgsState state;
  LbfgsState::for_each_entry(state, [&](const char* key, auto& value) {
    if (entries.contains(key)) read(py::object(entries[key]).ptr(), key, value);
  });
  const auto keep_counts = [&] {
    entries["func_evals"] = state.evaluations;
    entries["n_iter"] = state.iterations;
  };
  const auto keep = [&] {
    keep_counts();
    if (state.iterations == 0) return;
    LbfgsState::for_each_entry(state,
                               [&](const char* key, const auto& value) { entries[key] = value; });
  };
  try {
    take_lbfgs_step(options, parameters, state, [&] {
      keep_counts();  // Closures report their progress from these.
      return closure().cast<double>();
    });
  } catch (...) {
    keep();
    throw;
  }
  keep();
}

void bind_averages(py::module_& core) {
  core.def("move_towards", move_towards);
  core.def("check_average_decay", check_average_decay);
  core.def("new_averages", new_averages);
  core.def("update_averages", update_averages);
  core.def("swap_in_averages", swap_in_averages);
  core.def("swap_back", swap_back);
  core.def("restored_averages", restored_averages);
}

void zero_grads(py::handle param_groups, bool set_to_none) {
  for_each_item(param_groups.ptr(), [&](PyObject* group) {
    for_each_parameter(group,
                       [&](PyObject* parameter) { clear_grad(unwrap(parameter), set_to_none); });
  });
}

}  // namespace

void bind_optim(PyObject* module) {
  py::module_ core = module_of(module);
#define WHERRY_BIND(Name) bind_rule<optim::Name##Options>(core);
  WHERRY_FOR_EACH_OPTIMIZER(WHERRY_BIND)
#undef WHERRY_BIND
  core.def("lbfgs_step", lbfgs_step);
  core.def("check_lbfgs_group", check_group<optim::LBFGSOptions>);
  bind_averages(core);
  bind_schedules(module);
  core.def("zero_grads", zero_grads);
  core.def("restored_state", restored_state);
  core.def("check_saved_buffer", check_saved_buffer);
  core.def("clip_grad_norm", nn::utils::clip_grad_norm_);
  core.def("clip_grad_value", nn::utils::clip_grad_value_);
}

}  // namespace wherry::bindings
