#include "program/stored_literals.h"

namespace wherry::detail::program {
namespace {

constexpr const char* kFormats[] = {"contiguous", "preserve", "channels_last", "channels_last_3d"};

Tree labelled(const char* label, Tree content) {
  return Tree::Dict{{Tree(label), std::move(content)}};
}

Tree name_of(Dtype dtype) { return std::string(to_string(dtype)); }
Tree name_of(MemoryFormat format) { return kFormats[static_cast<int>(format)]; }
Tree optional_integer(std::optional<std::int64_t> number) {
  return number ? Tree(*number) : Tree();
}

struct Encoder {
  Tree operator()(std::monostate /*absent*/) const { return {}; }
  Tree operator()(const Tensor& /*hole*/) const { return {}; }
  Tree operator()(bool flag) const { return flag; }
  Tree operator()(std::int64_t number) const { return number; }
  Tree operator()(double number) const { return number; }
  Tree operator()(const std::string& text) const { return text; }
  Tree operator()(const Shape& sizes) const { return encode_sizes(sizes); }
  Tree operator()(Dtype dtype) const { return labelled("dtype", name_of(dtype)); }
  Tree operator()(Device device) const { return labelled("device", to_string(device)); }
  Tree operator()(MemoryFormat format) const { return labelled("memory_format", name_of(format)); }
  Tree operator()(const std::vector<double>& reals) const { return labelled("reals", reals); }
  Tree operator()(BoxedComplex number) const {
    return labelled("complex", Tree::List{number.real, number.imag});
  }
  Tree operator()(const std::vector<Tensor>& holes) const {
    return labelled("tensors", Tree::List(holes.size()));
  }

  Tree operator()(const TensorOptions& options) const {
    return labelled("options", {{"dtype", options.dtype ? name_of(*options.dtype) : Tree()},
                                {"device", options.device ? to_string(*options.device) : Tree()},
                                {"requires_grad", options.requires_grad},
                                {"pin_memory", options.pin_memory},
                                {"memory_format", name_of(options.memory_format)}});
  }

  Tree operator()(const std::vector<Index>& index) const {
    Tree::List entries;
    for (const Index& each : index) entries.push_back(std::visit(*this, each.entry()));
    return labelled("index", std::move(entries));
  }
  Tree operator()(const Slice& slice) const {
    return Tree::List{optional_integer(slice.start), optional_integer(slice.stop), slice.step};
  }
  Tree operator()(NewAxis /*entry*/) const { return "new_axis"; }
  Tree operator()(Ellipsis /*entry*/) const { return "..."; }

  Tree operator()(const Generator& /*generator*/) const {
    fail<ValueError>("it is given a generator, which a file cannot hold. Use the default one.");
  }
  Tree operator()(const ValuesAndIndices& /*result*/) const { fail("a result is no argument"); }
};

std::optional<std::int64_t> decode_bound(const Tree& bound) {
  return bound.is_none() ? std::nullopt : std::optional(bound.to_integer());
}

Index decode_entry(const Tree& entry) {
  switch (entry.kind()) {
    case Tree::Kind::kNone:
      return Tensor();
    case Tree::Kind::kBool:
      return entry.to_bool();
    case Tree::Kind::kList:
      return Slice{decode_bound(entry[0]), decode_bound(entry[1]), entry[2].to_integer()};
    case Tree::Kind::kString:
      if (entry.to_string() == "...") return kEllipsis;
      check(entry.to_string() == "new_axis", "an index has the entry '", entry.to_string(), "'");
      return kNewAxis;
    default:
      return entry.to_integer();
  }
}

MemoryFormat decode_format(const Tree& name) {
  return decode_name<MemoryFormat>(name, kFormats, "memory format");
}

TensorOptions decode_options(const Tree& tree, std::optional<Device> device) {
  TensorOptions options = {.device = device,
                           .requires_grad = tree["requires_grad"].to_bool(),
                           .pin_memory = tree["pin_memory"].to_bool() && !device,
                           .memory_format = decode_format(tree["memory_format"])};
  if (!tree["dtype"].is_none()) options.dtype = tree["dtype"].to_dtype();
  if (!tree["device"].is_none() && !device) options.device = tree["device"].to_device();
  return options;
}

Value decode_labelled(const std::string& label, const Tree& content, std::optional<Device> device) {
  if (label == "dtype") return content.to_dtype();
  if (label == "device") return device ? *device : content.to_device();
  if (label == "memory_format") return decode_format(content);
  if (label == "options") return decode_options(content, device);
  if (label == "complex") return BoxedComplex{content[0].to_real(), content[1].to_real()};
  if (label == "tensors") return std::vector<Tensor>(content.to_list().size());
  if (label == "reals") {
    std::vector<double> reals;
    for (const Tree& real : content.to_list()) reals.push_back(real.to_real());
    return reals;
  }
  check(label == "index", "there is no kind of literal named '", label, "'");
  std::vector<Index> index;
  for (const Tree& entry : content.to_list()) index.push_back(decode_entry(entry));
  return index;
}

}  // namespace

Tree encode_literal(const Value& literal) { return std::visit(Encoder(), literal); }

Value decode_literal(const Tree& tree, std::optional<Device> device) {
  switch (tree.kind()) {
    case Tree::Kind::kNone:
      return {};
    case Tree::Kind::kBool:
      return tree.to_bool();
    case Tree::Kind::kInteger:
      return tree.to_integer();
    case Tree::Kind::kReal:
      return tree.to_real();
    case Tree::Kind::kString:
      return tree.to_string();
    case Tree::Kind::kList:
      return tree.to_shape();
    default:
      check(tree.to_dict().size() == 1, "a literal must have one label");
      return decode_labelled(tree.to_dict()[0].first.to_string(), tree.to_dict()[0].second, device);
  }
}

}  // namespace wherry::detail::program
