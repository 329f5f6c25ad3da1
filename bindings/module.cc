#include "bindings/module.h"

#include <pybind11/pybind11.h>

#include "bindings/custom_ops.h"
#include "bindings/data_parallel.h"
#include "bindings/distributed.h"
#include "bindings/inference.h"
#include "bindings/inspection.h"
#include "bindings/op_families.h"
#include "bindings/plugins.h"
#include "bindings/programs.h"
#include "bindings/training_programs.h"
#include "bindings/values.h"

namespace {

/// For an object that `__new__` made and no `__init__` filled, pybind11 would allocate raw memory
/// and use it as it is.
void refuse_unconstructed_objects(const pybind11::module_& module) {
  for (const auto& [name, member] : pybind11::dict(module.attr("__dict__"))) {
    if (!PyType_Check(member.ptr())) continue;
    auto* const info =
        pybind11::detail::get_type_info(reinterpret_cast<PyTypeObject*>(member.ptr()));
    if (info == nullptr) continue;
    info->operator_new = [](std::size_t /*bytes*/) -> void* {
      throw pybind11::type_error("the object was made without a call to its __init__");
    };
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  using namespace wherry::bindings;

  module.doc() = "The C++ core of Wherry. Its names are private; use those in `wherry`.";
  module.attr("__all__") = pybind11::list();
  module.attr("result_types") = pybind11::dict();
  module.attr("__version__") = WHERRY_VERSION;
  connect_interpreter(module.ptr());
  add_tuple_types(module.ptr());

  bind_tensor_type(module.ptr());
  bind_basic_types(module.ptr());
  bind_core_ops(module.ptr());
  bind_complex_ops(module.ptr());
  bind_pointwise_ops(module.ptr());
  bind_fft_ops(module.ptr());
  bind_indexing_ops(module.ptr());
  bind_array_ops(module.ptr());
  bind_random_ops(module.ptr());
  bind_recurrent_ops(module.ptr());
  bind_tensor_methods(module.ptr());
  bind_autograd(module.ptr());
  bind_mixed_precision(module.ptr());
  bind_optim(module.ptr());
  bind_files(module.ptr());
  bind_shard_reader(module.ptr());
  bind_cuda(module.ptr());
  bind_plugins(module.ptr());
  bind_distributed(module.ptr());
  bind_data_parallel(module.ptr());
  bind_dlpack(module.ptr());
  bind_nn_ops(module.ptr());
  bind_linalg_ops(module.ptr());
  bind_loss_ops(module.ptr());
  bind_convolution_ops(module.ptr());
  bind_channel_norm_ops(module.ptr());
  bind_pooling_ops(module.ptr());
  bind_transformer_ops(module.ptr());
  bind_resampling_ops(module.ptr());
  bind_nn_init(module.ptr());
  bind_layer_call(module.ptr());
  bind_custom_ops(module.ptr());
  bind_profiler(module.ptr());
  bind_saved_tensor_hooks(module.ptr());
  bind_programs(module.ptr());
  bind_inference(module.ptr());
  bind_training_programs(module.ptr());
  refuse_unconstructed_objects(module);
}
