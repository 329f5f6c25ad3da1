#include "program/interpreter.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "autograd/interrupts.h"
#include "program/arithmetic.h"
#include "tensor/check.h"
#include "wherry/autograd.h"
#include "wherry/function.h"

namespace wherry::detail::program {
namespace {

using Tensors = std::vector<Tensor>;

bool operator==(const AutocastState& a, const AutocastState& b) {
  const auto same = [](AutocastState::OfDevice x, AutocastState::OfDevice y) {
    return x.enabled == y.enabled && (!x.enabled || x.dtype == y.dtype);
  };
  return std::equal(a.devices.begin(), a.devices.end(), b.devices.begin(), same) &&
         a.cache_enabled == b.cache_enabled;
}

/// Takes the place of a custom Function, whose backward pass a program does not hold.
class LostFunction final : public autograd::Function {
 public:
  explicit LostFunction(std::string name) : name_(std::move(name)) {}

  Tensors backward(const Tensors& /*grads*/) override {
    fail<NotImplementedError>(
        "backward: a program holds only the forward pass of the custom Function ", name_,
        ". Write it in ops, or train the model itself.");
  }
  std::string name() const override { return name_; }

 private:
  std::string name_;
};

struct Step;

struct Steps {
  const Block* block;
  std::vector<Step> steps;
  /// Its own values that last until its end.
  std::vector<ValueId> drops;
};

struct Step {
  const Node* node;
  const Op* op = nullptr;
  std::vector<Steps> blocks;
  /// The values of its block that no later node uses.
  std::vector<ValueId> drops;
};

void check_value(const Graph& graph, ValueId id) {
  check(id >= 0 && id < std::ssize(graph.values), "program: there is no value ", id);
}

/// Whether the node has as many arguments, results and blocks as running it relies on.
bool is_well_formed(const Node& node, const Op* op) {
  const std::size_t arguments = node.arguments.size();
  const bool has_one_result = node.results.size() == 1 && node.results[0] >= 0;
  switch (node.kind) {
    case NodeKind::kOp:
      return arguments == op->parameters.size();
    case NodeKind::kMeasure:
    case NodeKind::kArithmetic:
      return (arguments == 1 || arguments == 2) && has_one_result;
    case NodeKind::kGuard:
    case NodeKind::kFunction:
      return arguments == 2;
    case NodeKind::kCond:
      return arguments == 1 && node.blocks.size() == 2;
    case NodeKind::kWhile:
      return node.blocks.size() == 2 && node.blocks[0].results.size() == 1;
    case NodeKind::kAction:
      return node.action != nullptr;
  }
  return false;
}

Steps plan_block(const Graph& graph, const Block& block);

Step plan_node(const Graph& graph, const Node& node) {
  Step step{&node, node.kind == NodeKind::kOp ? &find_op(node.name) : nullptr};
  check(is_well_formed(node, step.op), "program: the node ", node.name, " cannot have ",
        node.arguments.size(), " arguments, ", node.results.size(), " results and ",
        node.blocks.size(), " blocks");
  for (const Block& block : node.blocks) step.blocks.push_back(plan_block(graph, block));
  return step;
}

Steps plan_block(const Graph& graph, const Block& block) {
  Steps plan{&block};
  plan.steps.reserve(block.nodes.size());
  for (const Node& node : block.nodes) plan.steps.push_back(plan_node(graph, node));

  // For each value of the block's own, the list of drops that it belongs in so far.
  std::map<ValueId, std::vector<ValueId>*> dropped_by;
  const auto define = [&](ValueId id, std::vector<ValueId>& drops) {
    check_value(graph, id);
    dropped_by[id] = &drops;
  };
  const auto use = [&](ValueId id, std::vector<ValueId>& drops) {
    check_value(graph, id);
    if (dropped_by.contains(id)) dropped_by[id] = &drops;
  };
  for (const ValueId id : block.parameters) define(id, plan.drops);
  for (Step& step : plan.steps) {
    for_each_use(*step.node, [&](ValueId id) { use(id, step.drops); });
    for (const ValueId id : step.node->results) {
      if (id != -1) define(id, step.drops);
    }
  }
  for (const ValueId id : block.results) use(id, plan.drops);
  for (const auto& [id, drops] : dropped_by) {
    if (!graph.values[id].number) drops->push_back(id);
  }
  return plan;
}

bool is_true(const Tensor& condition) {
  check(condition.numel() == 1, "program: a condition must have one element, but its shape is ",
        condition.shape());
  return condition.item<bool>();
}

}  // namespace

struct Interpreter::Plan {
  /// Where a run finds a value, kept apart from the graph so that it stays in the cache.
  struct Place {
    const Tensor* held = nullptr;
    std::int32_t number = -1;
  };

