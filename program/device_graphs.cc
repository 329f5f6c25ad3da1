#include "program/device_graphs.h"

#include <algorithm>
#include <cstdlib>

#include "program/facts.h"
#include "program/piece.h"
#include "program/training.h"
#include "tensor/devices.h"

namespace wherry::detail::program {
namespace {

/// With fewer, copying the inputs and results costs as many launches as a graph saves.
constexpr int kFewestOps = 3;

bool are_graphs_wanted() {
  const char* const setting = std::getenv("WHERRY_CUDA_GRAPHS");
  return setting == nullptr || std::string_view(setting) != "0";
}

bool has_graphs(Device device) {
  const WherryBackend* const backend = registered_backend(device.type());
  return backend != nullptr && backend->graphs.begin != nullptr;
}

/// The nodes from `first` up to `end`.
struct Stretch {
  std::size_t first = 0;
  std::size_t end = 0;
  std::optional<Device> device;
  int ops = 0;
  bool differentiates = false;
};

class Outliner {
 public:
  explicit Outliner(const Graph& graph)
      : graph_(graph), nodes_(graph.body.nodes), last_use_(graph.values.size()) {
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      for_each_use(nodes_[at], [&](ValueId value) { last_use_[value] = at; });
      if (needs_tape(nodes_[at])) last_pass_ = at;
    }
    for (const ValueId result : graph.body.results) last_use_[result] = nodes_.size();
  }

  std::optional<Graph> outlined() const {
    std::vector<Node> nodes;
    bool has_piece = false;
    for (std::size_t at = 0; at < nodes_.size();) {
      const Stretch stretch = stretch_from(at);
      const std::size_t end = std::max(stretch.end, at + 1);
      std::optional<Node> piece = stretch.ops >= kFewestOps ? piece_of(stretch) : std::nullopt;
      for (; at < end; ++at) {
        if (!piece || can_go_first(nodes_[at])) nodes.push_back(nodes_[at]);
      }
      if (!piece) continue;
      nodes.push_back(*std::move(piece));
      has_piece = true;
    }
    if (!has_piece) return std::nullopt;
    Graph result = graph_;
    result.body.nodes = std::move(nodes);
    return result;
  }

 private:
  bool can_go_first(const Node& node) const {
    if (!is_action(node, kDropGradients)) return is_action(node, kLossScale);
    bool uses_only_state = true;
    for_each_use(node,
                 [&](ValueId id) { uses_only_state &= graph_.values[id].role == Role::kState; });
    return uses_only_state;
  }

  Stretch stretch_from(std::size_t first) const {
    Stretch stretch = {first, first};
    for (; stretch.end < nodes_.size() && !stretch.differentiates; ++stretch.end) {
      const Node& node = nodes_[stretch.end];
      if (can_go_first(node)) continue;
      // A graph leaves no tape, so no other pass may follow.
      const bool differentiates = is_action(node, kBackward) && stretch.end == last_pass_;
      if (node.reads_on_host || !node.blocks.empty()) break;
      // A graph's copy of an input has the same strides, but nothing lies around it.
      if (sees_storage(node)) break;
      if (node.kind == NodeKind::kAction && !differentiates) break;
      if (!stays_on(stretch.device, node)) break;
      stretch.ops += node.kind == NodeKind::kOp ? 1 : 0;
      stretch.differentiates = differentiates;
    }
    return stretch;
  }

  /// Whether all the node's tensors are on `device`, which the first of a stretch decides. One on
  /// the CPU would have its elements fixed in the graph, which is right only for a constant.
  bool stays_on(std::optional<Device>& device, const Node& node) const {
    bool stays = true;
    const auto visit = [&](ValueId id) {
      if (id < 0 || graph_.values[id].number) return;
      const ValueInfo& value = graph_.values[id];
      if (value.role == Role::kConstant && value.device.is_cpu()) return;
      if (!device && has_graphs(value.device)) device = value.device;
      stays = stays && value.device == device && value.freedom != Freedom::kRank;
    };
    for_each_use(node, visit);
    std::for_each(node.results.begin(), node.results.end(), visit);
    return stays;
  }

  /// Nothing if a number enters or leaves the stretch, since an action passes only tensors.
  std::optional<Node> piece_of(const Stretch& stretch) const {
    Graph inner;
    Node piece = {.kind = NodeKind::kAction, .name = "device_graph"};
    std::vector<ValueId> renamed(graph_.values.size(), -1);
    bool passes_number = false;
    const auto define = [&](ValueId id) {
      ValueInfo value = graph_.values[id];
      value.memory = value.memory >= 0 ? renamed[value.memory] : -1;
      return renamed[id] = inner.add(std::move(value));
    };
    const auto use = [&](ValueId& id) {
      if (renamed[id] < 0) {
        ValueInfo& value = inner.values[define(id)];
        passes_number |= value.number.has_value();
        if (!value.tensor.defined()) {
          value.role = Role::kInput;
          inner.inputs.push_back({renamed[id], std::vector<Input::Dimension>(value.shape.size())});
          piece.arguments.push_back(Argument::of(id));
        }
      }
      id = renamed[id];
    };
    for (std::size_t at = stretch.first; at < stretch.end; ++at) {
      if (can_go_first(nodes_[at])) continue;
      Node& node = inner.body.nodes.emplace_back(nodes_[at]);
      for_each_use(node, std::function<void(ValueId&)>(use));
      for (ValueId& written : node.writes) written = renamed[written];
      for (ValueId& result : node.results) {
        if (result < 0) continue;
        const ValueId outer = std::exchange(result, define(result));
        if (last_use_[outer] < stretch.end) continue;
        passes_number |= graph_.values[outer].number.has_value();
        piece.results.push_back(outer);
        inner.body.results.push_back(result);
      }
    }
    if (passes_number || !stretch.device) return std::nullopt;
    piece.action =
        std::make_shared<Piece>(std::move(inner), *stretch.device, stretch.differentiates);
    return piece;
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  std::vector<std::size_t> last_use_;
  std::optional<std::size_t> last_pass_;
};

}  // namespace

std::optional<Graph> with_device_graphs(const Graph& graph) {
  const auto is_on_such_device = [](const ValueInfo& value) { return has_graphs(value.device); };
  if (std::ranges::none_of(graph.values, is_on_such_device) || !are_graphs_wanted())
    return std::nullopt;
  return Outliner(graph).outlined();
}

}  // namespace wherry::detail::program
