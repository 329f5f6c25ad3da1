#include "wherry/tree.h"

#include "tensor/check.h"

namespace wherry {

using detail::check;

namespace {

const char* describe(Tree::Kind kind) {
  constexpr const char* kNames[] = {"none",     "a bool",   "an integer", "a real",
                                    "a string", "a tensor", "a list",     "a dict"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace

Tree::Tree() = default;

Tree::Tree(Scalar number)
    : kind_(number.dtype() == kBool    ? Kind::kBool
            : number.dtype() == kInt64 ? Kind::kInteger
                                       : Kind::kReal),
      number_(number) {
  check(!number.is_complex(), "a tree cannot hold the complex number ", number,
        ". Put it in a tensor.");
}

Tree::Tree(const char* text) : Tree(std::string(text)) {}
Tree::Tree(std::string text) : kind_(Kind::kString), text_(std::move(text)) {}

Tree::Tree(Tensor tensor)
    : kind_(tensor.defined() ? Kind::kTensor : Kind::kNone), tensor_(std::move(tensor)) {}

Tree::Tree(Dtype dtype) : kind_(Kind::kString), text_(wherry::to_string(dtype)), tag_("dtype") {}
Tree::Tree(Device device)
    : kind_(Kind::kString), text_(wherry::to_string(device)), tag_("device") {}
Tree::Tree(const Shape& shape)
    : kind_(Kind::kList), items_(shape.begin(), shape.end()), tag_("Size") {}

Tree::Tree(List items) : kind_(Kind::kList), items_(std::move(items)) {}
Tree::Tree(Dict entries) : kind_(Kind::kDict), entries_(std::move(entries)) {}
Tree::Tree(std::initializer_list<std::pair<Tree, Tree>> entries) : Tree(Dict(entries)) {}

Tree::Tree(const StateDict& state_dict)
    : kind_(Kind::kDict), entries_(state_dict.begin(), state_dict.end()), tag_("OrderedDict") {}

Tree::Tree(const Tree& other) = default;
Tree::Tree(Tree&& other) noexcept = default;
Tree::~Tree() = default;

// `other` may be a part of this tree, as in `tree = tree["model"]`.
Tree& Tree::operator=(const Tree& other) { return *this = Tree(other); }
Tree& Tree::operator=(Tree&& other) noexcept = default;

Tree Tree::tagged(std::string tag, Tree value) {
  value.tag_ = std::move(tag);
  return value;
}

void Tree::expect(Kind kind) const {
  check<TypeError>(kind_ == kind, "expected ", describe(kind), ", but found ", describe(kind_));
}

bool Tree::to_bool() const {
  expect(Kind::kBool);
  return number_.to<bool>();
}

std::int64_t Tree::to_integer() const {
  expect(Kind::kInteger);
  return number_.to<std::int64_t>();
}

double Tree::to_real() const {
  if (kind_ != Kind::kInteger) expect(Kind::kReal);
  return number_.to<double>();
}

const std::string& Tree::to_string() const {
  expect(Kind::kString);
  return text_;
}

const Tensor& Tree::to_tensor() const {
  expect(Kind::kTensor);
  return tensor_;
}

Dtype Tree::to_dtype() const {
  for (int dtype = 0; dtype < detail::kDtypeCount; ++dtype) {
    if (detail::kDtypes[dtype].name == to_string()) return static_cast<Dtype>(dtype);
  }
  detail::fail<TypeError>("expected a dtype, but found '", text_, "'");
}

Device Tree::to_device() const { return to_string(); }

Shape Tree::to_shape() const {
  Shape shape;
  for (const Tree& size : to_list()) shape.push_back(size.to_integer());
  return shape;
}

const Tree::List& Tree::to_list() const {
  expect(Kind::kList);
  return items_;
}

const Tree::Dict& Tree::to_dict() const {
  expect(Kind::kDict);
  return entries_;
}

StateDict Tree::to_state_dict() const {
  StateDict state_dict;
  for (const auto& [key, value] : to_dict()) {
    check<TypeError>(value.kind_ == Kind::kTensor, "a state dict holds only tensors, but '",
                     key.to_string(), "' is ", describe(value.kind_));
    state_dict.emplace_back(key.to_string(), value.tensor_);
  }
  return state_dict;
}

const Tree* Tree::find(std::string_view key) const {
  for (const auto& [candidate, value] : to_dict()) {
    if (candidate.kind_ == Kind::kString && candidate.text_ == key) return &value;
  }
  return nullptr;
}

const Tree* Tree::find(std::int64_t key) const {
  for (const auto& [candidate, value] : to_dict()) {
    if (candidate.kind_ == Kind::kInteger && candidate.to_integer() == key) return &value;
  }
  return nullptr;
}

const Tree& Tree::operator[](std::string_view key) const {
  const Tree* const value = find(key);
  check<IndexError>(value != nullptr, "the dict has no key '", key, "'");
  return *value;
}

const Tree& Tree::operator[](std::int64_t key) const {
  if (kind_ == Kind::kList) {
    check<IndexError>(key >= 0 && key < std::ssize(items_), "a list of ", items_.size(),
                      " has no item ", key);
    return items_[key];
  }
  const Tree* const value = find(key);
  check<IndexError>(value != nullptr, "the dict has no key ", key);
  return *value;
}

}  // namespace wherry
