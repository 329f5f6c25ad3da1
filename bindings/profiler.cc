// Traces, and the events that Python adds to them.
#include <unordered_map>

#include "bindings/casters.h"
#include "bindings/free_numbers.h"
#include "bindings/inspection.h"
#include "profiler/trace.h"
#include "program/rehearsal.h"

namespace wherry::bindings {
namespace {

namespace profiler = detail::profiler;
using namespace py::literals;

/// A name from C++ need not be UTF-8.
py::object text_of(std::string_view bytes) {
  return py::reinterpret_steal<py::object>(
      checked(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace")));
}

/// Nor need a `str`, which may hold half of a surrogate pair.
std::string bytes_of(PyObject* text) {
  return py::reinterpret_steal<py::bytes>(
      checked(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace")));
}

/// The calls from the innermost outwards, each ended by a zero byte. A backward pass has given up
/// the interpreter's lock, and its events have none.
std::string describe_stack() {
  std::string stack;
  if (!holds_gil()) return stack;
  Owned frame(Py_XNewRef(reinterpret_cast<PyObject*>(PyEval_GetFrame())));
  while (frame) {
    auto* const call = reinterpret_cast<PyFrameObject*>(frame.get());
    const Owned held(reinterpret_cast<PyObject*>(PyFrame_GetCode(call)));
    const auto* const code = reinterpret_cast<PyCodeObject*>(held.get());
    stack += bytes_of(code->co_filename) + "(" + std::to_string(PyFrame_GetLineNumber(call)) +
             "): " + bytes_of(code->co_name) + '\0';
    frame.reset(reinterpret_cast<PyObject*>(PyFrame_GetBack(call)));
  }
  return stack;
}

/// Each event as the fields of `wherry.profiler._recording.Raw`.
py::list finish(profiler::Trace& trace) {
  constexpr const char* kKinds[] = {"op",   "pass",   "derivative", "layer",
                                    "mark", "kernel", "memory"};
  std::unordered_map<const std::string*, py::object> stacks = {{nullptr, py::str()}};
  py::list rows;
  for (const profiler::Event& event : trace.finish()) {
    py::object& stack = stacks[event.stack.get()];
    if (!stack) stack = text_of(*event.stack);
    rows.append(py::make_tuple(
        event.id, event.parent, event.origin, kKinds[static_cast<int>(event.kind)],
        text_of(event.name), event.device.is_cpu() ? py::none() : py::cast(event.device),
        event.lane, event.start, event.end, event.shapes, stack, event.flops, event.bytes));
  }
  return rows;
}

template <profiler::Kind TheKind>
profiler::EventId open_event(const py::str& name) {
  return detail::is_profiling() ? profiler::open(TheKind, bytes_of(name.ptr())) : 0;
}

PyObject* is_profiling(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyBool_FromLong(detail::is_profiling() ? 1 : 0);
}

// Each step of an optimizer asks, and pybind11's call would take five times as long.
PyMethodDef functions[] = {
    {"is_profiling", is_profiling, METH_NOARGS,
     "is_profiling()\n--\n\nWhether a profile is being taken, on any thread."},
    {}};

}  // namespace

void bind_profiler(PyObject* module) {
  py::module_ core = module_of(module);
  profiler::set_stack_describer(describe_stack);
  PyModule_AddFunctions(module, functions);
  py::class_<profiler::Trace>(core, "Trace")
      .def(py::init([](bool shapes, bool stacks, bool memory, bool kernels) {
             return std::make_unique<profiler::Trace>(
                 profiler::Details{shapes, stacks, memory, kernels});
           }),
           "shapes"_a, "stacks"_a, "memory"_a, "kernels"_a)
      .def("finish", finish);
  core.def("open_mark", open_event<profiler::Kind::kMark>);
  core.def("open_layer", open_event<profiler::Kind::kLayer>);
  core.def("close_event", profiler::close);
  core.def("rehearse", [](const std::vector<Tensor>& tensors, const py::function& run) {
    refuse_if_recording("summary runs the model, which the program would repeat. Call it outside.");
    detail::program::rehearse(tensors, [&] { run(); });
  });
}

}  // namespace wherry::bindings
