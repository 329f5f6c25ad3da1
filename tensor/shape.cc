#include "wherry/shape.h"

#include <algorithm>

namespace wherry {

void Shape::grow() {
  auto* const larger = new std::int64_t[std::size_t{2} * capacity_];
  std::copy(begin(), end(), larger);
  delete[] large_;
  large_ = larger;
  capacity_ *= 2;
}

void Shape::copy_large(const Shape& other) {
  size_ = 0;
  append(other);
}

void Shape::append(const Shape& more) {
  for (std::int64_t i = 0, count = more.size(); i < count; ++i) push_back(more[i]);
}

void Shape::insert(std::int64_t position, std::int64_t value) {
  push_back(value);
  std::rotate(begin() + position, end() - 1, end());
}

void Shape::erase(std::int64_t position) {
  std::copy(begin() + position + 1, end(), begin() + position);
  pop_back();
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(size));
  }
  return text + "]";
}

}  // namespace wherry
