#include "bindings/custom_ops.h"

#include "autograd/custom_op.h"
#include "bindings/casters.h"
#include "bindings/op_function.h"
#include "bindings/signature.h"

namespace wherry::bindings {

void bind_custom_ops(PyObject* module) {
  module_of(module).def("load_library", [](const py::bytes& path) {
    py::dict functions;
    for (const std::string& name : load_library(path)) {
      const detail::CustomOpRecord& op = *detail::as_custom(detail::find_op(name));
      functions[name.c_str()] =
          py::reinterpret_steal<py::object>(make_function(Signature(op), op.doc));
    }
    return functions;
  });
}

}  // namespace wherry::bindings
