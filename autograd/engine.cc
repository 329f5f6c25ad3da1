// The backward pass: on the caller's thread, in reverse tape order, with no recursion.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "autograd/interrupts.h"
#include "autograd/running_pass.h"
#include "autograd/streams.h"
#include "autograd/views.h"
#include "profiler/spans.h"
#include "tensor/check.h"
#include "tensor/watcher.h"
#include "wherry/autocast.h"
#include "wherry/autograd.h"
#include "wherry/complex.h"
#include "wherry/copying.h"
#include "wherry/creation.h"
#include "wherry/elementwise.h"
#include "wherry/reductions.h"
#include "wherry/views.h"

namespace wherry {
namespace detail {
namespace {

/// Sums over broadcasts and converts, so that no derivative has to.
Tensor conformed(Tensor grad, const OutputType& type, const char* giver) {
  if (grad.shape() != type.shape) {
    check(broadcasts_to(type.shape, grad.shape()), "backward: ", display_name(giver),
          " gave a gradient of shape ", grad.shape(), " for a tensor of shape ", type.shape);
    grad = sum_to_size(grad, type.shape);
  }
  if (grad.dtype() != type.dtype) grad = to(is_complex(type.dtype) ? grad : real(grad), type.dtype);
  if (grad.device() != type.device) grad = to(grad, type.device);
  return grad;
}

/// Adds in place to whichever of the two nothing else can see.
void add_to(Tensor& total, Tensor grad) {
  if (!total.defined()) {
    total = std::move(grad);
    return;
  }
  if (!Backward::is_recorded() && !is_exclusive(total)) std::swap(total, grad);
  total = !Backward::is_recorded() && is_exclusive(total) ? add_(total, grad) : total + grad;
}

void check_for_nan(const Node& node, int input, const Tensor& grad) {
  if (!autograd::is_anomaly_enabled() || !any(isnan(grad)).item<bool>()) return;
  fail("backward: the derivative of ", display_name(node.name), " gave NaN for its input ", input,
       node.call_site ? ". The forward call was at\n" + *node.call_site : "");
}

/// The gradient that a pass starts from.
Tensor seed_for(const Tensor& output, const Tensor& given) {
  if (given.defined()) {
    check(given.shape() == output.shape(), "backward: a gradient of shape ", given.shape(),
          " was given for an output of shape ", output.shape());
    check(given.is_complex() == output.is_complex(), "backward: a gradient of ", given.dtype(),
          " was given for an output of ", output.dtype());
    return given;
  }
  check(!output.is_complex(), "backward: an output of ", output.dtype(),
        " needs a gradient. Pass one, or reduce the output to a real number.");
  check(output.numel() == 1, "backward: an output of shape ", output.shape(),
        " needs a gradient. Pass one, or reduce the output to a single element.");
  return ones(output.shape(), output.options());
}

[[gnu::cold]] profiler::EventId open_derivative(const Node& node) {
  std::vector<Shape> shapes;
  if (profiler::wants_shapes()) {
    for (const OutputType& output : node.outputs) shapes.push_back(output.shape);
  }
  return profiler::open(profiler::Kind::kDerivative, display_name(node.name), std::move(shapes),
                        node.sequence);
}

[[gnu::cold]] profiler::EventId open_pass() {
  return profiler::open(profiler::Kind::kPass, "backward");
}

thread_local Engine* outermost_pass = nullptr;

}  // namespace

class Engine {
 public:
  Engine(const std::vector<Tensor>& outputs, const std::vector<Tensor>& grads) {
    check(!outputs.empty(), "backward: no outputs were given");
    check(grads.empty() || grads.size() == outputs.size(), "backward: there are ", outputs.size(),
          " outputs but ", grads.size(), " gradients");
    tasks_.reserve(kExpectedNodes);
    task_of_.reserve(kExpectedNodes);
    targets_.reserve(2 * kExpectedNodes);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      check(outputs[i].requires_grad(), "backward: output ", i,
            " does not require grad: it came from no tensor that does, or was made under no_grad");
      const Edge& edge = roots_.emplace_back(edge_of(outputs[i]));
      Tensor seed = seed_for(outputs[i], grads.empty() ? kNoTensor : grads[i]);
      add_to(tasks_[task_for(*edge.node)].grads[edge.output],
             conformed(std::move(seed), edge.node->outputs[edge.output], "the caller"));
    }
    discover();
  }

