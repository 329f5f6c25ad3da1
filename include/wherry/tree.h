// Nested values, which are what a file holds.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wherry/state_dict.h"
#include "wherry/tensor.h"

namespace wherry {

/// None, a number, a string, a tensor, or a list or dict of trees. Braces make a dict:
///
///   const Tree checkpoint = {{"model", model.state_dict()}, {"step", 7}};
///   const std::int64_t step = checkpoint["step"].to_integer();
///
/// A copy has its own containers, but shares the tensors.
class Tree {
 public:
  enum class Kind : std::uint8_t { kNone, kBool, kInteger, kReal, kString, kTensor, kList, kDict };
  using List = std::vector<Tree>;
  /// Keys and values, in order.
  using Dict = std::vector<std::pair<Tree, Tree>>;

  Tree();
  template <class T>
  requires std::is_arithmetic_v<T> Tree(T number) : Tree(Scalar(number)) {}
  Tree(Scalar number);
  Tree(const char* text);
  Tree(std::string text);
  /// An undefined tensor is none.
  Tree(Tensor tensor);
  Tree(Dtype dtype);
  Tree(Device device);
  Tree(const Shape& shape);
  Tree(List items);
  template <std::convertible_to<Scalar> T>
  Tree(const std::vector<T>& numbers) : Tree(List(numbers.begin(), numbers.end())) {}
  Tree(Dict entries);
  Tree(std::initializer_list<std::pair<Tree, Tree>> entries);
  Tree(const StateDict& state_dict);

  Tree(const Tree& other);
  Tree(Tree&& other) noexcept;
  Tree& operator=(const Tree& other);
  Tree& operator=(Tree&& other) noexcept;
  ~Tree();

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }

  /// The type that the value has in Python where its kind does not tell, such as "tuple" for a
  /// list or "Parameter" for a tensor. Otherwise empty. docs/files.md lists the tags.
  const std::string& tag() const { return tag_; }
  static Tree tagged(std::string tag, Tree value);

  // Each of these throws a TypeError for a tree of another kind. An integer is also a real.
  bool to_bool() const;
  std::int64_t to_integer() const;
  double to_real() const;
  const std::string& to_string() const;
  const Tensor& to_tensor() const;
  Dtype to_dtype() const;
  Device to_device() const;
  Shape to_shape() const;
  const List& to_list() const;
  const Dict& to_dict() const;
  /// For a dict from strings to tensors.
  StateDict to_state_dict() const;
  /// The same, so that `model.load_state_dict(load(path))` works.
  operator StateDict() const { return to_state_dict(); }

  /// The value of a key of a dict, or null.
  const Tree* find(std::string_view key) const;
  const Tree* find(std::int64_t key) const;
  /// The value of a key of a dict, or an item of a list. Throws an IndexError if there is none.
  const Tree& operator[](std::string_view key) const;
  const Tree& operator[](std::int64_t key) const;

 private:
  void expect(Kind kind) const;

  Kind kind_ = Kind::kNone;
  Scalar number_ = 0;
  std::string text_;
  Tensor tensor_;
  List items_;
  Dict entries_;
  std::string tag_;
};

}  // namespace wherry
