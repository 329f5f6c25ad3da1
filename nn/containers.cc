#include "wherry/nn/containers.h"

#include "tensor/check.h"

namespace wherry::nn {
namespace {

std::int64_t position(std::int64_t index, std::int64_t size) {
  detail::check<IndexError>(index >= -size && index < size, "index ", index,
                            " is out of range for a list of ", size);
  return index < 0 ? index + size : index;
}

}  // namespace

ModuleList::ModuleList(std::initializer_list<detail::LayerArgument> layers) {
  for (const detail::LayerArgument& layer : layers) adopt(next_name(), layer.move_to_heap());
}

std::int64_t ModuleList::size() const { return std::ssize(children()); }

Layer& ModuleList::operator[](std::int64_t index) const {
  return children()[position(index, size())];
}

std::string ModuleList::next_name() const { return std::to_string(size()); }

Tensor Sequential::forward(const Tensor& input) {
  Tensor output = input;
  for (Layer& layer : *this) output = layer(output);
  return output;
}

ParameterList::ParameterList(std::initializer_list<Tensor> values) {
  for (const Tensor& value : values) append(value);
}

Tensor& ParameterList::append(Tensor value) {
  Tensor& parameter = add_parameter(std::to_string(size_), std::move(value));
  ++size_;
  return parameter;
}

Tensor& ParameterList::operator[](std::int64_t index) {
  return get_parameter(std::to_string(position(index, size_)));
}

}  // namespace wherry::nn
