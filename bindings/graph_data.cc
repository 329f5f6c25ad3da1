// A graph as plain Python data.
#include "bindings/programs.h"

namespace wherry::bindings {
namespace {

using namespace detail::program;
using namespace py::literals;
using detail::Value;

template <class Items, class Convert>
py::list each(const Items& items, Convert convert) {
  py::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

py::object stolen(PyObject* object) { return py::reinterpret_steal<py::object>(object); }

py::object format_as_data(MemoryFormat format) {
  constexpr const char* kNames[] = {"contiguous_format", "preserve_format", "channels_last",
                                    "channels_last_3d"};
  return py::module_::import("wherry").attr(kNames[static_cast<int>(format)]);
}

/// The value in a hole at this position, or else `literal`.
py::object part(const Argument& argument, std::size_t position, const py::object& literal) {
  for (const Hole& hole : argument.holes) {
    if (hole.position == static_cast<std::int32_t>(position))
      return py::cast(ProgramValue{hole.value});
  }
  return literal;
}

py::object entry_as_data(const Argument& argument, const Index::Entry& entry, std::size_t first) {
  if (const auto* const slice = std::get_if<Slice>(&entry)) {
    return py::slice(part(argument, first, py::cast(slice->start)),
                     part(argument, first + 1, py::cast(slice->stop)),
                     part(argument, first + 2, py::cast(slice->step)));
  }
  if (const auto* const at = std::get_if<std::int64_t>(&entry))
    return part(argument, first, py::cast(*at));
  if (const auto* const keep = std::get_if<bool>(&entry)) return py::cast(*keep);
  if (std::holds_alternative<Ellipsis>(entry)) return py::ellipsis();
  return part(argument, first, py::none());
}

py::object argument_as_data(const Argument& argument) {
  if (const std::optional<ValueId> whole = argument.whole()) return py::cast(ProgramValue{*whole});
  const Value& literal = argument.literal;
  std::size_t at = 0;
  const auto item = [&](const auto& value) { return part(argument, at++, py::cast(value)); };
  if (const auto* const shape = std::get_if<Shape>(&literal)) return each(*shape, item);
  if (const auto* const reals = std::get_if<std::vector<double>>(&literal))
    return each(*reals, item);
  if (const auto* const tensors = std::get_if<std::vector<Tensor>>(&literal))
    return each(*tensors, item);
  if (const auto* const index = std::get_if<std::vector<Index>>(&literal)) {
    return py::tuple(each(*index, [&](const Index& entry) {
      return entry_as_data(argument, entry.entry(), 3 * at++);
    }));
  }
  if (const auto* const dtype = std::get_if<Dtype>(&literal)) return py::cast(*dtype);
  if (const auto* const device = std::get_if<Device>(&literal)) return py::cast(*device);
  if (const auto* const text = std::get_if<std::string>(&literal)) return py::cast(*text);
  if (const auto* const format = std::get_if<MemoryFormat>(&literal))
    return format_as_data(*format);
  if (const auto* const options = std::get_if<TensorOptions>(&literal)) {
    return py::dict("dtype"_a = options->dtype, "device"_a = options->device,
                    "requires_grad"_a = options->requires_grad,
                    "pin_memory"_a = options->pin_memory,
                    "memory_format"_a = format_as_data(options->memory_format));
  }
  if (std::holds_alternative<Generator>(literal)) return py::str("generator");
  return stolen(to_python(Value(literal)));
}

py::dict block_as_data(const Block& block);

py::dict node_as_data(const Node& node) {
  constexpr const char* kKinds[] = {"op",   "measure", "arithmetic", "guard",
                                    "cond", "while",   "function",   "action"};
  py::dict autocast;
  for (int type = 0; type < detail::kMaxDeviceTypes; ++type) {
    const auto& [enabled, dtype] = node.autocast.devices[type];
    if (enabled) autocast[to_string(Device(static_cast<DeviceType>(type))).c_str()] = dtype;
  }
  return py::dict("kind"_a = kKinds[static_cast<int>(node.kind)], "name"_a = node.name,
                  "arguments"_a = each(node.arguments, argument_as_data),
                  "results"_a = node.results, "blocks"_a = each(node.blocks, block_as_data),
                  "source"_a = node.source, "no_grad"_a = node.no_grad, "autocast"_a = autocast,
                  "writes"_a = node.writes, "is_random"_a = node.is_random,
                  "reads_on_host"_a = node.reads_on_host);
}

py::dict block_as_data(const Block& block) {
  return py::dict("parameters"_a = block.parameters, "nodes"_a = each(block.nodes, node_as_data),
                  "results"_a = block.results);
}

py::dict value_as_data(const ValueInfo& value) {
  constexpr const char* kRoles[] = {"input", "state", "constant", "result"};
  constexpr const char* kFreedoms[] = {"fixed", "sizes", "rank"};
  return py::dict("role"_a = kRoles[static_cast<int>(value.role)], "name"_a = value.name,
                  "tensor"_a = value.tensor,
                  "number"_a = value.number ? stolen(to_python(*value.number)) : py::none(),
                  "dtype"_a = value.dtype, "device"_a = value.device, "shape"_a = value.shape,
                  "freedom"_a = kFreedoms[static_cast<int>(value.freedom)],
                  "requires_grad"_a = value.requires_grad, "memory"_a = value.memory);
}

}  // namespace

py::list dimensions_as_data(const Input& input) {
  return each(input.dimensions, [](const Input::Dimension& dimension) {
    return dimension.name.empty() ? py::cast(dimension.size) : py::cast(dimension.name);
  });
}

py::dict graph_as_data(const Graph& graph) {
  const auto input_as_data = [](const Input& input) {
    return py::dict("value"_a = input.value, "dimensions"_a = dimensions_as_data(input));
  };
  return py::dict("values"_a = each(graph.values, value_as_data),
                  "inputs"_a = each(graph.inputs, input_as_data),
                  "body"_a = block_as_data(graph.body), "nesting"_a = graph.nesting);
}

}  // namespace wherry::bindings
