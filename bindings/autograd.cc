// Backward passes, modes, hooks and custom functions.
#include "wherry/autograd.h"

#include <memory>

#include "autograd/function.h"
#include "autograd/tape.h"
#include "bindings/callbacks.h"
#include "bindings/casters.h"
#include "bindings/module.h"
#include "tensor/check.h"
#include "wherry/checkpoint.h"
#include "wherry/gradcheck.h"

namespace wherry::bindings {
namespace {

using detail::check;
using detail::Node;
using OptionalTensors = std::vector<std::optional<Tensor>>;

std::vector<Tensor> undefined_for_none(const OptionalTensors& tensors) {
  std::vector<Tensor> result;
  for (const std::optional<Tensor>& tensor : tensors) result.push_back(tensor.value_or(Tensor()));
  return result;
}

template <class... Arguments>
py::object call(py::handle function, const Arguments&... arguments) {
  const py::tuple packed = py::make_tuple(arguments...);
  PyObject* const result = call_or_sleep(PyObject_CallObject, function.ptr(), packed.ptr());
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

struct PythonHook {
  Tensor operator()(const Tensor& tensor) const {
    const HoldGil gil;
    const py::object result = call(callback->get(), tensor);
    if (result.is_none()) return {};
    check<TypeError>(may_replace && is_tensor(result.ptr()), "backward: a hook returned a ",
                     Py_TYPE(result.ptr())->tp_name,
                     may_replace ? ", not a tensor or None" : ", not None");
    return unwrap(result.ptr());
  }

  std::shared_ptr<const Callback> callback;
  bool may_replace;
};

PythonHook hook_of(py::handle function, bool may_replace) {
  check<TypeError>(PyCallable_Check(function.ptr()) != 0, "a hook must be callable, not a ",
                   Py_TYPE(function.ptr())->tp_name);
  return {std::make_shared<Callback>(function.ptr()), may_replace};
}

/// The bridge to the context of one call of a `wherry.autograd.Function`.
class PythonFunction final : public autograd::Function {
 public:
  PythonFunction(py::handle context, std::string name)
      : context_(context.ptr()), name_(std::move(name)) {}

  std::vector<Tensor> backward(const std::vector<Tensor>& grads) override {
    const HoldGil gil;
    const auto read_saved = [this, alive = std::weak_ptr(alive_)] {
      check(!alive.expired(), "saved_tensors: the graph has been freed");
      return saved_tensors();
    };
    const py::object method = py::handle(context()).attr("_backward");
    return undefined_for_none(
        call(method, py::cpp_function(read_saved), grads).cast<OptionalTensors>());
  }

  std::string name() const override { return name_; }
  PyObject* context() const { return context_.get(); }

 private:
  Callback context_;
  std::string name_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

/// `forward` returns the outputs, and leaves what it saved and marked on the context.
std::vector<Tensor> apply_function(py::handle context, std::string name,
                                   const std::vector<Tensor>& inputs, const py::function& forward) {
  auto owned = std::make_unique<PythonFunction>(context, std::move(name));
  PythonFunction& function = *owned;
  return detail::apply_function(std::move(owned), inputs, [&] {
    auto outputs = call(forward).cast<std::vector<Tensor>>();
    const auto take = [&](const char* attribute) {
      const auto tensors = context.attr(attribute).cast<OptionalTensors>();
      context.attr(attribute) = py::tuple();
      return undefined_for_none(tensors);
    };
    function.save_for_backward(take("_to_save"));
    function.mark_dirty(take("_dirty"));
    function.mark_non_differentiable(take("_non_differentiable"));
    function.set_materialize_grads(context.attr("_materializes_grads").cast<bool>());
    return outputs;
  });
}

void run_checkpointed(const py::function& first, py::handle again,
                      const std::vector<Tensor>& inputs, bool preserve_rng_state) {
  const auto call_again = [held = std::make_shared<SharedObject>(again.ptr())] {
    const HoldGil gil;
    call(py::handle(held->get()));
  };
  detail::run_checkpointed([&] { call(first); }, call_again, inputs, preserve_rng_state);
}

/// Checks the first derivative, or with `grad_outputs` the second. Empty if all is well.
std::string find_gradient_mismatch(const py::function& function, const std::vector<Tensor>& inputs,
                                   const std::optional<std::vector<Tensor>>& grad_outputs,
                                   double eps, double atol, double rtol) {
  const auto evaluate = [&](const std::vector<Tensor>& tensors) {
    return call(function, tensors).cast<std::vector<Tensor>>();
  };
  try {
    if (grad_outputs) {
      autograd::gradgradcheck(evaluate, inputs, *grad_outputs, {eps, atol, rtol});
    } else {
      autograd::gradcheck(evaluate, inputs, {eps, atol, rtol});
    }
  } catch (const autograd::GradcheckError& error) {
    return error.what();
  }
  return {};
}

/// What `grad_fn` gives.
struct NodeObject {
  detail::Ref<Node> node;
};

void bind_nodes(py::module_& core) {
  py::class_<NodeObject>(core, "Node", "A recorded op.")
      .def(
          "name", [](const NodeObject& self) { return detail::display_name(self.node->name); },
          "The name of the forward op.")
      .def_property_readonly(
          "next_functions",
          [](const NodeObject& self) {
            py::list edges;
            for (const detail::Edge& edge : self.node->inputs) {
              edges.append(py::make_tuple(edge.node ? py::cast(NodeObject{edge.node}) : py::none(),
                                          edge.output));
            }
            return py::tuple(edges);
          },
          "For each input, the node that made it and which of its outputs it was.")
      .def_property_readonly(
          "variable",
          [](const NodeObject& self) {
            if (!self.node->is_accumulator())
              throw py::attribute_error("only an AccumulateGrad node has a variable");
            return static_cast<detail::Accumulator&>(*self.node).owner();
          },
          "The leaf of an AccumulateGrad node, or None once it has died.")
      .def("_outputs",
           [](const NodeObject& self) {
             std::vector<std::tuple<Shape, Dtype, Device>> types;
             for (const auto& [shape, dtype, device] : self.node->outputs) {
               types.emplace_back(shape, dtype, device);
             }
             return types;
           })
      .def(
          "__eq__",
          [](const NodeObject& self, const NodeObject& other) { return self.node == other.node; },
          py::is_operator())
      .def("__hash__",
           [](const NodeObject& self) { return reinterpret_cast<std::uintptr_t>(self.node.get()); })
      .def("__repr__", [](const NodeObject& self) {
        return detail::join({"<", detail::display_name(self.node->name), ">"});
      });
  core.def("gradient_node_of", [](const Tensor& tensor) {
    detail::Edge edge = detail::edge_of(tensor);
    return edge.node ? std::optional(NodeObject{std::move(edge.node)}) : std::nullopt;
  });
  core.def("grad_fn_of", [](const Tensor& tensor) {
    return tensor.is_leaf() ? std::nullopt : std::optional(NodeObject{tensor.impl().edge.node});
  });
}

void bind_hooks(py::module_& core) {
  py::class_<HookHandle>(core, "HookHandle").def("remove", &HookHandle::remove);
  core.def("register_hook", [](const Tensor& tensor, py::handle hook) {
    return tensor.register_hook(hook_of(hook, /*may_replace=*/true));
  });
  core.def("register_post_accumulate_grad_hook", [](const Tensor& tensor, py::handle hook) {
    return detail::add_hook_after_accumulating(tensor, hook_of(hook, /*may_replace=*/false));
  });
}

std::string describe_call_site() {
  const HoldGil gil;
  const py::module_ anomaly = py::module_::import("wherry.autograd._anomaly");
  return call(anomaly.attr("describe_call_site")).cast<std::string>();
}

}  // namespace

std::vector<PyObject*> callbacks_of(Node& node) {
  std::vector<PyObject*> objects;
  for (const auto& hook : node.hooks()) {
    const auto* const python = hook->function.target<PythonHook>();
    if (python != nullptr) objects.push_back(python->callback->get());
  }
  if (const auto* const custom = dynamic_cast<const detail::FunctionNode*>(&node)) {
    const auto* const python = dynamic_cast<const PythonFunction*>(&custom->function());
    if (python != nullptr) objects.push_back(python->context());
  }
  return objects;
}

void bind_autograd(PyObject* module) {
  py::module_ core = module_of(module);
  bind_nodes(core);
  bind_hooks(core);
  detail::set_call_site_describer(describe_call_site);

  core.def("is_grad_enabled", is_grad_enabled, "Whether this thread records ops.");
  core.def("set_grad_enabled", set_grad_enabled, py::arg("mode").noconvert());
  core.def("is_anomaly_enabled", autograd::is_anomaly_enabled, "Whether anomaly mode is on.");
  core.def("set_anomaly_enabled", autograd::set_anomaly_enabled);
  core.def("apply_function", apply_function);
  core.def("run_checkpointed", run_checkpointed);
  core.def("find_gradient_mismatch", find_gradient_mismatch);
  core.def("backward", [](const std::vector<Tensor>& tensors, const OptionalTensors& grads,
                          std::optional<bool> retain_graph, bool create_graph,
                          const std::vector<Tensor>& inputs) {
    without_gil([&] {
      autograd::backward(tensors, {undefined_for_none(grads), retain_graph, create_graph, inputs});
    });
  });
  core.def("grad", [](const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                      const OptionalTensors& grads, std::optional<bool> retain_graph,
                      bool create_graph, bool allow_unused) {
    std::vector<Tensor> results;
    without_gil([&] {
      results = autograd::grad(
          outputs, inputs, {undefined_for_none(grads), retain_graph, create_graph, allow_unused});
    });
    return results;
  });
}

}  // namespace wherry::bindings
