#include "program/verifier.h"

#include <algorithm>
#include <set>

#include "tensor/allocation.h"
#include "tensor/check.h"

namespace wherry::detail::program {
namespace {

/// Stops a call at the op's gate, by which time it has unboxed its arguments. Only the op knows
/// which of them may be absent.
class DryCall final : public Interceptor {
 public:
  bool accepts(const Op& op, std::span<const Value> arguments) {
    try {
      op.call(arguments);
    } catch (const Reached&) {
      return true;
    } catch (const std::bad_variant_access&) {
      return false;
    }
    fail("the op ", op.name, " was checked from inside another");
  }

  Value intercept(const Op& /*op*/, std::span<const Value> /*arguments*/) override {
    throw Reached();
  }

 private:
  struct Reached : std::exception {};
};

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_number(const Value& value) {
  return std::holds_alternative<std::int64_t>(value) || std::holds_alternative<double>(value);
}

bool is_tensor(const Value& value) { return std::holds_alternative<Tensor>(value); }

void check_count(std::size_t count, std::size_t expected, const char* things) {
  check(count == expected, "it has ", count, " ", things, " where it needs ", expected);
}

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : graph_(graph), status_(graph.values.size()) {}

  void run() {
    std::set<std::string_view> names;
    for (ValueId value = 0; value < std::ssize(graph_.values); ++value) {
      const ValueInfo& info = graph_.values[value];
      const bool is_held = info.role == Role::kState || info.role == Role::kConstant;
      check(info.tensor.defined() == is_held && (!info.number || info.role == Role::kResult),
            "value ", value, " does not hold what its role needs");
      check(info.memory >= 0 && info.memory <= value, "value ", value, " lies in the memory of ",
            info.memory, ", which does not come before it");
      if (info.role == Role::kInput || info.role == Role::kState) {
        check(names.insert(info.name).second, "two values are named '", info.name, "'");
      }
      if (is_held) define(value, info.role);
    }
    for (const Input& input : graph_.inputs) {
      define(input.value, Role::kInput);
      check_count(input.dimensions.size(), info_of(input.value).shape.size(), "sizes of an input");
      for (const Input::Dimension& dimension : input.dimensions) {
        check(dimension.size.value_or(0) >= 0, "an input has a negative size");
      }
    }
    check_block(graph_.body, 0);
  }

 private:
  enum class Status : std::uint8_t { kUndefined, kInScope, kOutOfScope };

  const ValueInfo& info_of(ValueId value) const {
    check(value >= 0 && value < std::ssize(graph_.values), "there is no value ", value,
          " among its ", graph_.values.size());
    return graph_.values[value];
  }

  void define(ValueId value, Role role) {
    check(info_of(value).role == role, "value ", value, " is defined in the wrong role");
    check(status_[value] == Status::kUndefined, "value ", value, " is defined twice");
    status_[value] = Status::kInScope;
    scope_.push_back(value);
  }

  const ValueInfo& use(ValueId value) const {
    const ValueInfo& info = info_of(value);
    check(status_[value] == Status::kInScope, "value ", value, " is used where it is not defined");
    return info;
  }

  void expect_tensor(ValueId value) const {
    check(!info_of(value).number, "value ", value, " is a number where a tensor must be");
  }

  void check_block(const Block& block, std::size_t parameters) {
    const std::size_t outer = scope_.size();
    check_count(block.parameters.size(), parameters, "parameters of a block");
    for (const ValueId parameter : block.parameters) {
      define(parameter, Role::kResult);
      expect_tensor(parameter);
    }
    for (std::size_t at = 0; at < block.nodes.size(); ++at) {
      const Node& node = block.nodes[at];
      try {
        check_node(node);
      } catch (Error& error) {
        error.add_note(join({"in node ", at, " (", node.name, ")"}));
        throw;
      }
    }
    for (const ValueId result : block.results) {
      use(result);
      expect_tensor(result);
    }
    for (const ValueId value : std::span(scope_).subspan(outer)) {
      status_[value] = Status::kOutOfScope;
    }
    scope_.resize(outer);
  }

  /// The argument with a stand-in of the right kind in each hole.
  Value filled(const Argument& argument) const {
    Value value = argument.literal;
    std::set<std::int32_t> positions;
    for (const Hole& hole : argument.holes) {
      const bool is_alone = hole.position != Hole::kWhole ||
                            (argument.holes.size() == 1 && argument.literal.index() == 0);
      check(is_alone && positions.insert(hole.position).second, "an argument is filled twice");
      const std::optional<Scalar>& number = use(hole.value).number;
      fill(value, hole.position, number ? Boxing<Scalar>::box(*number) : Value(stand_in_));
    }
    return value;
  }

