#include "program/stored_graph.h"

#include "io/pytorch_archive.h"
#include "program/held_tensors.h"
#include "program/stored_literals.h"
#include "tensor/allocation.h"

namespace wherry::detail::program {
namespace {

constexpr const char* kFormat = "wherry.program";
constexpr std::int64_t kVersion = 1;

constexpr const char* kRoles[] = {"input", "state", "constant", "result"};
constexpr const char* kFreedoms[] = {"fixed", "sizes", "rank"};
constexpr const char* kKinds[] = {"op",   "measure", "arithmetic", "guard",
                                  "cond", "while",   "function"};

// Writing.

/// Leaves out what is false or empty.
class Fields {
 public:
  Fields(std::initializer_list<std::pair<Tree, Tree>> entries) : entries_(entries) {}

  void add_if(bool is_present, const char* key, Tree value) {
    if (is_present) entries_.emplace_back(key, std::move(value));
  }
  Tree finish() { return std::move(entries_); }

 private:
  Tree::Dict entries_;
};

Tree encode_block(const Block& block);

Tree encode_node(const Node& node) {
  Tree::List literals;
  Tree::List holes;
  for (const Argument& argument : node.arguments) {
    for (const auto [position, value] : argument.holes) {
      holes.emplace_back(Tree::List{literals.size(), position, value});
    }
    literals.push_back(encode_literal(argument.literal));
  }
  Tree::List blocks;
  for (const Block& block : node.blocks) blocks.push_back(encode_block(block));
  Tree::Dict autocast;
  for (int type = 0; type < kMaxDeviceTypes; ++type) {
    const auto [enabled, dtype] = node.autocast.devices[type];
    const Device device = static_cast<DeviceType>(type);
    if (enabled) autocast.emplace_back(to_string(device), std::string(to_string(dtype)));
  }

  Fields fields = {{"kind", kKinds[static_cast<int>(node.kind)]},
                   {"name", node.name},
                   {"literals", std::move(literals)},
                   {"holes", std::move(holes)},
                   {"results", node.results}};
  fields.add_if(!node.blocks.empty(), "blocks", std::move(blocks));
  fields.add_if(!node.source.empty(), "source", node.source);
  fields.add_if(!autocast.empty(), "autocast", autocast);
  fields.add_if(!node.writes.empty(), "writes", node.writes);
  fields.add_if(node.no_grad, "no_grad", true);
  fields.add_if(node.is_random, "is_random", true);
  fields.add_if(node.reads_on_host, "reads_on_host", true);
  return fields.finish();
}

Tree encode_block(const Block& block) {
  Tree::List nodes;
  for (const Node& node : block.nodes) {
    try {
      nodes.push_back(encode_node(node));
    } catch (Error& error) {
      error.add_note(join({"in ", node.name, node.source.empty() ? "" : ", at ", node.source}));
      throw;
    }
  }
  return {
      {"parameters", block.parameters}, {"nodes", std::move(nodes)}, {"results", block.results}};
}

/// `place` says where its tensor lies, if it holds one.
Tree encode_value(const ValueInfo& value, const Tree& place) {
  if (value.number) return Tree::Dict{{"number", *value.number}};
  const ValueInfo now = value.tensor.defined() ? describe(value.tensor) : value;
  Fields fields = {{"role", kRoles[static_cast<int>(value.role)]},
                   {"dtype", std::string(to_string(now.dtype))},
                   {"device", to_string(now.device)},
                   {"shape", encode_sizes(now.shape)},
                   {"freedom", kFreedoms[static_cast<int>(value.freedom)]},
                   {"memory", value.memory}};
  fields.add_if(!value.name.empty(), "name", value.name);
  fields.add_if(now.requires_grad, "requires_grad", true);
  fields.add_if(!place.is_none(), "place", place);
  return fields.finish();
}

Tree encode_input(const Input& input) {
  Tree::List dimensions;
  for (const auto& [size, name] : input.dimensions) {
    dimensions.push_back(size ? Tree(*size) : name.empty() ? Tree() : Tree(name));
  }
  return {{"value", input.value}, {"dimensions", std::move(dimensions)}};
}

// Reading.

std::int32_t decode_index(const Tree& tree) {
  const std::int64_t index = tree.to_integer();
  check(index >= -1 && index <= INT32_MAX, "the index ", index, " is out of range");
  return static_cast<std::int32_t>(index);
}

std::vector<ValueId> decode_indices(const Tree& tree) {
  std::vector<ValueId> values;
  for (const Tree& item : tree.to_list()) values.push_back(decode_index(item));
  return values;
}

bool flag_of(const Tree& fields, const char* key) {
  return fields.find(key) != nullptr && fields[key].to_bool();
}

std::string text_of(const Tree& fields, const char* key) {
  return fields.find(key) != nullptr ? fields[key].to_string() : "";
}

Input decode_input(const Tree& tree) {
  Input input = {decode_index(tree["value"])};
  for (const Tree& entry : tree["dimensions"].to_list()) {
    Input::Dimension& dimension = input.dimensions.emplace_back();
    if (entry.kind() == Tree::Kind::kString) {
      dimension.name = entry.to_string();
    } else if (!entry.is_none()) {
      dimension.size = entry.to_integer();
    }
  }
  return input;
}

class Decoder {
 public:
  Decoder(const Tree& tree, std::optional<Device> device) : tree_(tree), device_(device) {}