  /// Does only the work that leads to `inputs`, and sets aside their gradients.
  void restrict_to(const std::vector<Tensor>& inputs, bool accumulates) {
    accumulates_ = accumulates;
    for (Task& task : tasks_) task.runs = task.receives = false;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      check(inputs[i].requires_grad(), "backward: input ", i, " does not require grad");
      const Edge edge = edge_of(inputs[i]);
      const auto found = task_of_.find(edge.node.get());
      if (found == task_of_.end()) continue;
      Task& task = tasks_[found->second];
      task.receives = true;
      task.runs = accumulates && edge.node->is_accumulator();
      if (!accumulates) task.captures.push_back({edge.output, static_cast<int>(i)});
    }
    for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
      Task& task = tasks_[*at];
      const std::span targets = targets_of(task);
      task.runs = std::any_of(targets.begin(), targets.end(), [&](int to) { return receives(to); });
      task.receives |= task.runs;
    }
    captured_.resize(inputs.size());
  }

  /// Returns the gradients that were set aside.
  std::vector<Tensor> run(bool retains_graph) {
    const StreamJoin join(oldest());
    if (outermost_pass == nullptr) outermost_pass = this;
    try {
      execute_all(retains_graph);
      end(/*has_failed=*/false);
    } catch (...) {
      end(/*has_failed=*/true);
      throw;
    }
    return std::move(captured_);
  }

  bool receives(int task) const { return task != kNoTask && tasks_[task].receives; }
  Tensor& total(int task, int output) { return tasks_[task].grads[output]; }
  std::uint64_t oldest() const {
    return order_.empty() ? UINT64_MAX : tasks_[order_.back()].node->sequence;
  }
  bool reaches(const Node* node) const { return task_of_.contains(node); }
  void call_at_end(std::function<void(bool)> callback) { at_end_.push_back(std::move(callback)); }

 private:
  static constexpr int kNoTask = -1;
  static constexpr std::size_t kExpectedNodes = 48;

  struct Capture {
    int output;
    int position;
  };

  /// A node's state in this pass. Nodes hold none, so passes may nest and share a graph.
  struct Task {
    Node* node;
    absl::InlinedVector<Tensor, 1> grads;
    std::vector<Capture> captures = {};
    int first_target = 0;
    int waits_for = 0;
    bool receives = true;
    bool runs = true;
  };

  int task_for(Node& node) {
    const auto [entry, is_new] = task_of_.try_emplace(&node, static_cast<int>(tasks_.size()));
    if (is_new) tasks_.push_back({&node, decltype(Task::grads)(node.outputs.size())});
    return entry->second;
  }

  std::span<const int> targets_of(const Task& task) const {
    return std::span(targets_).subspan(task.first_target, task.node->inputs.size());
  }

  void discover() {
    for (int at = 0; at < static_cast<int>(tasks_.size()); ++at) {
      const Node& node = *tasks_[at].node;
      tasks_[at].first_target = static_cast<int>(targets_.size());
      if (!node.is_accumulator()) order_.push_back(at);
      for (const Edge& edge : node.inputs) {
        targets_.push_back(edge.node ? task_for(*edge.node) : kNoTask);
        if (!edge.node) continue;
        ++tasks_[targets_.back()].waits_for;
        if (edge.node->is_accumulator())
          static_cast<const Accumulator&>(*edge.node).check_used_by(node);
      }
    }
    std::sort(order_.begin(), order_.end(),
              [&](int a, int b) { return tasks_[a].node->sequence > tasks_[b].node->sequence; });
  }

  void call_hooks(Task& task) const {
    const auto hooks = task.node->hooks();
    for (const Hook::Stage stage : {Hook::Stage::kReplace, Hook::Stage::kRetain}) {
      if (stage == Hook::Stage::kRetain && !accumulates_) return;
      for (const auto& hook : hooks) {
        Tensor& grad = task.grads[hook->output];
        if (hook->stage != stage || !grad.defined()) continue;
        Tensor other = hook->function(grad);
        if (!other.defined()) continue;
        check(other.shape() == grad.shape() && other.dtype() == grad.dtype() &&
                  other.device() == grad.device(),
              "backward: a hook turned a ", grad.dtype(), " gradient of shape ", grad.shape(),
              " into a ", other.dtype(), " one of shape ", other.shape());
        grad = std::move(other);
      }
    }
  }

  void execute(Task& task) {
    if (std::none_of(task.grads.begin(), task.grads.end(), std::mem_fn(&Tensor::defined))) return;
    if (task.receives && task.node->has_hooks()) call_hooks(task);
    for (const Capture& capture : task.captures) {
      captured_[capture.position] = task.grads[capture.output];
    }
    if (task.runs) {
      Backward pass(*this, *task.node, task.grads.data(), targets_of(task).data());
      task.node->apply(pass);
    }
    task.grads.clear();
  }

  void execute_all(bool retains_graph) {
    for (Task& task : tasks_) {
      if (task.node->is_accumulator() && task.waits_for == 0) execute(task);
    }
    Interrupts interrupts;
    for (const int at : order_) {
      interrupts.poll();
      Task& task = tasks_[at];
      const profiler::Span span(is_profiling() && task.runs ? open_derivative(*task.node) : 0);
      execute(task);
      if (task.runs && !retains_graph) task.node->free_saved();
      // A leaf is updated as soon as its gradient is whole, while that is still in the cache.
      for (const int to : targets_of(task)) {
        if (to != kNoTask && --tasks_[to].waits_for == 0 && tasks_[to].node->is_accumulator()) {
          execute(tasks_[to]);
        }
      }
    }
  }

  void end(bool has_failed) {
    if (outermost_pass == this) outermost_pass = nullptr;
    while (!at_end_.empty()) {
      const std::function<void(bool)> callback = std::move(at_end_.front());
      at_end_.erase(at_end_.begin());
      callback(has_failed);
    }
  }

  std::vector<Edge> roots_;  ///< Keep the graph alive, whatever a hook does to the outputs.
  std::vector<Task> tasks_;
  absl::flat_hash_map<const Node*, int> task_of_;
  std::vector<int> targets_;  ///< For each input of each task, the task that its edge leads to.
  std::vector<int> order_;
  std::vector<Tensor> captured_;
  std::vector<std::function<void(bool)>> at_end_;
  bool accumulates_ = true;
};

