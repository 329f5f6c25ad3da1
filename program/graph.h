// What a program is: numbered values, and the nodes that compute them in order.
//
// A graph is plain data. The recorder makes one, passes rewrite it, and the interpreter runs it.
// Each value is defined once, before its uses. A node that writes in place gives a new value for
// the same tensor, and later nodes use that one, but other views of the memory keep their values.
// So the order of nodes matters wherever one of them `has_effects`.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "autograd/gate.h"
#include "wherry/autocast.h"

namespace wherry::detail::program {

/// A position in `Graph::values`. Blocks share the numbering, and may use the values around them.
using ValueId = std::int32_t;

enum class Role : std::uint8_t {
  kInput,
  /// A parameter, a buffer or any tensor that is older than the capture. It is held by reference,
  /// so a run sees its current elements and may write them.
  kState,
  /// Data that the captured code brought in, as by `tensor([1, 2])`. No node writes it.
  kConstant,
  /// The result of a node, or the parameter of a block.
  kResult,
};

/// How much of a tensor's shape may differ from the example's. It errs on the free side: whatever
/// is computed from a tensor with a free size counts as having free sizes.
enum class Freedom : std::uint8_t { kFixed, kSizes, kRank };

/// What is known of a value, which is a tensor or a number.
struct ValueInfo {
  Role role = Role::kResult;
  /// For an input or state. It is unique among those.
  std::string name;
  /// For state and constants.
  Tensor tensor;
  /// Set for a number, to the int64 or double that it was in the capture. The fields below are then
  /// unused.
  std::optional<Scalar> number;

  Dtype dtype = kFloat32;
  Device device = kCPU;
  /// As it was in the capture.
  Shape shape;
  Freedom freedom = Freedom::kFixed;
  bool requires_grad = false;
  /// The first value that lay in the same memory during the capture, or else this one. An op that
  /// copies only when it must, such as `reshape`, may decide otherwise for another layout.
  ValueId memory = -1;
};

/// A place in an argument that a value fills.
struct Hole {
  static constexpr std::int32_t kWhole = -1;

  /// kWhole, or the position in a shape, a list of reals or a list of tensors. Entry `i` of an
  /// index has three: `3 * i` for an integer, a tensor or a slice's start, and the next two for a
  /// slice's stop and step.
  std::int32_t position = kWhole;
  ValueId value = -1;
};

/// A literal, with holes. It never holds a defined tensor: an undefined one, or a zero, stands
/// where a hole is, and the literal is absent if the hole is the whole.
struct Argument {
  Value literal;
  std::vector<Hole> holes;

  static Argument of(ValueId value) { return {{}, {{Hole::kWhole, value}}}; }

  /// The value that is the whole argument, if one is.
  std::optional<ValueId> whole() const;
};

struct Node;

/// A list of nodes: the whole program, a branch, or a part of a loop.
struct Block {
  std::vector<ValueId> parameters;
  std::vector<Node> nodes;
  /// Tensors, all of them.
  std::vector<ValueId> results;
};

enum class NodeKind : std::uint8_t {
  /// The public op `name`, with an argument for each of its parameters. The results are its tensors
  /// in order. A run in which there are more or fewer is refused.
  kOp,
  /// An integer read off a tensor. `name` is "size" or "stride", of a tensor and a literal
  /// dimension that is not negative, or "numel", "dim" or "storage_offset", of a tensor.
  kMeasure,
  /// Python's arithmetic on numbers. `name` is "add", "sub", "mul", "truediv", "floordiv", "mod" or
  /// "pow", of two, or "floor", "ceil", "trunc", "round" or "abs", of one.
  kArithmetic,
  /// Refuses the run unless two numbers compare as `name` says: "eq", "ne", "lt", "le", "gt", "ge".
  kGuard,
  /// Runs the first block if the one element of the argument is true, and else the second. The
  /// results are that block's.
  kCond,
  /// The arguments are the first tensors of the loop. Both blocks take the current ones: the first
  /// gives the condition, and the second the next tensors. The results are the last.
  kWhile,
  /// Follows the nodes of the forward pass of the custom Function `name`. The results equal the
  /// first argument, a list of what that pass gave. Backward cannot go on from them to the second,
  /// a list of the Function's inputs, and says so.
  kFunction,
  /// Whatever `action` does with the arguments.
  kAction,
};

/// Work that is not a public op, such as a backward pass or a call of Python. Passes must take it
/// to read and write anything.
class Action {
 public:
  virtual ~Action() = default;

  /// Gives a tensor for each result of the node. Several threads may call it at once.
  virtual std::vector<Tensor> run(std::span<const Value> arguments) const = 0;

  /// Whether the nodes before it must be put on the tape even if the caller has turned that off.
  virtual bool needs_tape() const { return false; }
};

struct Node {
  NodeKind kind = NodeKind::kOp;
  /// The op's registered name, such as "add.alpha", or as `NodeKind` says.
  std::string name;
  std::vector<Argument> arguments;
  /// An op's result that was undefined in the capture is -1.
  std::vector<ValueId> results;
  std::vector<Block> blocks;
  std::shared_ptr<const Action> action;

  /// The user's line, as "model.py:12". It may be empty.
  std::string source;
  /// Whether the tape was off. Any other node runs in the caller's mode.
  bool no_grad = false;
  /// The node runs under this, whatever the caller's is.
  AutocastState autocast;

  /// The arguments whose elements or layout it changed.
  std::vector<ValueId> writes;
  /// Whether it drew from a generator.
  bool is_random = false;
  /// Whether it read elements on the host, as `nonzero` does to size its result.
  bool reads_on_host = false;
};

/// What a call may pass for one input. Its name, dtype, device and rank are those of its value.
struct Input {
  struct Dimension {
    /// Absent if the size is free.
    std::optional<std::int64_t> size;
    /// Free dimensions of one name must have one size. It may be empty.
    std::string name;
  };

  ValueId value = -1;
  std::vector<Dimension> dimensions;
};

struct Graph {
  std::vector<ValueInfo> values;
  std::vector<Input> inputs;
  /// It has no parameters, and its results are the program's.
  Block body;
  /// How Python nests the inputs and results, as JSON that only `wherry.static` reads. If it is
  /// empty, they are flat.
  std::string nesting;

  /// Appends a value, which lies in memory of its own unless it says otherwise.
  ValueId add(ValueInfo value);
};

/// Describes `example` as the result of a node.
ValueInfo describe(const Tensor& example, Freedom freedom = Freedom::kFixed);

/// Whether a node must run even if nothing uses its results: it or a node in it writes, draws
/// random numbers, guards or is an action.
bool has_effects(const Node& node);

/// Visits each use of a value by a node, those in its blocks and their results too.
void for_each_use(const Node& node, const std::function<void(ValueId)>& visit);
void for_each_use(Node& node, const std::function<void(ValueId&)>& visit);

/// Visits each node of a block, and after each the nodes in it.
void for_each_node(const Block& block, const std::function<void(const Node&)>& visit);

/// Puts a tensor or a number in a hole of `literal`. Throws if there is no such place.
void fill(Value& literal, std::int32_t position, const Value& content);

/// The tensors in an op's result or argument, in order. Indices are not looked into.
std::vector<Tensor> tensors_in(Value value);

/// The graph as a listing, one node a line.
std::string to_string(const Graph& graph);

}  // namespace wherry::detail::program
