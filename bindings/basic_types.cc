// `dtype`, `device`, `memory_format` and `Generator`, and the settings of the process.
#include <cstring>
#include <string>

#include "bindings/casters.h"
#include "bindings/free_numbers.h"
#include "bindings/module.h"
#include "bindings/op_function.h"
#include "tensor/check.h"
#include "tensor/elements.h"
#include "tensor/primitive.h"
#include "tensor/registry.h"
#include "wherry/creation.h"
#include "wherry/elementwise.h"
#include "wherry/threads.h"

namespace wherry::bindings {
namespace {

using detail::check;
using detail::join;
using namespace py::literals;

// These types have casters of their own, so the classes wrap them.
struct DtypeObject {
  Dtype dtype;
};
struct DeviceObject {
  std::string text() const { return absent.empty() ? to_string(device) : absent; }
  std::string type() const { return text().substr(0, text().find(':')); }

  Device device;
  /// The text of a device that only PyTorch has. Programs compare with one, and cannot use it.
  std::string absent = {};
};

/// The device is only remembered: a generator serves every device alike.
struct GeneratorObject {
  Generator generator;
  Device device;
};

struct MemoryFormatObject {
  MemoryFormat format;
};

/// There is one object for each dtype, so they compare by identity.
PyObject* dtype_objects[detail::kDtypeCount];

void bind_dtype(py::module_& module) {
  py::class_<DtypeObject>(module, "dtype", "The type of a tensor's elements.", py::is_final())
      .def_property_readonly(
          "is_floating_point", [](DtypeObject self) { return is_floating_point(self.dtype); },
          "Whether it holds real numbers with fractions.")
      .def_property_readonly(
          "is_complex", [](DtypeObject self) { return is_complex(self.dtype); },
          "Whether it holds complex numbers.")
      .def(
          "to_real", [](DtypeObject self) { return to_real(self.dtype); },
          "The dtype of the parts of a complex dtype. Any other is returned as it is.")
      .def(
          "to_complex",
          [](DtypeObject self) {
            check(detail::is_differentiable(self.dtype), "to_complex: ", self.dtype,
                  " is not floating");
            return to_complex(self.dtype);
          },
          "The smaller complex dtype that is as precise as this one.")
      .def_property_readonly(
          "is_signed", [](DtypeObject self) { return self.dtype != kBool && self.dtype != kUInt8; },
          "Whether it holds negative numbers.")
      .def_property_readonly(
          "itemsize", [](DtypeObject self) { return element_size(self.dtype); },
          "The bytes in one element.")
      .def("__repr__",
           [](DtypeObject self) {
             return join({"wherry.", self.dtype});
           })
      .def("__reduce__", [](DtypeObject self) { return to_string(self.dtype); });

  for (int i = 0; i < detail::kDtypeCount; ++i) {
    const auto dtype = static_cast<Dtype>(i);
    dtype_objects[i] = py::cast(DtypeObject{dtype}).release().ptr();
    module.attr(std::string(to_string(dtype)).c_str()) = dtype;
    publish(module.ptr(), to_string(dtype));
  }
  for (const auto& [alias, dtype] : {std::pair{"short", kInt16},
                                     {"int", kInt32},
                                     {"long", kInt64},
                                     {"half", kFloat16},
                                     {"float", kFloat32},
                                     {"double", kFloat64},
                                     {"cfloat", kComplex64},
                                     {"cdouble", kComplex128}}) {
    module.attr(alias) = dtype;
    publish(module.ptr(), alias);
  }
}

DeviceObject device_named(const py::object& type, std::optional<std::int64_t> index) {
  const std::string suffix = index ? join({":", *index}) : "";
  if (py::isinstance<py::str>(type) || py::isinstance<DeviceObject>(type)) {
    const std::string text = std::string(py::str(type)) + suffix;
    for (const std::string_view kind : detail::kAbsentDeviceTypes) {
      if (text == kind) return {kCPU, text};
      if (text.starts_with(join({kind, ":"})))
        return {Device("cuda" + text.substr(kind.size())), text};
    }
  }
  const std::optional<Device> device = as_device(type.ptr());
  detail::check<TypeError>(device.has_value(),
                           "device() needs a string, an index or a device, not ",
                           Py_TYPE(type.ptr())->tp_name);
  return {index ? Device(to_string(*device) + suffix) : *device};
}

void bind_device(py::module_& module) {
  using Self = const DeviceObject&;
  py::class_<DeviceObject>(module, "device", "Where a tensor lives.", py::is_final())
      .def(py::init(&device_named), "type"_a, "index"_a = py::none())
      .def_property_readonly("type", &DeviceObject::type, "The kind of device, such as 'cuda'.")
      .def_property_readonly(
          "index",
          [](Self self) {
            return self.device.index() < 0 ? std::nullopt : std::optional(self.device.index());
          },
          "Which one of its kind, or None if that was not given.")
      .def(
          "__eq__",
          [](Self self, Self other) {
            return self.device == other.device && self.absent == other.absent;
          },
          py::is_operator())
      .def("__hash__", [](Self self) { return py::hash(py::str(self.text())); })
      .def("__str__", &DeviceObject::text)
      .def("__repr__",
           [](Self self) {
             const int index = self.device.index();
             return join({"device(type='", self.type(), "'",
                          index < 0 ? "" : join({", index=", index}), ")"});
           })
      .def("__reduce__", [](Self self) {
        return py::make_tuple(py::type::of<DeviceObject>(), py::make_tuple(self.text()));
      });
}

void bind_memory_format(py::module_& module) {
  static constexpr const char* kNames[] = {"contiguous_format", "preserve_format", "channels_last",
                                           "channels_last_3d"};
  const auto name_of = [](MemoryFormatObject self) {
    return kNames[static_cast<int>(self.format)];
  };
  py::class_<MemoryFormatObject>(module, "memory_format", "An order of the dimensions in memory.",
                                 py::is_final())
      .def("__repr__",
           [=](MemoryFormatObject self) {
             return join({"wherry.", name_of(self)});
           })
      .def("__reduce__", name_of);
  for (int i = 0; i < std::ssize(kNames); ++i) {
    module.attr(kNames[i]) = MemoryFormatObject{static_cast<MemoryFormat>(i)};
    publish(module.ptr(), kNames[i]);
  }
}

/// Negative seeds wrap, as in PyTorch.
std::uint64_t seed_of(const py::object& seed) {
  const py::int_ value(seed);
  check<ValueError>(py::int_(INT64_MIN) <= value && value <= py::int_(UINT64_MAX),
                    "manual_seed: the seed does not fit in 64 bits");
  return PyLong_AsUnsignedLongLongMask(value.ptr());
}

Tensor state_of(const Generator& generator) {
  const Generator::State state = generator.get_state();
  return detail::copy_from_host(&state, sizeof(state), kUInt8, {.device = kCPU});
}

Generator::State state_from(const Tensor& bytes) {
  Generator::State state;
  check(bytes.dtype() == kUInt8 && bytes.numel() == sizeof(state), "set_state: a state is ",
        sizeof(state), " uint8 elements from get_state, not ", bytes.numel(), " of ",
        bytes.dtype());
  std::memcpy(static_cast<void*>(&state), bytes.to_vector<std::uint8_t>().data(), sizeof(state));
  return state;
}

py::object pickled(const GeneratorObject& self) {
  const py::object state = py::cast(state_of(self.generator));
  return self.device == kCPU ? state : py::object(py::make_tuple(state, self.device));
}

GeneratorObject unpickled(const py::object& saved) {
  const auto [state, device] = py::isinstance<py::tuple>(saved)
                                   ? saved.cast<std::pair<Tensor, Device>>()
                                   : std::pair(saved.cast<Tensor>(), kCPU);
  GeneratorObject object = {Generator(), device};
  object.generator.set_state(state_from(state));
  return object;
}

/// The generator of an object, whose place is about to be set.
const Generator& to_reset(const py::object& self) {
  refuse_if_recording(
      "a program cannot set a generator, and draws afresh in each run. Seed before the call.");
  return self.cast<GeneratorObject&>().generator;
}

void bind_generator(py::module_& module) {
  py::class_<GeneratorObject>(module, "Generator", "A place in a stream of random numbers.")
      .def(py::init([](Device device) {
             return GeneratorObject{Generator(), device};
           }),
           "device"_a = "cpu", "The stream is the same on every device.")
      .def_property_readonly(
          "device", [](const GeneratorObject& self) { return self.device; },
          "The device that it was made for. It serves any other as well.")
      .def(
          "manual_seed",
          [](const py::object& self, const py::object& seed) {
            to_reset(self).manual_seed(seed_of(seed));
            return self;
          },
          "seed"_a, "Starts the stream of this seed from its beginning.")
      .def(
          "seed", [](const py::object& self) { return to_reset(self).seed(); },
          "Starts a stream that the system's entropy picks, and returns its seed.")
      .def(
          "initial_seed", [](const GeneratorObject& self) { return self.generator.initial_seed(); },
          "The seed of the stream.")
      .def(
          "get_state", [](const GeneratorObject& self) { return state_of(self.generator); },
          "The state, as a uint8 tensor.")
      .def(
          "set_state",
          [](const py::object& self, const Tensor& new_state) {
            to_reset(self).set_state(state_from(new_state));
            return self;
          },
          "new_state"_a, "Goes to a state from `get_state`.")
      .def(
          "clone_state", [](const GeneratorObject& self) { return unpickled(pickled(self)); },
          "Another generator, which starts from the same place.")
      .def(
          "get_offset",
          [](const GeneratorObject& self) { return self.generator.get_state().offset; },
          "How many random ops have drawn from the stream.")
      .def(
          "set_offset",
          [](const py::object& self, std::uint64_t offset) {
            const Generator& generator = to_reset(self);
            generator.set_state({generator.initial_seed(), offset});
            return self;
          },
          "offset"_a, "Goes to a place from `get_offset`, in the same stream.")
      .def(py::pickle(&pickled, &unpickled));
  module.attr("default_generator") = GeneratorObject{default_generator(), kCPU};
}

void bind_settings(py::module_& module) {
  module.def("get_default_dtype", get_default_dtype, "The dtype of new floating tensors.");
  module.def("set_default_dtype", set_default_dtype, "d"_a,
             "Sets the dtype of new floating tensors.");
  module.def(
      "get_default_device", [] { return detail::resolve(get_default_device()); },
      "Where this thread makes tensors that are given no device.");
  module.def("set_default_device", set_default_device);
  module.def("has_default_device", [] { return !get_default_device().is_cpu(); });
  module.def("can_cast", detail::can_cast, "from_"_a, "to"_a,
             "Whether a result of one dtype may be stored in another.");
  module.def("promote_types", promote_types, "type1"_a, "type2"_a,
             "The dtype in which two dtypes meet.");
  module.def(
      "result_type",
      [](py::handle tensor, py::handle other) {
        return result_type(as_operand(tensor.ptr()), as_operand(other.ptr()));
      },
      "tensor"_a, "other"_a, "The dtype of `tensor + other`.");
  module.def("get_num_threads", get_num_threads, "How many threads an op may use.");
  module.def("set_num_threads", set_num_threads, "count"_a, "Sets how many threads an op may use.");
}

/// Lists this thread's outermost public calls.
struct CallLog final : detail::Interceptor {
  detail::Value intercept(const detail::Op& op, std::span<const detail::Value> arguments) override {
    names.push_back(op.name);
    return proceed(op, arguments);
  }

