#include "program/recorder.h"

#include <algorithm>
#include <atomic>
#include <typeinfo>
#include <utility>

#include "program/trimming.h"
#include "tensor/allocation.h"
#include "tensor/check.h"
#include "tensor/device_memory.h"
#include "wherry/autograd.h"
#include "wherry/views.h"

namespace wherry::detail::program {
namespace {

std::atomic<int> recorder_count = 0;

bool is_in_place(const Op& op) { return display_name(op.name).ends_with('_'); }

bool gives_tensors(const Op& op) {
  return op.result == Kind::kTensor || op.result == Kind::kTensors ||
         op.result == Kind::kValuesAndIndices;
}

/// Whether the op drops the dimensions that happen to have size 1.
bool squeezes(const Op& op) {
  const std::string_view name = display_name(op.name);
  return name == "squeeze" || name == "squeeze_" || name == "cov" || name == "corrcoef";
}

/// Whether the op gives its argument back in every run if it does in one.
bool changes_type_alone(const Op& op) {
  return display_name(op.name) == "to" && op.name != "to.format";
}

bool operator==(const Layout& a, const Layout& b) {
  return a.shape == b.shape && a.strides == b.strides && a.offset == b.offset;
}

void for_each_tensor(Value& result, const std::function<void(Tensor&)>& visit) {
  if (auto* const tensor = std::get_if<Tensor>(&result)) visit(*tensor);
  if (auto* const list = std::get_if<std::vector<Tensor>>(&result)) {
    std::for_each(list->begin(), list->end(), visit);
  }
  if (auto* const pair = std::get_if<ValuesAndIndices>(&result)) {
    visit(pair->values);
    visit(pair->indices);
  }
}

/// A state dict may hold another handle on the same elements.
std::string name_in(const StateDict& names, const Tensor& tensor) {
  for (const auto& [name, named] : names) {
    if (named.is_same(tensor)) return name;
  }
  for (const auto& [name, named] : names) {
    if (same_elements(named, tensor)) return name;
  }
  return "state";
}

/// Keeps a run from following the default dtype and device of its day.
void settle_options(Node& node, const Value& result) {
  auto* const options = std::get_if<TensorOptions>(&node.arguments.back().literal);
  const auto* const made = std::get_if<Tensor>(&result);
  if (options == nullptr || made == nullptr) return;
  options->dtype = made->dtype();
  options->device = made->device();
}

}  // namespace

Recorder::Recorder(std::function<std::string()> find_source)
    : serial_(recorder_count++), find_source_(std::move(find_source)), scopes_(1) {}

Recorder::~Recorder() {
  if (watcher == this) watcher = outer_;
}

Recorder* Recorder::current() {
  if (watcher == nullptr || typeid(*watcher) != typeid(Recorder)) return nullptr;
  auto* const recorder = static_cast<Recorder*>(watcher);
  return recorder->effects_ ? nullptr : recorder;
}

void Recorder::open() {
  check(!tap_, "capture: the program is already being recorded");
  outer_ = watcher;
  watcher = this;
  tap_.emplace(*this);
}

void Recorder::close() {
  check(watcher == this, "capture: this thread is not recording the program");
  tap_.reset();
  watcher = outer_;
  undo_log_.undo();
}

void Recorder::refuse(std::string_view cause) const {
  const std::string source = find_source_ ? find_source_() : "";
  throw Error(join({"capture: ", source, source.empty() ? "" : ": ", cause}));
}

void Recorder::name_state(const StateDict& names) {
  state_names_.insert(state_names_.end(), names.begin(), names.end());
}

std::string Recorder::unique_name(const std::string& wanted) {
  std::string name = wanted;
  for (int count = 1; !names_.insert(name).second; ++count) name = join({wanted, "_", count});
  return name;
}

Tensor Recorder::add_input(const Tensor& example, const std::string& name,
                           std::vector<Input::Dimension> dimensions) {
  check<ValueError>(std::ssize(dimensions) == example.dim(), "capture: the input '", name, "' has ",
                    dimensions.size(), " dimensions, but its example has the shape ",
                    example.shape());
  check<ValueError>(!names_.contains(name), "capture: the name '", name, "' is taken");
  if (scopes_.size() > 1) refuse("an input cannot be made inside cond or while_loop");
  const Unwatched unwatched;
  Tensor copy = example.detach().clone().requires_grad_(example.requires_grad());
  const bool is_fixed =
      std::all_of(dimensions.begin(), dimensions.end(),
                  [](const Input::Dimension& each) { return each.size.has_value(); });
  ValueInfo info = describe(copy, is_fixed ? Freedom::kFixed : Freedom::kSizes);
  info.role = Role::kInput;
  info.name = unique_name(name.empty() ? "input" : name);
  graph_.inputs.push_back({define(copy, std::move(info), /*varies=*/true), std::move(dimensions)});
  return copy;
}

ValueId Recorder::add_value(ValueInfo info, bool varies) {
  origins_.push_back({info.role == Role::kResult ? scopes_.back().number : 0, varies});
  return graph_.add(std::move(info));
}

Recorder::Memory* Recorder::memory_of(const Tensor& tensor) {
  const auto found = memories_.find(&original_of(*tensor.impl().storage));
  return found != memories_.end() ? &found->second : nullptr;
}

ValueId Recorder::define(const Tensor& tensor, ValueInfo info, bool varies) {
  const Memory* const memory = memory_of(tensor);
  if (memory != nullptr) info.memory = memory->first;
  const ValueId id = add_value(std::move(info), varies);
  bind(tensor, id);
  return id;
}

void Recorder::bind(const Tensor& tensor, ValueId value) {
  const Ref<Storage>& storage = tensor.impl().storage;
  memories_.try_emplace(&original_of(*storage), Memory{storage, value});
  const auto [entry, is_new] = bindings_.try_emplace(&tensor.impl(), Binding{tensor, value});
  Binding& binding = entry->second;
  if (!is_new && origins_[binding.value].scope != scopes_.back().number) {
    scopes_.back().shadowed.push_back(binding);
  }
  binding.value = value;
}

Tensor Recorder::own_handle(const Tensor& result) const {
  if (!result.defined() || !bindings_.contains(&result.impl())) return result;
  const Unwatched unwatched;
  return expand(result, result.shape());
}

void Recorder::check_visible(ValueId value) const {
  const auto defines_it = [&](const Scope& scope) { return scope.number == origins_[value].scope; };
  if (std::any_of(scopes_.begin(), scopes_.end(), defines_it)) return;
  refuse("a value that was made inside cond or while_loop is used outside. Return it from there.");
}

void Recorder::check_not_stray(const Tensor& tensor) {
  const Memory* const memory = memory_of(tensor);
  if (memory == nullptr || graph_.values[memory->first].role == Role::kState) return;
  refuse(
      "the code reaches the memory of a captured tensor without an op, as storage(), resize_ and "
      "an out= of another shape do. Use ops that give a new tensor or a view.");
}

ValueId Recorder::value_of(const Tensor& tensor) {
  if (const auto found = bindings_.find(&tensor.impl()); found != bindings_.end()) {
    check_visible(found->second.value);
    return found->second.value;
  }
  check_not_stray(tensor);
  ValueInfo info = describe(tensor);
  info.role = Role::kState;
  info.name = unique_name(name_in(state_names_, tensor));
  info.tensor = tensor;
  return define(tensor, std::move(info), /*varies=*/true);
}

bool Recorder::varies(const Tensor& tensor) {
  const auto found = bindings_.find(&tensor.impl());
  const Memory* const memory = memory_of(tensor);
  if (found == bindings_.end() || memory == nullptr) return true;
  // A later part of a loop may write what is older than the loop.
  const bool is_older = origins_[memory->first].scope != scopes_.back().number;
  return origins_[found->second.value].varies || memory->varies || is_older;
}

Node Recorder::start_node(NodeKind kind, std::string_view name) const {
  return {.kind = kind,
          .name = std::string(name),
          .source = find_source_ ? find_source_() : "",
          .no_grad = !is_grad_enabled(),
          .autocast = autocast_state()};
}

Argument Recorder::argument_for(const Value& value, Uses& uses) {
  Argument argument{value, {}};
  const auto make_hole = [&](std::int32_t position, const Tensor& tensor) {
    if (!tensor.defined()) return;
    const ValueId id = value_of(tensor);
    uses.tensors.push_back({tensor, id});
    uses.freedom = std::max(uses.freedom, graph_.values[id].freedom);
    uses.varies |= varies(tensor);
    argument.holes.push_back({position, id});
    fill(argument.literal, position, position == Hole::kWhole ? Value() : Value(Tensor()));
  };
  if (const auto* const tensor = std::get_if<Tensor>(&value)) make_hole(Hole::kWhole, *tensor);
  if (const auto* const list = std::get_if<Tensors>(&value)) {
    for (std::int32_t at = 0; at < std::ssize(*list); ++at) make_hole(at, (*list)[at]);
  }
  if (const auto* const index = std::get_if<std::vector<Index>>(&value)) {
    for (std::int32_t at = 0; at < std::ssize(*index); ++at) {
      if (const auto* const tensor = std::get_if<Tensor>(&(*index)[at].entry()))
        make_hole(3 * at, *tensor);
    }
  }
  return argument;
}

Recorder::Uses Recorder::fill_arguments(Node& node, std::span<const Value> arguments) {
  const std::vector<NumberHole> numbers = std::exchange(expected_, {});
  Uses uses;
  for (const Value& value : arguments) node.arguments.push_back(argument_for(value, uses));
  for (auto [at, hole] : numbers) {
    check_visible(hole.value);
    Argument& argument = node.arguments.at(at);
    // One number may stand for a list of one.
    const bool is_list = std::holds_alternative<Shape>(argument.literal) ||
                         std::holds_alternative<std::vector<double>>(argument.literal);
    if (is_list && hole.position == Hole::kWhole) hole.position = 0;
    fill(argument.literal, hole.position,
         hole.position == Hole::kWhole ? Value() : Value(std::int64_t{0}));
    argument.holes.push_back(hole);
    uses.freedom = std::max(uses.freedom, Freedom::kSizes);
    uses.varies = true;
  }
  return uses;
}

void Recorder::note_new_layout(Node& node, const Binding& changed, const Layout& before) {
  const bool is_state =
      graph_.values[graph_.values[changed.value].memory].tensor.is_same(changed.tensor);
  if (is_state || origins_[changed.value].scope != scopes_.back().number) {
    changed.tensor.impl().layout = before;
    changed.tensor.impl().measure();
    refuse(join({display_name(node.name), " changes the shape of a tensor that is older than the ",
                 is_state ? "capture" : "branch or loop", ". Use the form that gives a view."}));
  }
  node.writes.push_back(changed.value);
}

Value Recorder::run_node(Node& node, Uses& uses, const std::function<Value()>& run) {
  std::vector<Layout> layouts;
  layouts.reserve(uses.tensors.size());
  for (const Binding& used : uses.tensors) layouts.push_back(used.tensor.impl().layout);
  Value result;
  effects_.emplace();
  try {
    result = run();
  } catch (...) {
    effects_.reset();
    throw;
  }
  const Effects effects = *std::exchange(effects_, std::nullopt);
  node.is_random = effects.is_random;
  node.reads_on_host = effects.reads_on_host;
  uses.varies |= node.is_random;
  if (node.reads_on_host) uses.freedom = std::max(uses.freedom, Freedom::kSizes);
  for (std::size_t at = 0; at < layouts.size(); ++at) {
    const Binding& used = uses.tensors[at];
    if (used.tensor.impl().layout != layouts[at]) {
      note_new_layout(node, used, layouts[at]);
    } else if (effects.written.contains(&original_of(*used.tensor.impl().storage))) {
      node.writes.push_back(used.value);
    }
  }
  return result;
}

Value Recorder::record_op(const Op& op, std::span<const Value> arguments,
                          const std::function<Value()>& run) {
  Node node = start_node(NodeKind::kOp, op.name);
  Uses uses = fill_arguments(node, arguments);
  Value result = run_node(node, uses, run);
  if (!gives_tensors(op)) {
    for (const Binding& used : uses.tensors) host_reads(used.tensor);
    return result;
  }
  const auto* const only = std::get_if<Tensor>(&result);
  if (changes_type_alone(op) && only->is_same(uses.tensors[0].tensor)) return result;
  settle_options(node, result);

  const bool in_place = is_in_place(op);
  if (in_place && !squeezes(op)) {
    uses.freedom = graph_.values[uses.tensors.at(0).value].freedom;
  }
  // The examples may have given it nothing to do.
  if (in_place && node.writes.empty()) node.writes.push_back(uses.tensors.at(0).value);
  for (const Binding& used : uses.tensors) {
    const bool is_written = std::count(node.writes.begin(), node.writes.end(), used.value) > 0;
    if (is_written) memory_of(used.tensor)->varies |= uses.varies || scopes_.size() > 1;
  }
  if (squeezes(op) && uses.freedom != Freedom::kFixed) uses.freedom = Freedom::kRank;

  for_each_tensor(result, [&](Tensor& tensor) {
    if (!tensor.defined()) return node.results.push_back(-1);
    if (!in_place) tensor = own_handle(tensor);
    node.results.push_back(define(tensor, describe(tensor, uses.freedom), uses.varies));
  });
  append(std::move(node));
  return result;
}

Value Recorder::Tap::intercept(const Op& op, std::span<const Value> arguments) {
  if (current() != &recorder_) return proceed(op, arguments);
  return recorder_.record_op(op, arguments, [&] { return proceed(op, arguments); });
}

Recorder::Tensors Recorder::act(std::string_view name, std::shared_ptr<const Action> action,
                                std::span<const Value> arguments, std::optional<Tensors> examples,
                                Freedom freedom) {
  Node node = start_node(NodeKind::kAction, name);
  node.action = std::move(action);
  Uses uses = fill_arguments(node, arguments);
  Tensors results = tensors_in(run_node(node, uses, [&]() -> Value {
    return examples ? *std::move(examples) : node.action->run(arguments);
  }));
  interceptors_changed();
  for (const Binding& used : uses.tensors) memory_of(used.tensor)->varies = true;
  for (Tensor& result : results) {
    result = own_handle(result);
    node.results.push_back(
        result.defined() ? define(result, describe(result, freedom), /*varies=*/true) : -1);
  }
  append(std::move(node));
  return results;
}

Graph Recorder::graph(std::span<const Tensor> results) {
  check(scopes_.size() == 1, "capture: a program cannot be finished inside cond or while_loop");
  Block body = scopes_[0].block;
  for (const Tensor& result : results) body.results.push_back(value_of(result));
  Graph graph = graph_;
  graph.body = std::move(body);
  drop_needless_copies(graph, constant_copies_);
  drop_unused_numbers(graph);
  return graph;
}

}  // namespace wherry::detail::program
