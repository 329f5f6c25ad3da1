// What a rewrite may rely on: who uses each value, and whose memory may be shared or written.
//
// What shared memory during the capture is no guide, since an op such as `reshape` decides afresh
// in each run. So a result may lie in any argument's memory, unless its op is known to allocate.
#pragma once

#include <optional>
#include <vector>

#include "program/graph.h"

namespace wherry::detail::program {

/// Whether the node is an op that writes its first argument and gives it back.
bool is_in_place(const Node& node);

/// Whether the node's results are new tensors, whatever its arguments. The steps that passes make
/// are, and no pass is given a graph with other actions.
bool allocates(const Node& node);

/// Whether the node counts from the start of its argument's storage, and may reach all of it.
bool sees_storage(const Node& node);

/// Visits the values in a node's arguments, and not those that its blocks use.
template <class Visit>
void for_each_argument(const Node& node, const Visit& visit) {
  for (const Argument& argument : node.arguments) {
    for (const Hole& hole : argument.holes) visit(hole.value);
  }
}

/// Describes a graph as it was when this was made.
class Facts {
 public:
  explicit Facts(const Graph& graph);

  /// The position of the node that has the value's only use, if that is in the value's own block.
  std::optional<std::size_t> sole_user(ValueId value) const;
  /// The position of the node after which nothing can read the value's memory, if the value is
  /// fresh, has no views and is used in its own block alone.
  std::optional<std::size_t> last_reader(ValueId value) const;
  /// Whether the value starts as the only tensor on its memory.
  bool is_fresh(ValueId value) const { return values_[value].is_fresh; }
  /// Whether the value is fresh, has no views, and is last used by an op that writes it in place.
  bool is_written_last(ValueId value) const { return values_[value].is_written_last; }
  /// Whether a node writes the value, or something that may be a view of it.
  bool is_written(ValueId value) const { return values_[value].is_written; }
  /// Whether two uses of the value, or of its memory, may see different elements.
  bool may_change(ValueId value) const { return values_[value].may_change; }
  bool may_lie_in_constant(ValueId value) const { return values_[value].may_lie_in_constant; }
  /// Whether other strides could give other elements, supposing that each `view` were a `reshape`.
  bool depends_on_layout() const { return depends_on_layout_; }

 private:
  struct OfValue {
    const Block* block = nullptr;
    int uses = 0;
    int local_uses = 0;
    std::size_t last_local_user = 0;
    /// The values in whose memory it may lie, and those that may lie in its own.
    std::vector<ValueId> sources;
    std::vector<ValueId> views;
    bool is_fresh = false;
    bool is_written_last = false;
    bool is_written = false;
    bool may_change = false;
    bool may_lie_in_constant = false;
  };

  void count_uses(const Block& block);
  void follow_memory(const Block& block);
  void link_results(const Node& node);
  void link(ValueId view, ValueId source);
  void link_all(std::span<const ValueId> views, std::span<const ValueId> sources);
  /// Sets `flag` on each value that `edges` lead to from one that has it.
  void spread(bool OfValue::*flag, std::vector<ValueId> OfValue::*edges);

  std::vector<OfValue> values_;
  bool depends_on_layout_ = false;
};

}  // namespace wherry::detail::program