  Steps body;
  std::vector<Place> places;
  std::int32_t number_count = 0;
  std::vector<const ValueInfo*> state;
};

class Interpreter::Run {
 public:
  Run(const Plan& plan, bool records)
      : places_(plan.places),
        tensors_(plan.places.size()),
        numbers_(plan.number_count, 0),
        records_(records) {}

  void set(ValueId id, Tensor tensor) {
    if (id >= 0) tensors_[id] = std::move(tensor);
  }

  Tensors run_block(const Steps& plan, Tensors parameters = {}) {
    set_all(plan.block->parameters, std::move(parameters));
    for (const Step& step : plan.steps) {
      interrupts_.poll();
      try {
        run_step(step);
      } catch (Error& error) {
        if (!step.node->source.empty()) error.add_note("captured at " + step.node->source);
        throw;
      }
      for (const ValueId id : step.drops) tensors_[id] = Tensor();
    }
    Tensors results;
    results.reserve(plan.block->results.size());
    for (const ValueId id : plan.block->results) results.push_back(tensor(id));
    for (const ValueId id : plan.drops) tensors_[id] = Tensor();
    return results;
  }

 private:
  const Tensor& tensor(ValueId id) const {
    const Tensor& found = places_[id].held != nullptr ? *places_[id].held : tensors_[id];
    check(found.defined(), "program: the value ", id, " is not a tensor that has been computed");
    return found;
  }

  const Tensor& tensor(const Argument& argument) const {
    const std::optional<ValueId> id = argument.whole();
    check(id.has_value(), "program: an argument is not a tensor");
    return tensor(*id);
  }

  Scalar number(const Argument& argument) const {
    const Value value = evaluate(argument);
    const auto* const integer = std::get_if<std::int64_t>(&value);
    if (integer != nullptr) return *integer;
    check(std::holds_alternative<double>(value), "program: an argument is not a number");
    return std::get<double>(value);
  }

  Value value(ValueId id) const {
    const std::int32_t at = places_[id].number;
    return at < 0 ? Value(tensor(id)) : Boxing<Scalar>::box(numbers_[at]);
  }

  Value evaluate(const Argument& argument) const {
    if (!argument.holes.empty() && argument.holes[0].position == Hole::kWhole) {
      return value(argument.holes[0].value);
    }
    Value filled = argument.literal;
    for (const Hole& hole : argument.holes) fill(filled, hole.position, value(hole.value));
    return filled;
  }

  void set_number(const Node& node, Scalar number) {
    const std::int32_t at = places_[node.results[0]].number;
    check(at >= 0, "program: the result of ", node.name, " is not a number");
    numbers_[at] = number;
  }

  void set_all(const std::vector<ValueId>& ids, Tensors tensors) {
    check(ids.size() == tensors.size(), "program: there are ", tensors.size(),
          " tensors where the capture had ", ids.size(),
          ". Their count cannot follow a free size.");
    for (std::size_t at = 0; at < ids.size(); ++at) set(ids[at], std::move(tensors[at]));
  }

  void enter_modes_of(const Node& node) {
    thread_state.grad_enabled = records_ && !node.no_grad;
    if (node.autocast == autocast_) return;
    autocast_ = node.autocast;
    set_autocast_state(autocast_);
  }

  void gather_arguments(const Node& node) {
    enter_modes_of(node);
    for (const Argument& argument : node.arguments) arguments_.push_back(evaluate(argument));
  }

  void run_op(const Node& node, const Op& op) {
    gather_arguments(node);
    for (std::size_t at = 0; at < arguments_.size(); ++at) {
      if (op.parameters[at] != Kind::kReal) continue;
      const auto* const size = std::get_if<std::int64_t>(&arguments_[at]);
      if (size != nullptr) arguments_[at] = static_cast<double>(*size);
    }
    Value result = op.call(arguments_);
    arguments_.clear();
    auto* const only = std::get_if<Tensor>(&result);
    if (only != nullptr && node.results.size() == 1) return set(node.results[0], std::move(*only));
    set_all(node.results, tensors_in(std::move(result)));
  }

