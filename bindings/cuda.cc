// What `wherry.cuda` and `wherry.backends` are built on.
#include "wherry/cuda.h"

#include "absl/strings/str_join.h"
#include "bindings/casters.h"
#include "bindings/module.h"
#include "tensor/devices.h"
#include "tensor/primitive.h"
#include "wherry/transfers.h"

namespace wherry::bindings {
namespace {

using namespace detail;
using cuda::Event;
using cuda::Stream;

std::string search_path() {
  const HoldGil gil;
  std::vector<std::string> folders;
  PyObject* const path = PySys_GetObject("path");
  if (path == nullptr || !PyList_Check(path)) return "";
  for (const py::handle entry : py::reinterpret_borrow<py::list>(path)) {
    if (!PyUnicode_Check(entry.ptr())) continue;
    const Owned encoded = own(PyUnicode_EncodeFSDefault(entry.ptr()));
    const std::string folder = PyBytes_AS_STRING(encoded.get());
    folders.push_back(folder.empty() ? "." : folder);
  }
  return absl::StrJoin(folders, ":");
}

WherryStatus run_unlocked(absl::FunctionRef<WherryStatus()> call) {
  if (!holds_gil()) return call();
  WherryStatus status = kWherryOk;
  without_gil([&] { status = call(); });
  return status;
}

std::uintptr_t as_number(void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

void bind_streams(py::module_& core) {
  py::class_<Stream>(core, "CudaStream")
      .def(py::init<Device, int>())
      .def("device", &Stream::device)
      .def("handle", [](const Stream& self) { return as_number(self.handle()); })
      .def("query", &Stream::query)
      .def("synchronize", &Stream::synchronize)
      .def("wait_stream", &Stream::wait_stream);
  py::class_<Event>(core, "CudaEvent")
      .def(py::init([](bool enable_timing, bool blocking) {
        return Event({enable_timing, blocking});
      }))
      .def("handle", [](const Event& self) { return as_number(self.handle()); })
      .def("record", &Event::record)
      .def("wait", &Event::wait)
      .def("query", &Event::query)
      .def("synchronize", &Event::synchronize)
      .def("elapsed_time", &Event::elapsed_time);
  core.def("cuda_external_stream", [](std::uintptr_t handle, Device device) {
    return Stream::external(reinterpret_cast<void*>(handle), device);  // NOLINT(*-int-to-ptr)
  });
  core.def("cuda_current_stream", cuda::current_stream);
  core.def("cuda_set_stream", cuda::set_stream);
  core.def("cuda_record_stream", cuda::record_stream);
}

void bind_controls(py::module_& core) {
  core.def("cuda_report", [](Device device, const std::string& topic) {
    return backend_report(resolve(device), topic.c_str());
  });
  core.def("cuda_configure_device", [](Device device, const std::string& name, int64_t value) {
    const WherryBackend& backend = backend_of(device);
    check_status(backend, backend.controls.configure(resolve(device).index(), name.c_str(), value));
  });
  core.def("set_cuda_setting", [](const std::string& name, int64_t value) {
    configure_backend(DeviceType::kCuda, name, value);
  });
  core.def("get_cuda_setting",
           [](const std::string& name) { return backend_setting(DeviceType::kCuda, name); });
}

}  // namespace

void bind_cuda(PyObject* module) {
  device_hooks().search_path = search_path;
  device_hooks().run_unlocked = run_unlocked;
  py::module_ core = module_of(module);
  core.def("cuda_is_loaded", [] { return registered_backend(DeviceType::kCuda) != nullptr; });
  core.def("cuda_device_count", cuda::device_count);
  core.def("cuda_current_device", cuda::current_device);
  core.def("cuda_set_device", cuda::set_device);
  core.def("cuda_synchronize", cuda::synchronize);
  core.def("cuda_empty_cache", cuda::empty_cache);
  bind_streams(core);
  bind_controls(core);
  def_method(
      "pin_memory", [](const Tensor& self) { return pin_memory(self); },
      "This tensor in page-locked host memory, which a GPU can copy while the host goes on.");
  def_method(
      "is_pinned", [](const Tensor& self) { return self.is_pinned(); },
      "Whether the elements are in page-locked host memory.");
}

}  // namespace wherry::bindings
