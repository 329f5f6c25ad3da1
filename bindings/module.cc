#include "bindings/module.h"

#include <pybind11/pybind11.h>

#include "bindings/values.h"

PYBIND11_MODULE(_core, module) {
  using namespace wherry::bindings;

  module.doc() = "The C++ core of Wherry. Its names are private; use those in `wherry`.";
  module.attr("__all__") = pybind11::list();
  module.attr("__version__") = WHERRY_VERSION;
  connect_interpreter(module.ptr());
  add_tuple_types(module.ptr());

  bind_tensor_type(module.ptr());
  bind_basic_types(module.ptr());
  bind_core_ops(module.ptr());
  bind_indexing_ops(module.ptr());
  bind_random_ops(module.ptr());
  bind_tensor_methods(module.ptr());
  bind_autograd(module.ptr());
  bind_optim(module.ptr());
  bind_files(module.ptr());
  bind_dlpack(module.ptr());
  bind_nn_ops(module.ptr());
  bind_nn_init(module.ptr());
  bind_layer_call(module.ptr());
}