  void check_node(const Node& node) {
    std::vector<Value> arguments;
    arguments.reserve(node.arguments.size());
    for (const Argument& argument : node.arguments) arguments.push_back(filled(argument));
    for (const ValueId value : node.writes) {
      use(value);
      expect_tensor(value);
    }
    const bool branches = node.kind == NodeKind::kCond || node.kind == NodeKind::kWhile;
    check_count(node.blocks.size(), branches ? 2 : 0, "blocks");
    check_form(node, arguments);
    const bool gives_number = node.kind == NodeKind::kMeasure || node.kind == NodeKind::kArithmetic;
    if (gives_number) check_count(node.results.size(), 1, "results");
    for (const ValueId result : node.results) {
      if (result == -1 && node.kind == NodeKind::kOp) continue;
      define(result, Role::kResult);
      check(info_of(result).number.has_value() == gives_number, "its result must be a ",
            gives_number ? "number" : "tensor");
    }
  }

  void check_form(const Node& node, std::span<Value> arguments) {
    switch (node.kind) {
      case NodeKind::kOp:
        return check_op(node, arguments);
      case NodeKind::kMeasure:
        return check_measure(node, arguments);
      case NodeKind::kArithmetic:
        if (is_one_of(node.name, {"floor", "ceil", "trunc", "round", "abs"})) {
          return check_numbers(arguments, 1);
        }
        check(is_one_of(node.name, {"add", "sub", "mul", "truediv", "floordiv", "mod", "pow"}),
              "there is no arithmetic named ", node.name);
        return check_numbers(arguments, 2);
      case NodeKind::kGuard:
        check(is_one_of(node.name, {"eq", "ne", "lt", "le", "gt", "ge"}),
              "there is no comparison named ", node.name);
        check_count(node.results.size(), 0, "results");
        return check_numbers(arguments, 2);
      case NodeKind::kCond:
        check_tensors(arguments, 1);
        for (const Block& branch : node.blocks) {
          check_count(branch.results.size(), node.results.size(), "results of a branch");
          check_block(branch, 0);
        }
        return;
      case NodeKind::kWhile:
        check_tensors(arguments, node.results.size());
        check_count(node.blocks[0].results.size(), 1, "conditions");
        check_count(node.blocks[1].results.size(), node.results.size(), "results of a loop");
        for (const Block& part : node.blocks) check_block(part, node.results.size());
        return;
      case NodeKind::kFunction:
        return check_function(node, arguments);
      case NodeKind::kAction:
        fail("it is not made of public ops");
    }
  }

  static void check_numbers(std::span<const Value> arguments, std::size_t count) {
    check_count(arguments.size(), count, "arguments");
    check(std::ranges::all_of(arguments, is_number), "its arguments must be numbers");
  }

  static void check_tensors(std::span<const Value> arguments, std::size_t count) {
    check_count(arguments.size(), count, "arguments");
    check(std::ranges::all_of(arguments, is_tensor), "its arguments must be tensors");
  }

  void check_op(const Node& node, std::span<Value> arguments) {
    const bool is_custom = node.name.find("::") != std::string::npos;
    check(is_custom || std::ranges::count(ops_, node.name, &Op::name) > 0,
          "this Wherry has no op named ", node.name,
          ". If a later one wrote the file, upgrade Wherry.");
    const Op& op = find_op(node.name);
    check_count(arguments.size(), op.parameters.size(), "arguments");
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      // A run converts a size that is passed as a real.
      const bool is_computed = node.arguments[at].whole() && is_number(arguments[at]);
      if (is_computed && op.parameters[at] == Kind::kReal) arguments[at] = 0.0;
    }
    check(DryCall().accepts(op, arguments), "an argument is absent or of the wrong kind");
    if (op.result == Kind::kTensors) return;
    check(op.result == Kind::kTensor || op.result == Kind::kValuesAndIndices,
          "the op gives no tensor");
    check_count(node.results.size(), op.result == Kind::kTensor ? 1 : 2, "results");
  }

  void check_measure(const Node& node, std::span<const Value> arguments) const {
    const bool has_dim = is_one_of(node.name, {"size", "stride"});
    check(has_dim || is_one_of(node.name, {"numel", "dim", "storage_offset"}),
          "there is no measure named ", node.name);
    check_count(arguments.size(), has_dim ? 2 : 1, "arguments");
    check_tensors(arguments.first(1), 1);
    if (!has_dim) return;
    const auto* const dim = std::get_if<std::int64_t>(&node.arguments[1].literal);
    check(dim != nullptr && *dim >= 0 && *dim < info_of(*node.arguments[0].whole()).shape.size(),
          "it does not name a dimension of its tensor");
  }

  static void check_function(const Node& node, std::span<const Value> arguments) {
    check_count(arguments.size(), 2, "arguments");
    for (const Value& argument : arguments) {
      check(std::holds_alternative<std::vector<Tensor>>(argument),
            "its arguments must be lists of tensors");
    }
    check_count(node.results.size(), std::get<std::vector<Tensor>>(arguments[0]).size(), "results");
    check_count(node.results.size(), node.arguments[0].holes.size(), "results");
  }

  const Graph& graph_;
  const std::vector<const Op*> ops_ = all_ops();
  const Tensor stand_in_ = allocate(Shape(), kFloat32, kCPU);
  std::vector<Status> status_;
  /// The values that are in scope, in the order of their definitions.
  std::vector<ValueId> scope_;
};

}  // namespace

void verify(const Graph& graph) { Verifier(graph).run(); }

}  // namespace wherry::detail::program