  std::vector<std::string_view> names;
};

/// With these the tests show that the op table calls every op.
void bind_registry(py::module_& module) {
  module.def("ops_called_by", [](const py::function& function) {
    CallLog log;
    function();
    return log.names;
  });
  module.def("registered_ops", [] {
    std::vector<std::string_view> names;
    for (const detail::Op* op : detail::all_ops()) names.push_back(op->name);
    return names;
  });
}

}  // namespace

std::optional<Dtype> as_dtype(PyObject* object) {
  for (int i = 0; i < detail::kDtypeCount; ++i) {
    if (object == dtype_objects[i]) return static_cast<Dtype>(i);
  }
  if (object == reinterpret_cast<PyObject*>(&PyFloat_Type)) return kFloat64;
  if (object == reinterpret_cast<PyObject*>(&PyComplex_Type)) return kComplex128;
  if (object == reinterpret_cast<PyObject*>(&PyLong_Type)) return kInt64;
  if (object == reinterpret_cast<PyObject*>(&PyBool_Type)) return kBool;
  return std::nullopt;
}

std::optional<Device> as_device(PyObject* object) {
  const py::handle handle(object);
  if (PyUnicode_Check(object)) return Device(std::string(py::str(handle)));
  if (PyLong_CheckExact(object)) return Device("cuda:" + std::string(py::str(handle)));
  if (!py::isinstance<DeviceObject>(handle)) return std::nullopt;
  const auto& named = handle.cast<const DeviceObject&>();
  return named.absent.empty() ? named.device : Device(named.absent);
}

std::optional<MemoryFormat> as_memory_format(PyObject* object) {
  if (!py::isinstance<MemoryFormatObject>(object)) return std::nullopt;
  return py::handle(object).cast<MemoryFormatObject>().format;
}

std::optional<Generator> as_generator(PyObject* object) {
  if (!py::isinstance<GeneratorObject>(object)) return std::nullopt;
  return py::handle(object).cast<const GeneratorObject&>().generator;
}

PyObject* to_python(Dtype dtype) { return Py_NewRef(dtype_objects[static_cast<int>(dtype)]); }

PyObject* to_python(Device device) {
  static PyObject* const cpu = py::cast(DeviceObject{kCPU}).release().ptr();
  return device == kCPU ? Py_NewRef(cpu) : py::cast(DeviceObject{device}).release().ptr();
}

void bind_basic_types(PyObject* module) {
  py::module_ core = module_of(module);
  bind_dtype(core);
  bind_device(core);
  bind_memory_format(core);
  bind_generator(core);
  bind_settings(core);
  bind_registry(core);
  for (const char* name : {"dtype", "device", "memory_format", "Generator", "OutOfMemoryError"}) {
    core.attr(name).attr("__module__") = "wherry";
    publish(module, name);
  }
  for (const char* name :
       {"default_generator", "get_default_dtype", "set_default_dtype", "get_default_device",
        "can_cast", "promote_types", "result_type", "get_num_threads", "set_num_threads"}) {
    publish(module, name);
  }
}

}  // namespace wherry::bindings
