#include "program/facts.h"

#include <set>

#include "program/held_tensors.h"
#include "tensor/check.h"

namespace wherry::detail::program {
namespace {

/// A name stands for all its overloads. An op that is missing here is only optimised less.
bool is_allocating_op(std::string_view name) {
  // clang-format off
  static const std::set<std::string_view> kNames = {
      "abs", "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "add", "addcdiv",
      "addcmul", "addmm", "amax", "amin", "arange", "argmax", "argmin", "avg_pool1d", "avg_pool2d",
      "avg_pool3d", "baddbmm", "batch_norm", "bmm", "cat", "clamp", "clamp_max", "clamp_min",
      "clone", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
      "conv_transpose3d", "cos", "cross_entropy", "cumsum", "div", "elu", "embedding", "empty",
      "empty_like", "eq", "erf", "exp", "full", "full_like", "gather", "ge", "gelu", "group_norm",
      "gt", "hardsigmoid", "hardswish", "hardtanh", "index_select", "instance_norm", "layer_norm",
      "le", "leaky_relu", "linear", "log", "log_softmax", "lt", "masked_fill", "matmul",
      "max_pool1d", "max_pool2d", "max_pool3d", "maximum", "mean", "minimum", "mish", "mm", "mul",
      "ne", "neg", "ones", "ones_like", "pow", "reciprocal", "recurrent", "recurrent_cell", "relu",
      "relu6", "rms_norm", "rotary_embedding", "rsqrt", "scaled_dot_product_attention", "sigmoid",
      "silu", "sin", "softmax", "softplus", "sqrt", "square", "stack", "sub", "sum", "swiglu",
      "tanh", "tril", "triu", "var", "where", "zeros", "zeros_like"};
  // clang-format on
  return kNames.contains(display_name(name));
}

/// A random op numbers the elements in the order of their memory.
bool sees_strides(const Node& node) {
  static const std::set<std::string_view> kNames = {"stride", "view.dtype", "view_as_complex"};
  return node.is_random || sees_storage(node) || kNames.contains(node.name);
}

std::vector<ValueId> values_in(const Argument& argument) {
  std::vector<ValueId> values;
  values.reserve(argument.holes.size());
  for (const Hole& hole : argument.holes) values.push_back(hole.value);
  return values;
}

}  // namespace

bool is_in_place(const Node& node) {
  return node.kind == NodeKind::kOp && display_name(node.name).ends_with('_') &&
         !node.arguments.empty() && node.arguments.front().whole();
}

bool sees_storage(const Node& node) {
  return node.name == "as_strided" || node.name == "storage_offset";
}

bool allocates(const Node& node) {
  return node.kind == NodeKind::kAction ||
         (node.kind == NodeKind::kOp && is_allocating_op(node.name));
}

Facts::Facts(const Graph& graph) : values_(graph.values.size()) {
  count_uses(graph.body);
  follow_memory(graph.body);
  const auto link_both_ways = [&](ValueId a, ValueId b) {
    link(a, b);
    link(b, a);
  };
  // A caller may pass one tensor for several inputs.
  for (const Input& input : graph.inputs) link_both_ways(input.value, graph.inputs.front().value);
  for (const std::vector<ValueId>& group : overlapping_groups(graph)) {
    for (const ValueId value : group) {
      link_both_ways(value, group.front());
      values_[value].may_lie_in_constant = graph.values[value].role == Role::kConstant;
    }
  }
  spread(&OfValue::is_written, &OfValue::sources);
  spread(&OfValue::may_change, &OfValue::sources);
  spread(&OfValue::may_change, &OfValue::views);
  spread(&OfValue::may_lie_in_constant, &OfValue::views);
}

std::optional<std::size_t> Facts::sole_user(ValueId value) const {
  const OfValue& facts = values_[value];
  if (facts.uses != 1 || facts.local_uses != 1) return std::nullopt;
  return facts.last_local_user;
}

std::optional<std::size_t> Facts::last_reader(ValueId value) const {
  const OfValue& facts = values_[value];
  const bool is_local = facts.uses > 0 && facts.uses == facts.local_uses;
  if (!is_local || !facts.is_fresh || !facts.views.empty()) return std::nullopt;
  return facts.last_local_user;
}

void Facts::count_uses(const Block& block) {
  for (std::size_t at = 0; at < block.nodes.size(); ++at) {
    const Node& node = block.nodes[at];
    for_each_argument(node, [&](ValueId value) {
      ++values_[value].uses;
      if (values_[value].block != &block) return;
      ++values_[value].local_uses;
      values_[value].last_local_user = at;
    });
    for (const Block& inner : node.blocks) count_uses(inner);
    for (const ValueId result : node.results) {
      if (result >= 0) values_[result].block = &block;
    }
  }
  for (const ValueId result : block.results) ++values_[result].uses;
}

void Facts::follow_memory(const Block& block) {
  for (std::size_t at = 0; at < block.nodes.size(); ++at) {
    const Node& node = block.nodes[at];
    const ValueId target = is_in_place(node) ? *node.arguments.front().whole() : -1;
    // The node's own result has yet to be linked as a view.
    const bool is_last = target >= 0 && last_reader(target) == at;
    if (is_last) values_[target].is_written_last = true;
    // No other node can see the write of a fresh value's only user.
    const bool is_private = is_last && sole_user(target);
    const auto note_write = [&](ValueId value) {
      values_[value].is_written = true;
      if (is_private && value == target) return;
      values_[value].may_change = true;
      // Strides decide whether `reshape` copies, and so who sees the write.
      depends_on_layout_ = true;
    };
    depends_on_layout_ |= sees_strides(node);
    if (target >= 0) note_write(target);
    for (const ValueId value : node.writes) note_write(value);
    for (const ValueId result : node.results) {
      if (result >= 0) {
        values_[result].is_fresh = node.results.size() == 1 && (is_last || allocates(node));
      }
    }
    link_results(node);
    for (const Block& inner : node.blocks) follow_memory(inner);
  }
}

void Facts::link_results(const Node& node) {
  if (node.kind == NodeKind::kCond) {
    for (const Block& branch : node.blocks) link_all(node.results, branch.results);
  } else if (node.kind == NodeKind::kWhile) {
    std::vector<ValueId> first;
    for_each_argument(node, [&](ValueId value) { first.push_back(value); });
    link_all(node.results, first);
    link_all(node.results, node.blocks.back().results);
    for (const Block& part : node.blocks) link_all(part.parameters, node.results);
  } else if (node.kind == NodeKind::kFunction || is_in_place(node)) {
    link_all(node.results, values_in(node.arguments.front()));
  } else if (node.kind == NodeKind::kOp && !allocates(node)) {
    for (const Argument& argument : node.arguments) link_all(node.results, values_in(argument));
  }
}

void Facts::link(ValueId view, ValueId source) {
  values_[view].sources.push_back(source);
  values_[source].views.push_back(view);
}

/// Through a value that stands for them all, so that the edges are few.
void Facts::link_all(std::span<const ValueId> views, std::span<const ValueId> sources) {
  if (sources.empty()) return;
  const auto middle = static_cast<ValueId>(values_.size());
  values_.emplace_back();
  for (const ValueId source : sources) link(middle, source);
  for (const ValueId view : views) {
    if (view >= 0) link(view, middle);
  }
}

void Facts::spread(bool OfValue::*flag, std::vector<ValueId> OfValue::*edges) {
  std::vector<const OfValue*> waiting;
  for (const OfValue& value : values_) {
    if (value.*flag) waiting.push_back(&value);
  }
  while (!waiting.empty()) {
    const OfValue* const value = waiting.back();
    waiting.pop_back();
    for (const ValueId next : value->*edges) {
      if (!std::exchange(values_[next].*flag, true)) waiting.push_back(&values_[next]);
    }
  }
}

}  // namespace wherry::detail::program