  void run_guard(const Node& node) const {
    const Scalar left = number(node.arguments[0]);
    const Scalar right = number(node.arguments[1]);
    if (compare(node.name, left, right)) return;
    const std::string_view symbol = symbol_of(node.name);
    const bool has_two = !node.arguments[1].holes.empty();
    fail<ValueError>(
        "program: the captured code depended on a size, and holds only where ",
        has_two ? join({"m ", symbol, " n. These inputs give m = ", left, " and n = ", right})
                : join({"n ", symbol, " ", right, ". These inputs give n = ", left}),
        ". Capture it again with such inputs, or use static.cond.");
  }

  Tensors run_loop(const Step& step) {
    Tensors current;
    for (const Argument& argument : step.node->arguments) current.push_back(tensor(argument));
    while (is_true(run_block(step.blocks[0], current)[0])) {
      interrupts_.poll();  // The blocks may have no steps.
      Tensors next = run_block(step.blocks[1], current);
      for (std::size_t at = 0; at < std::min(next.size(), current.size()); ++at) {
        check(next[at].dim() == current[at].dim(), "while_loop: variable ", at,
              " changed its rank, from the shape ", current[at].shape(), " to ", next[at].shape());
      }
      current = std::move(next);
    }
    return current;
  }

  Tensors run_function(const Node& node) {
    enter_modes_of(node);
    return apply_function(std::make_unique<LostFunction>(node.name),
                          tensors_in(evaluate(node.arguments[1])),
                          [&] { return tensors_in(evaluate(node.arguments[0])); });
  }

  void run_step(const Step& step) {
    const Node& node = *step.node;
    const std::vector<Argument>& given = node.arguments;
    switch (node.kind) {
      case NodeKind::kOp:
        return run_op(node, *step.op);
      case NodeKind::kMeasure:
        return set_number(node,
                          measure(node.name, tensor(given[0]),
                                  given.size() > 1 ? number(given[1]).to<std::int64_t>() : 0));
      case NodeKind::kArithmetic: {
        const Scalar operands[] = {number(given.front()), number(given.back())};
        return set_number(node, calculate(node.name, std::span(operands, given.size())));
      }
      case NodeKind::kGuard:
        return run_guard(node);
      case NodeKind::kCond:
        return set_all(node.results, run_block(step.blocks[is_true(tensor(given[0])) ? 0 : 1]));
      case NodeKind::kWhile:
        return set_all(node.results, run_loop(step));
      case NodeKind::kFunction:
        return set_all(node.results, run_function(node));
      case NodeKind::kAction:
        gather_arguments(node);
        set_all(node.results, node.action->run(arguments_));
        return arguments_.clear();
    }
  }

  std::span<const Plan::Place> places_;
  Tensors tensors_;
  std::vector<Scalar> numbers_;
  /// Those of the op or action that is running.
  std::vector<Value> arguments_;
  bool records_;
  AutocastState autocast_ = autocast_state();
  Interrupts interrupts_;
};

Interpreter::Interpreter(Graph graph) : graph_(std::move(graph)) {
  auto plan = std::make_unique<Plan>(Plan{plan_block(graph_, graph_.body)});
  for (const ValueInfo& value : graph_.values) {
    plan->places.push_back({value.tensor.defined() ? &value.tensor : nullptr,
                            value.number ? plan->number_count++ : -1});
    if (value.role == Role::kState) plan->state.push_back(&value);
  }
  plan_ = std::move(plan);
  for (const Input& input : graph_.inputs) check_value(graph_, input.value);
  for_each_node(graph_.body, [&](const Node& node) {
    needs_tape_ |= node.action != nullptr && node.action->needs_tape();
  });
}

Interpreter::~Interpreter() = default;

std::vector<Tensor> Interpreter::run(std::span<const Tensor> inputs) const {
  check_inputs(graph_, inputs);
  for (const ValueInfo* const state : plan_->state) check_state(*state);
  const AutoGradMode mode(needs_tape_ || is_grad_enabled());
  const AutocastScope callers_autocast(autocast_state());
  Run run(*plan_, is_grad_enabled());
  for (std::size_t at = 0; at < inputs.size(); ++at) run.set(graph_.inputs[at].value, inputs[at]);
  return run.run_block(plan_->body);
}

}  // namespace wherry::detail::program
