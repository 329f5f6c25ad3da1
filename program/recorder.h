// Writes a graph of the public ops that a thread calls, while they run on examples.
//
// A tensor that no recorded op made is state, unless it was made from data during the recording.
// Whatever would let an example's elements or free sizes into the graph unseen is refused, with an
// Error that names the user's line.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "program/graph.h"
#include "program/undo_log.h"
#include "tensor/storage.h"
#include "tensor/watcher.h"
#include "wherry/state_dict.h"

namespace wherry::detail::program {

class Interpreter;

/// A number as it is in the capture, and the value that computes it if it may differ in a run.
struct Number {
  Scalar example;
  std::optional<ValueId> value = {};
};

/// A hole for a number, in one argument of a call.
struct NumberHole {
  int argument;
  Hole hole;
};

class Recorder final : private Watcher {
 public:
  using Tensors = std::vector<Tensor>;
  using Function = std::function<Tensors(const Tensors&)>;

  /// `find_source` gives the user's line. The recorder starts closed.
  explicit Recorder(std::function<std::string()> find_source = {});
  ~Recorder();

  /// The one that would record an op that this thread called now. There is none inside a recorded
  /// op or action, or under `Unwatched`.
  static Recorder* current();

  /// No other recorder of the process has it.
  int serial() const { return serial_; }

  /// Starts recording on this thread, or goes on. Any other recorder waits until `close`.
  void open();
  /// Stops, and puts back the state and the generators that changed since `open`.
  void close();

  /// Gives names to tensors that may turn out to be state.
  void name_state(const StateDict& names);
  /// Returns a copy of `example` that stands for a new input.
  Tensor add_input(const Tensor& example, const std::string& name,
                   std::vector<Input::Dimension> dimensions);
  /// The value that a tensor holds now. One that is new to the recorder becomes state.
  ValueId value_of(const Tensor& tensor);
  /// All that has been recorded, with all the inputs. Values keep their numbers, and the recording
  /// can go on.
  Graph graph(std::span<const Tensor> results);

  /// Records an action, and returns its results. It is run to get them, unless `examples` are
  /// given. They count as having free sizes, unless `freedom` says otherwise.
  Tensors act(std::string_view name, std::shared_ptr<const Action> action,
              std::span<const Value> arguments, std::optional<Tensors> examples = {},
              Freedom freedom = Freedom::kSizes);

  // For a program that is written piece by piece.

  /// The values, and the nodes of the body, so far.
  std::span<const ValueInfo> values() const { return graph_.values; }
  std::span<const Node> nodes() const { return scopes_[0].block.nodes; }
  /// The value that a tensor holds, if the recorder has met it.
  std::optional<ValueId> find(const Tensor& tensor) const {
    const auto found = bindings_.find(&tensor.impl());
    return found != bindings_.end() ? std::optional(found->second.value) : std::nullopt;
  }
  /// Has `variable` hold the value of `source` from now on.
  void assign(const Tensor& variable, const Tensor& source) { bind(variable, value_of(source)); }
  /// A tensor that has been given other memory counts as new again.
  void forget(const Tensor& tensor) { bindings_.erase(&tensor.impl()); }

  // Sizes, in recorder_numbers.cc. The names are those that `NodeKind` lists.

  Number measure(std::string_view name, const Tensor& tensor, std::int64_t dim = 0);
  Number calculate(std::string_view name, std::span<const Number> operands);
  /// Compares two numbers, and has any run refused in which the answer differs.
  bool decide(std::string_view comparison, const Number& left, const Number& right);
  /// Has any run refused in which the number differs. Throws if it is an input's free size itself.
  void pin(const Number& number);
  /// Says which numbers in the arguments of the next op or action are values.
  void expect(std::vector<NumberHole> holes) { expected_ = std::move(holes); }

  // Control flow, in recorder_blocks.cc. Each function is recorded once. A loop that changes the
  // shapes of its examples is then run to its end.

  Tensors cond(const Tensor& condition, const Function& if_true, const Function& if_false);
  Tensors while_loop(const Function& condition, const Function& body, const Tensors& first);

  /// Runs a program, and records its nodes. In recorder_inlining.cc.
  Tensors record_call(const Interpreter& program, const Tensors& inputs);

  /// Throws the Error that stops a capture.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  class Tap final : public Interceptor {
   public:
    explicit Tap(Recorder& recorder) : recorder_(recorder) {}
    Value intercept(const Op& op, std::span<const Value> arguments) override;

