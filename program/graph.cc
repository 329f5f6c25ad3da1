#include "program/graph.h"

#include <algorithm>
#include <utility>

#include "tensor/check.h"

namespace wherry::detail::program {
namespace {

template <class NodeType, class Visit>
void visit_uses(NodeType& node, const Visit& visit) {
  for (auto& argument : node.arguments) {
    for (auto& hole : argument.holes) visit(hole.value);
  }
  for (auto& block : node.blocks) {
    for (auto& inner : block.nodes) visit_uses(inner, visit);
    for (auto& result : block.results) visit(result);
  }
}

/// Each `put` says whether the content is of a type that the place takes.
template <class T>
bool put(T& place, const Value& content) {
  const auto* const found = std::get_if<T>(&content);
  if (found != nullptr) place = *found;
  return found != nullptr;
}

bool put(double& place, const Value& content) {
  const auto* const integer = std::get_if<std::int64_t>(&content);
  if (integer != nullptr) place = static_cast<double>(*integer);
  return integer != nullptr || put<double>(place, content);
}

bool put(Index& place, int part, const Value& content) {
  const auto* const integer = std::get_if<std::int64_t>(&content);
  if (const auto* const found = std::get_if<Slice>(&place.entry())) {
    if (integer == nullptr) return false;
    place = Slice{part == 0 ? *integer : found->start, part == 1 ? *integer : found->stop,
                  part == 2 ? *integer : found->step};
    return true;
  }
  const auto* const tensor = std::get_if<Tensor>(&content);
  if (part != 0 || (integer == nullptr && tensor == nullptr)) return false;
  place = tensor != nullptr ? Index(*tensor) : Index(*integer);
  return true;
}

bool put_at(Value& literal, std::int32_t at, const Value& content) {
  if (auto* const shape = std::get_if<Shape>(&literal)) {
    return at < shape->size() && put((*shape)[at], content);
  }
  if (auto* const tensors = std::get_if<std::vector<Tensor>>(&literal)) {
    return at < std::ssize(*tensors) && put((*tensors)[at], content);
  }
  if (auto* const indices = std::get_if<std::vector<Index>>(&literal)) {
    return at / 3 < std::ssize(*indices) && put((*indices)[at / 3], at % 3, content);
  }
  auto* const reals = std::get_if<std::vector<double>>(&literal);
  return reals != nullptr && at < std::ssize(*reals) && put((*reals)[at], content);
}

}  // namespace

std::optional<ValueId> Argument::whole() const {
  if (holes.size() != 1 || holes[0].position != Hole::kWhole) return std::nullopt;
  return holes[0].value;
}

ValueId Graph::add(ValueInfo value) {
  const auto id = static_cast<ValueId>(values.size());
  if (value.memory < 0) value.memory = id;
  values.push_back(std::move(value));
  return id;
}

ValueInfo describe(const Tensor& example, Freedom freedom) {
  return {.dtype = example.dtype(),
          .device = example.device(),
          .shape = example.shape(),
          .freedom = freedom,
          .requires_grad = example.requires_grad()};
}

bool has_effects(const Node& node) {
  const auto block_has_effects = [](const Block& block) {
    return std::any_of(block.nodes.begin(), block.nodes.end(), has_effects);
  };
  return !node.writes.empty() || node.is_random || node.kind == NodeKind::kGuard ||
         node.kind == NodeKind::kAction ||
         std::any_of(node.blocks.begin(), node.blocks.end(), block_has_effects);
}

void for_each_use(const Node& node, const std::function<void(ValueId)>& visit) {
  visit_uses(node, visit);
}

void for_each_use(Node& node, const std::function<void(ValueId&)>& visit) {
  visit_uses(node, visit);
}

void for_each_node(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Node& node : block.nodes) {
    visit(node);
    for (const Block& inner : node.blocks) for_each_node(inner, visit);
  }
}

void fill(Value& literal, std::int32_t position, const Value& content) {
  if (position == Hole::kWhole) {
    literal = content;
    return;
  }
  check(position >= 0 && put_at(literal, position, content), "program: an argument has no place ",
        position, " for a value of that type");
}

std::vector<Tensor> tensors_in(Value value) {
  if (auto* const tensor = std::get_if<Tensor>(&value)) return {std::move(*tensor)};
  if (auto* const tensors = std::get_if<std::vector<Tensor>>(&value)) return std::move(*tensors);
  if (auto* const pair = std::get_if<ValuesAndIndices>(&value))
    return {pair->values, pair->indices};
  return {};
}

}  // namespace wherry::detail::program
