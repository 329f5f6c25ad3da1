#include "bindings/plugins.h"

#include "bindings/casters.h"
#include "tensor/devices.h"
#include "wherry/plugins.h"

namespace wherry::bindings {
namespace {

PyObject* fallback_warning = nullptr;

void warn(const std::string& text) {
  const HoldGil gil;
  if (PyErr_WarnFormat(fallback_warning, 1, "%s", text.c_str()) < 0) throw py::error_already_set();
}

std::vector<std::string> load_installed_plugins() {
  const HoldGil gil;
  return py::module_::import("wherry.plugins")
      .attr("_load_installed")()
      .cast<std::vector<std::string>>();
}

}  // namespace

void bind_plugins(PyObject* module) {
  detail::device_hooks().warn = warn;
  detail::device_hooks().load_installed_plugins = load_installed_plugins;
  fallback_warning = checked(PyErr_NewExceptionWithDoc(
      "wherry.plugins.FallbackWarning", "A kernel runs on the CPU, since its device lacks it.",
      PyExc_UserWarning, nullptr));
  PyModule_AddObjectRef(module, "FallbackWarning", fallback_warning);

  py::module_ core = module_of(module);
  core.def("load_plugin", plugins::load);
  // As bytes, since they quote paths.
  core.def("discover_plugins", [] {
    const std::vector<std::string> failures = plugins::discover();
    return std::vector<py::bytes>(failures.begin(), failures.end());
  });
  core.def("plugin_devices", plugins::devices);
  core.def("device_name", plugins::device_name);
  core.def("device_kernels", plugins::kernels);
  core.def("synchronize_device", plugins::synchronize);
  core.def("set_fallback",
           [](int mode) { plugins::set_fallback(static_cast<plugins::Fallback>(mode)); });
  core.def("get_fallback", [] { return static_cast<int>(plugins::get_fallback()); });
  core.def("fallback_counts", plugins::fallback_counts);
  core.def("reset_fallback_counts", plugins::reset_fallback_counts);
}

}  // namespace wherry::bindings