   private:
    Recorder& recorder_;
  };

  /// It holds the tensor, so that no other takes its address.
  struct Binding {
    Tensor tensor;
    ValueId value;
  };

  /// The tensors among the arguments of a node, and what its results take over from them.
  struct Uses {
    std::vector<Binding> tensors;
    Freedom freedom = Freedom::kFixed;
    bool varies = false;
  };

  struct Memory {
    Ref<Storage> storage;
    ValueId first;
    /// Whether it has been written with elements that may differ in a run.
    bool varies = false;
  };

  struct Origin {
    int scope;
    /// Whether the elements may differ from the capture's in a run.
    bool varies;
  };

  /// A block that is being written.
  struct Scope {
    Block block;
    int number = 0;
    /// The bindings of older tensors that were replaced in it.
    std::vector<Binding> shadowed;
  };

  /// What the op or action that is running has done.
  struct Effects {
    std::unordered_set<const Storage*> written;
    bool is_random = false;
    bool reads_on_host = false;
  };

  // In recorder_events.cc.
  void host_reads(const Tensor& tensor) override;
  void kernel_writes(const Tensor& tensor) override;
  void overwrites(const Tensor& tensor) override;
  void draws(const Generator& generator) override;
  void runs_backward() override;
  void brought_in(const Tensor& tensor) override;
  void applied(std::string_view function, std::span<const Tensor> inputs,
               std::span<const Tensor> computed, std::span<const Tensor> returned) override;
  void interceptors_changed() override;
  [[noreturn]] void refuse_unrecorded_work() const;

  Value record_op(const Op& op, std::span<const Value> arguments,
                  const std::function<Value()>& run);
  Uses fill_arguments(Node& node, std::span<const Value> arguments);
  Argument argument_for(const Value& value, Uses& uses);
  /// Calls `run` with nothing recorded, and notes its effects in `node` and `uses`.
  Value run_node(Node& node, Uses& uses, const std::function<Value()>& run);
  void note_new_layout(Node& node, const Binding& changed, const Layout& before);
  Node start_node(NodeKind kind, std::string_view name) const;
  void append(Node node) { scopes_.back().block.nodes.push_back(std::move(node)); }

  ValueId add_value(ValueInfo info, bool varies);
  /// Adds a value for `tensor`, which holds it from now on.
  ValueId define(const Tensor& tensor, ValueInfo info, bool varies);
  void bind(const Tensor& tensor, ValueId value);
  /// `result`, or a view of it if it already holds a value. What gave an argument back may not in
  /// another run, so the two must be told apart.
  Tensor own_handle(const Tensor& result) const;
  void check_visible(ValueId value) const;
  /// Refuses a tensor that holds no value, yet lies in memory that a run makes anew.
  void check_not_stray(const Tensor& tensor);
  Memory* memory_of(const Tensor& tensor);
  bool varies(const Tensor& tensor);
  std::string unique_name(const std::string& wanted);

  Argument argument_for(const Number& number) const;
  Number add_number(Node node, Scalar example);
  void guard(std::string_view comparison, const Number& left, const Number& right);
  void guard_inputs(const Graph& graph, const Tensors& inputs);

  /// Records what `function` does with stand-ins for `parameters`. `results` gets its examples.
  Block record_block(const Function& function, const Tensors& parameters, Tensors& results);
  /// Appends the node of a branch or a loop, with new tensors like `examples` as its results.
  Tensors finish_control(Node node, const Tensors& examples, std::span<const Freedom> freedoms);

  int serial_;
  std::function<std::string()> find_source_;
  std::optional<Tap> tap_;
  Watcher* outer_ = nullptr;
  UndoLog undo_log_;

  /// All but the body, which is the first scope's block.
  Graph graph_;
  std::vector<Scope> scopes_;
  int scope_count_ = 1;
  std::vector<Origin> origins_;  ///< For each value.
  std::unordered_map<const TensorImpl*, Binding> bindings_;
  std::unordered_map<const Storage*, Memory> memories_;
  StateDict state_names_;
  std::unordered_set<std::string> names_;
  /// How errors speak of the numbers that are free sizes of inputs.
  std::unordered_map<ValueId, std::string> input_sizes_;

  /// The results of the nodes that copy a constant, in case it is written.
  std::vector<ValueId> constant_copies_;

  std::vector<NumberHole> expected_;
  std::optional<Effects> effects_;
};

}  // namespace wherry::detail::program