bool is_in_backward_pass() { return outermost_pass != nullptr; }

bool pass_reaches(const Tensor& leaf) {
  return outermost_pass->reaches(Accumulator::find(leaf.impl()));
}

bool pass_is_as_old_as(std::uint64_t tape_length) {
  return outermost_pass->oldest() <= tape_length;
}

void call_at_end_of_pass(std::function<void(bool)> callback) {
  outermost_pass->call_at_end(std::move(callback));
}

bool Backward::needs(int input) const { return engine_.receives(targets_[input]); }

void Backward::give(int input, Tensor grad) {
  if (!needs(input) || !grad.defined()) return;
  check_for_nan(node_, input, grad);
  const Edge& edge = node_.inputs[input];
  add_to(engine_.total(targets_[input], edge.output),
         conformed(std::move(grad), edge.node->outputs[edge.output], node_.name));
}

/// Sliding windows overlap, but every so many of them do not, so those are added together.
static void add_to_window(const Tensor& base, const Window& window, const Tensor& grad) {
  const Layout& layout = window.layout;
  if (!may_overlap_itself(layout)) {
    add_(window_of(base, window), grad);
    return;
  }
  std::vector<std::array<int64_t, 3>> dims;  // Stride, size and place, innermost first.
  for (int64_t dim = 0; dim < layout.shape.size(); ++dim) {
    if (layout.shape[dim] > 1) dims.push_back({layout.strides[dim], layout.shape[dim], dim});
  }
  std::sort(dims.begin(), dims.end());
  int64_t span = 1;
  for (const auto& [stride, size, dim] : dims) {
    if (stride >= span) {
      span += (size - 1) * stride;
      continue;
    }
    const int64_t step = std::min((span - 1) / stride + 1, size);
    for (int64_t first = 0; first < step; ++first) {
      const Tensor part = slice(grad, dim, first, size, step);
      Window apart = {window.base_strides,
                      {part.shape(), layout.strides, layout.offset + first * stride}};
      apart.layout.strides[dim] *= step;
      add_to_window(base, apart, part);
    }
    return;
  }
}

