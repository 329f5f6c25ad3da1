#include "bindings/programs.h"

#include <memory>
#include <optional>
#include <utility>

#include "bindings/free_numbers.h"
#include "tensor/check.h"
#include "wherry/program.h"

namespace wherry::bindings {
namespace {

using namespace detail::program;
using namespace py::literals;
using Tensors = Recorder::Tensors;

/// The innermost line of Python that is not Wherry's own.
std::string users_line() {
  const HoldGil gil;
  return py::module_::import("wherry.static._source").attr("users_line")().cast<std::string>();
}

Recorder::Function function_of(const py::function& function) {
  return [&function](const Tensors& tensors) { return function(tensors).cast<Tensors>(); };
}

Tensor add_input(Recorder& recorder, const Tensor& example, const std::string& name,
                 const py::sequence& sizes) {
  std::vector<Input::Dimension> dimensions;
  for (const py::handle size : sizes) {
    dimensions.push_back(py::isinstance<py::str>(size)
                             ? Input::Dimension{std::nullopt, size.cast<std::string>()}
                             : Input::Dimension{size.cast<std::optional<std::int64_t>>(), ""});
  }
  return recorder.add_input(example, name, std::move(dimensions));
}

void bind_recorder(py::module_& core) {
  py::class_<Recorder, std::shared_ptr<Recorder>>(core, "Recorder")
      .def(py::init([] {
        import_free_numbers();
        return std::make_shared<Recorder>(users_line);
      }))
      .def("open", &Recorder::open)
      .def("close", &Recorder::close)
      .def("name_state", &Recorder::name_state)
      .def("add_input", add_input)
      .def("refuse", &Recorder::refuse)
      .def("cond",
           [](Recorder& self, const Tensor& condition, const py::function& if_true,
              const py::function& if_false) {
             return self.cond(condition, function_of(if_true), function_of(if_false));
           })
      .def("while_loop",
           [](Recorder& self, const py::function& condition, const py::function& body,
              const Tensors& first) {
             return self.while_loop(function_of(condition), function_of(body), first);
           })
      .def(
          "program",
          [](Recorder& self, const Tensors& results, std::string nesting) {
            Graph graph = self.graph(results);
            graph.nesting = std::move(nesting);
            return Program(std::move(graph));
          },
          "results"_a, "nesting"_a = "");
  core.def("current_recorder", current_recorder, py::return_value_policy::reference);

  struct Unwatched {
    std::optional<detail::Unwatched> pause;
  };
  py::class_<Unwatched>(core, "Unwatched", "Nothing is recorded inside this context.")
      .def(py::init())
      .def("__enter__", [](Unwatched& self) { self.pause.emplace(); })
      .def("__exit__", [](Unwatched& self, py::handle /*type*/, py::handle /*error*/,
                          py::handle /*traceback*/) { self.pause.reset(); });
}

/// Outside its recording a free number is its example.
void bind_free_numbers(py::module_& core) {
  core.def("is_free", [](py::handle number) { return number_of(number.ptr()).value.has_value(); });
  core.def("calculate", [](std::string_view name, const py::sequence& operands) {
    std::vector<Number> numbers;
    for (const py::handle operand : operands) numbers.push_back(number_of(operand.ptr()));
    detail::check(current_recorder() != nullptr, "calculate: nothing is being recorded");
    return py::reinterpret_steal<py::object>(
        to_python(current_recorder()->calculate(name, numbers)));
  });
  core.def("guard", [](std::string_view comparison, py::handle left, py::handle right) {
    if (Recorder* const recorder = current_recorder()) {
      recorder->decide(comparison, number_of(left.ptr()), number_of(right.ptr()));
    }
  });
  core.def("pin", [](py::handle number) {
    if (Recorder* const recorder = current_recorder()) recorder->pin(number_of(number.ptr()));
  });
}

Tensors run(const Program& program, const Tensors& inputs) {
  Tensors results;
  without_gil([&] { results = program.run(inputs); });
  return results;
}

/// The arguments of a Python `InputSpec` for each input.
py::list inputs_of(const Program& program) {
  py::list inputs;
  for (const Input& input : program.graph().inputs) {
    const ValueInfo& value = program.graph().values[input.value];
    inputs.append(py::make_tuple(dimensions_as_data(input), value.dtype, value.name, value.device));
  }
  return inputs;
}

}  // namespace

void bind_programs(PyObject* module) {
  py::module_ core = module_of(module);
  py::class_<ProgramValue>(core, "ProgramValue").def_readonly("id", &ProgramValue::id);
  py::class_<Program>(core, "Program")
      .def("run", run)
      .def("graph", [](const Program& self) { return graph_as_data(self.graph()); })
      .def("inputs", inputs_of)
      .def("state_dict", &Program::state_dict)
      .def_property_readonly("nesting", [](const Program& self) { return self.graph().nesting; })
      .def_property_readonly("result_count",
                             [](const Program& self) { return self.graph().body.results.size(); })
      .def("__str__", [](const Program& self) { return to_string(self); });
  bind_recorder(core);
  bind_free_numbers(core);
}

}  // namespace wherry::bindings
