// A short list of integers.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

namespace wherry {

/// Sizes, strides or dimensions. Up to six entries need no allocation.
class Shape {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  /// A list of one, so that `zeros(3)` and `sum(x, 1)` work. A flag is refused, or
  /// `var(x, false)` would reduce dimension 0.
  template <std::integral T>
  requires(!std::same_as<T, bool>) Shape(T only)
      : size_(1), small_{static_cast<std::int64_t>(only)} {}
  Shape(std::initializer_list<std::int64_t> values) : Shape(values.begin(), values.end()) {}
  Shape(const std::vector<std::int64_t>& values)
      : Shape(values.data(), values.data() + values.size()) {}
  template <std::same_as<std::int64_t> T>
  Shape(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }

  Shape(const Shape& other) : size_(other.size_) {
    std::memcpy(small_, other.small_, sizeof(small_));
    if (other.large_ != nullptr) [[unlikely]] {
      copy_large(other);
    }
  }
  Shape(Shape&& other) noexcept { take(other); }
  Shape& operator=(const Shape& other) {
    if (this == &other) return *this;
    if (large_ != nullptr || other.large_ != nullptr) [[unlikely]] {
      copy_large(other);
    } else {
      size_ = other.size_;
      std::memcpy(small_, other.small_, sizeof(small_));
    }
    return *this;
  }
  Shape& operator=(Shape&& other) noexcept {
    if (this == &other) return *this;
    delete[] large_;
    take(other);
    return *this;
  }
  ~Shape() { delete[] large_; }

  /// `count` entries that all equal `value`.
  static Shape filled(std::int64_t count, std::int64_t value) {
    Shape result;
    while (result.size() < count) result.push_back(value);
    return result;
  }

  /// These are `std::vector`'s, and check no bounds.
  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::int64_t* data() { return large_ != nullptr ? large_ : small_; }
  const std::int64_t* data() const { return large_ != nullptr ? large_ : small_; }
  iterator begin() { return data(); }
  iterator end() { return data() + size_; }
  const_iterator begin() const { return data(); }
  const_iterator end() const { return data() + size_; }
  std::int64_t& operator[](std::int64_t i) { return data()[i]; }
  std::int64_t operator[](std::int64_t i) const { return data()[i]; }
  std::int64_t& back() { return data()[size_ - 1]; }
  std::int64_t back() const { return data()[size_ - 1]; }

  /// The entries from `first` up to `last`, which is left out.
  Shape slice(std::int64_t first, std::int64_t last) const {
    return {begin() + first, begin() + last};
  }

  /// These grow and shrink the list.
  void push_back(std::int64_t value) {
    if (size_ == capacity_) [[unlikely]] {
      grow();
    }
    data()[size_++] = value;
  }
  void pop_back() { --size_; }
  void append(const Shape& more);
  void insert(std::int64_t position, std::int64_t value);
  void erase(std::int64_t position);

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  static constexpr int kSmall = 6;

  void grow();
  void copy_large(const Shape& other);
  void take(Shape& other) {
    size_ = other.size_;
    capacity_ = other.capacity_;
    large_ = other.large_;
    std::memcpy(small_, other.small_, sizeof(small_));
    other.size_ = 0;
    other.capacity_ = kSmall;
    other.large_ = nullptr;
  }

  int size_ = 0;
  int capacity_ = kSmall;
  std::int64_t* large_ = nullptr;
  std::int64_t small_[kSmall] = {};
};

/// Dimensions, which count from the end when negative. To a reduction, none means all.
using Dims = Shape;

/// Such as "[2, 3]".
std::string to_string(const Shape& shape);

}  // namespace wherry