  Graph graph() const {
    Graph graph;
    for (const Tree& value : tree_["values"].to_list()) {
      const auto number = static_cast<ValueId>(graph.values.size());
      graph.values.push_back(noting("value", number, [&] { return decode_value(value, number); }));
    }
    for (const Tree& input : tree_["inputs"].to_list()) graph.inputs.push_back(decode_input(input));
    graph.body = decode_block(tree_["body"]);
    graph.nesting = tree_["nesting"].to_string();
    return graph;
  }

 private:
  template <class Decode>
  static std::invoke_result_t<Decode> noting(const char* part, std::int64_t number,
                                             const Decode& decode) {
    try {
      return decode();
    } catch (Error& error) {
      error.add_note(join({"in ", part, " ", number}));
      throw;
    }
  }

  ValueInfo decode_value(const Tree& tree, ValueId number) const {
    if (const Tree* const example = tree.find("number")) {
      const bool is_integer = example->kind() == Tree::Kind::kInteger;
      return {.number = is_integer ? Scalar(example->to_integer()) : Scalar(example->to_real()),
              .memory = number};
    }
    ValueInfo value = {.role = decode_name<Role>(tree["role"], kRoles, "role"),
                       .name = text_of(tree, "name"),
                       .dtype = tree["dtype"].to_dtype(),
                       .device = device_for(tree["device"]),
                       .shape = tree["shape"].to_shape(),
                       .freedom = decode_name<Freedom>(tree["freedom"], kFreedoms, "freedom"),
                       .requires_grad = flag_of(tree, "requires_grad"),
                       .memory = decode_index(tree["memory"])};
    checked_numel(value.shape);
    if (const Tree* const place = tree.find("place")) value.tensor = held_tensor(value, *place);
    return value;
  }

  Tensor held_tensor(const ValueInfo& value, const Tree& place) const {
    const Tree::Dict& stored = tree_["tensors"].to_dict();
    const std::int64_t index = place["tensor"].to_integer();
    check(index >= 0 && index < std::ssize(stored), "there is no tensor ", index, " among its ",
          stored.size());
    const Tensor& elements = stored[index].second.to_tensor();
    check(elements.dtype() == value.dtype && elements.device() == value.device, "its tensor is ",
          elements.dtype(), " on ", elements.device(), ", not ", value.dtype, " on ", value.device);
    const Layout layout = {value.shape, place["strides"].to_shape(), place["offset"].to_integer()};
    return view_of_storage(alias(elements, Shape(elements.numel())), layout)
        .requires_grad_(value.requires_grad);
  }