void Backward::give(int input, const Window& window, const Tensor& grad) {
  if (!needs(input) || !grad.defined()) return;
  check_for_nan(node_, input, grad);
  const Tensor& base = total(input, window.base_strides);
  // An expanded window shows an element many times, and the gradients of all of them add up.
  Window once = window;
  for (int64_t dim = 0; dim < once.layout.shape.size(); ++dim) {
    if (once.layout.strides[dim] == 0 && once.layout.shape[dim] > 1) once.layout.shape[dim] = 1;
  }
  add_to_window(base, once,
                conformed(grad, {once.layout.shape, base.dtype(), base.device()}, node_.name));
}

const Tensor& Backward::total(int input, const Shape& strides) {
  const Edge& edge = node_.inputs[input];
  const OutputType& type = edge.node->outputs[edge.output];
  Tensor& total = engine_.total(targets_[input], edge.output);
  total = total.defined() ? owned_with_strides(std::move(total), strides)
                          : zero_(allocate(Layout{type.shape, strides}, type.dtype, type.device));
  return total;
}

}  // namespace detail

void autograd::backward(const std::vector<Tensor>& tensors, const BackwardOptions& options) {
  if (detail::watcher != nullptr) detail::watcher->runs_backward();
  const AutoGradMode mode(options.create_graph);
  const detail::AutocastScope no_autocast({});
  const detail::profiler::Span span(detail::is_profiling() ? detail::open_pass() : 0);
  detail::Engine engine(tensors, options.grad_tensors);
  if (!options.inputs.empty()) engine.restrict_to(options.inputs, /*accumulates=*/true);
  for (const Tensor& input : options.inputs) input.retain_grad();
  engine.run(options.retain_graph.value_or(options.create_graph));
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs,
                                   const std::vector<Tensor>& inputs, const GradOptions& options) {
  detail::check(!inputs.empty(), "grad: no inputs were given");
  if (detail::watcher != nullptr) detail::watcher->runs_backward();
  const AutoGradMode mode(options.create_graph);
  const detail::AutocastScope no_autocast({});
  const detail::profiler::Span span(detail::is_profiling() ? detail::open_pass() : 0);
  detail::Engine engine(outputs, options.grad_outputs);
  engine.restrict_to(inputs, /*accumulates=*/false);
  std::vector<Tensor> grads = engine.run(options.retain_graph.value_or(options.create_graph));
  for (std::size_t i = 0; i < grads.size(); ++i) {
    detail::check(grads[i].defined() || options.allow_unused,
                  "grad: the outputs do not depend on input ", i,
                  ". Pass allow_unused=True if that is expected.");
  }
  return grads;
}

}  // namespace wherry
