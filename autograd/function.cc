#include "autograd/function.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <typeinfo>

#include "autograd/views.h"
#include "profiler/spans.h"
#include "tensor/check.h"
#include "tensor/watcher.h"
#include "wherry/creation.h"

namespace wherry {
namespace detail {
namespace {

/// The position of `tensor`, or the size of the list.
std::size_t position_in(const std::vector<Tensor>& list, const Tensor& tensor) {
  const auto is_it = [&](const Tensor& other) { return other.defined() && other.is_same(tensor); };
  return std::find_if(list.begin(), list.end(), is_it) - list.begin();
}

bool contains(const std::vector<Tensor>& list, const Tensor& tensor) {
  return position_in(list, tensor) < list.size();
}

std::vector<TensorRef> refs(const std::vector<Tensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

/// The results of a call that is not recorded, none of which may lead on to the tape.
std::vector<Tensor> off_the_tape(std::vector<Tensor> results, const std::vector<Tensor>& dirty) {
  const NoGradGuard no_grad;
  for (Tensor& result : results) {
    if (wants_grad(result) && !contains(dirty, result)) {
      result = view_of(result, result.impl().layout);
    }
  }
  return results;
}

/// No derivative says how a write to `output` changes another tensor on its memory, or the
/// reverse. So such a write is refused, and one to an input spoils the output's edge.
void guard_shared_memory(const Tensor& output, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& outputs) {
  const auto overlaps = [&](const Tensor& other) {
    return other.defined() && !other.is_same(output) && may_overlap(other, output);
  };
  const auto input = std::find_if(inputs.begin(), inputs.end(), overlaps);
  if (input == inputs.end() && std::none_of(outputs.begin(), outputs.end(), overlaps)) return;
  if (input != inputs.end() && output.requires_grad()) as_view_of(*input, output);
  output.impl().untracked = Untracked::kViewOfDifferentiable;
}

profiler::EventId open_call(const autograd::Function& function, const std::vector<Tensor>& inputs) {
  std::vector<Shape> shapes;
  if (profiler::wants_shapes()) {
    for (const Tensor& input : inputs) shapes.push_back(input.defined() ? input.shape() : Shape());
  }
  return profiler::open(profiler::Kind::kOp, function.name(), std::move(shapes));
}

}  // namespace

FunctionNode::FunctionNode(std::unique_ptr<autograd::Function> function,
                           const std::vector<Tensor>& inputs)
    : function_(std::move(function)), name_(function_->name()) {
  function_->node_ = this;
  for (const Tensor& input : inputs) needs_.push_back(records({input}));
}

std::vector<Tensor> FunctionNode::finish(const std::vector<Tensor>& inputs,
                                         const std::vector<Tensor>& results) {
  std::vector<Tensor> to_save = std::exchange(function_->to_save_, {});
  const std::vector<Tensor> dirty = std::exchange(function_->dirty_, {});
  const std::vector<Tensor> constant = std::exchange(function_->constant_, {});
  const bool recording = records(refs(inputs));
  for (const Tensor& tensor : dirty) {
    check(contains(inputs, tensor) && contains(results, tensor), name_,
          ": a tensor that is marked dirty must be both an input and an output");
    check_writable(tensor, recording);
    mark_written(tensor);
  }
  if (!recording) return off_the_tape(results, dirty);

  // The tape gets new handles, since forward may return an input or keep what it returns.
  std::vector<Tensor> returned;
  std::vector<Tensor> recorded;
  for (const Tensor& result : results) {
    returned.push_back(result.defined() ? alias(result) : result);
    recorded.push_back(contains(constant, result) ? kNoTensor : returned.back());
  }
  for (Tensor& tensor : to_save) {
    const bool is_unchanged_input = contains(inputs, tensor) && !contains(dirty, tensor);
    if (contains(results, tensor) && !is_unchanged_input) {
      tensor = returned[position_in(results, tensor)];
    }
  }
  saved_count_ = static_cast<int>(to_save.size());
  attach(Ref<Node>::share(this), refs(recorded), refs(inputs), refs(to_save));
  name = name_.c_str();

  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].defined()) continue;
    outputs[i] = {results[i].shape(), results[i].dtype(), results[i].device()};
    if (!contains(dirty, results[i])) continue;
    adopt_history(results[i], returned[i]);
    returned[i] = contains(constant, results[i]) ? results[i].detach_() : results[i];
  }
  for (const Tensor& output : returned) {
    if (output.defined() && !contains(dirty, output)) guard_shared_memory(output, inputs, returned);
  }
  return returned;
}

void FunctionNode::apply(Backward& pass) {
  std::vector<Tensor> grads;
  for (const OutputType& type : outputs) {
    Tensor grad = pass.take_grad(static_cast<int>(grads.size()));
    const bool needs_zeros = !grad.defined() && function_->materializes_grads_;
    grads.push_back(needs_zeros ? zeros(type.shape, {type.dtype, type.device}) : std::move(grad));
  }
  std::vector<Tensor> results = function_->backward(grads);
  check(results.size() == inputs.size(), "backward: ", name_, " gave ", results.size(),
        " gradients for ", inputs.size(), " tensor inputs");
  grads.clear();
  for (std::size_t i = 0; i < results.size(); ++i) {
    pass.give(static_cast<int>(i), std::move(results[i]));
  }
}

bool FunctionNode::needs(int input) const {
  check<IndexError>(input >= 0 && input < std::ssize(needs_), name_, " has ", needs_.size(),
                    " tensor inputs, so there is no input ", input);
  return needs_[input];
}

std::vector<Tensor> FunctionNode::saved_tensors() {
  std::vector<Tensor> tensors;
  tensors.reserve(saved_count_);
  for (int i = 0; i < saved_count_; ++i) tensors.push_back(unpack(i, /*connected=*/true));
  return tensors;
}

std::vector<Tensor> apply_function(std::unique_ptr<autograd::Function> function,
                                   const std::vector<Tensor>& inputs,
                                   const std::function<std::vector<Tensor>()>& forward) {
  const profiler::Span span(is_profiling() ? open_call(*function, inputs) : 0);
  const auto node = Ref<FunctionNode>::adopt(new FunctionNode(std::move(function), inputs));
  const std::vector<Tensor> results = [&] {
    const NoGradGuard no_grad;
    return forward();
  }();
  if (watcher == nullptr) return node->finish(inputs, results);
  std::vector<Tensor> returned;
  {
    const Unwatched unwatched;
    returned = node->finish(inputs, results);
  }
  watcher->applied(node->function().name(), inputs, results, returned);
  return returned;
}

}  // namespace detail

std::string autograd::Function::name() const {
  const char* const mangled = typeid(*this).name();
  const std::unique_ptr<char, void (*)(void*)> readable(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  return readable ? readable.get() : mangled;
}

std::vector<Tensor> autograd::Function::saved_tensors() const {
  detail::check(node_ != nullptr, "saved_tensors: call the function through autograd::apply");
  return node_->saved_tensors();
}

bool autograd::Function::needs_input_grad(int input) const {
  detail::check(node_ != nullptr, "needs_input_grad: call the function through autograd::apply");
  return node_->needs(input);
}

}  // namespace wherry