  Block decode_block(const Tree& tree) const {
    Block block = {.parameters = decode_indices(tree["parameters"]),
                   .results = decode_indices(tree["results"])};
    for (const Tree& node : tree["nodes"].to_list()) {
      block.nodes.push_back(
          noting("node", std::ssize(block.nodes), [&] { return decode_node(node); }));
    }
    return block;
  }

  Node decode_node(const Tree& tree) const {
    Node node = {.kind = decode_name<NodeKind>(tree["kind"], kKinds, "kind of node"),
                 .name = tree["name"].to_string(),
                 .results = decode_indices(tree["results"]),
                 .source = text_of(tree, "source"),
                 .no_grad = flag_of(tree, "no_grad"),
                 .is_random = flag_of(tree, "is_random"),
                 .reads_on_host = flag_of(tree, "reads_on_host")};
    for (const Tree& literal : tree["literals"].to_list()) {
      node.arguments.push_back({decode_literal(literal, device_)});
    }
    for (const Tree& hole : tree["holes"].to_list()) {
      const std::int64_t argument = hole[0].to_integer();
      check(argument >= 0 && argument < std::ssize(node.arguments), "there is no argument ",
            argument, " among its ", node.arguments.size());
      node.arguments[argument].holes.push_back({decode_index(hole[1]), decode_index(hole[2])});
    }
    if (const Tree* const blocks = tree.find("blocks")) {
      for (const Tree& block : blocks->to_list()) node.blocks.push_back(decode_block(block));
    }
    if (const Tree* const writes = tree.find("writes")) node.writes = decode_indices(*writes);
    if (const Tree* const autocast = tree.find("autocast")) decode_autocast(*autocast, node);
    return node;
  }

  /// A stored name is not parsed if it is overridden, since its plug-in may be absent.
  Device device_for(const Tree& stored) const { return device_ ? *device_ : stored.to_device(); }

  void decode_autocast(const Tree& tree, Node& node) const {
    for (const auto& [device, name] : tree.to_dict()) {
      const Dtype dtype = name.to_dtype();
      check(dtype == kFloat16 || dtype == kBFloat16, "autocast cannot be to ", dtype);
      const DeviceType type = device_for(device).type();
      node.autocast.devices[static_cast<int>(type)] = {true, dtype};
    }
  }

  const Tree& tree_;
  std::optional<Device> device_;
};

}  // namespace

Tree encode_graph(const Graph& graph) {
  StateDict tensors;
  Tree::List places(graph.values.size());
  for (const Stretch& stretch : stretches_of(graph)) {
    for (const auto& [value, layout] : stretch.members) {
      places[value] = {{"tensor", tensors.size()},
                       {"strides", encode_sizes(layout.strides)},
                       {"offset", layout.offset}};
    }
    const ValueId first = stretch.members.front().value;
    const std::string& name = graph.values[first].name;
    tensors.emplace_back(name.empty() ? join({"%", first}) : name, stretch.elements);
  }
  Tree::List values;
  for (const ValueInfo& value : graph.values) {
    values.push_back(encode_value(value, places[values.size()]));
  }
  Tree::List inputs;
  for (const Input& input : graph.inputs) inputs.push_back(encode_input(input));
  return {{"format", kFormat},           {"version", kVersion},
          {"tensors", tensors},          {"values", std::move(values)},
          {"inputs", std::move(inputs)}, {"body", encode_block(graph.body)},
          {"nesting", graph.nesting}};
}

Graph decode_graph(const Tree& tree, std::optional<Device> device) {
  const Tree* const format = tree.kind() == Tree::Kind::kDict ? tree.find("format") : nullptr;
  check(
      format != nullptr && format->kind() == Tree::Kind::kString && format->to_string() == kFormat,
      "it holds no program. A checkpoint is read by `load`.");
  const std::int64_t version = tree["version"].to_integer();
  check(version > 0, "it has no valid program version");
  check(version <= kVersion, "its program has version ", version, ", and this Wherry reads up to ",
        kVersion, ". Upgrade Wherry.");
  return Decoder(tree, device).graph();
}

}  // namespace wherry::detail::program
