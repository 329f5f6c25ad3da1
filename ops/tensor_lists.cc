#include "ops/tensor_lists.h"

#include <algorithm>
#include <utility>

#include "ops/op.h"
#include "tensor/complex_parts.h"
#include "tensor/primitives/updates.h"

namespace wherry::detail {
namespace {

/// A launch goes over its tensors' descriptions several times, and so many stay in the cache.
constexpr std::size_t kMostTensorsPerLaunch = 256;

/// Two devices might use one address, which costs only speed.
bool any_overlap(std::span<const TensorRef> tensors) {
  absl::InlinedVector<std::pair<std::uintptr_t, std::uintptr_t>, 16> stretches;
  for (const Tensor& tensor : tensors) {
    const TensorImpl& impl = tensor.impl();
    if (impl.numel == 0) continue;
    const std::uintptr_t begin = reinterpret_cast<std::uintptr_t>(impl.storage->buffer()) +
                                 impl.layout.offset * tensor.element_size();
    const int64_t elements = impl.is_contiguous ? impl.numel : extent(impl.layout);
    stretches.emplace_back(begin, begin + elements * tensor.element_size());
  }
  std::sort(stretches.begin(), stretches.end());
  const auto overlap = [](const auto& a, const auto& b) { return b.first < a.second; };
  return std::adjacent_find(stretches.begin(), stretches.end(), overlap) != stretches.end();
}

/// How many of the first tensors are on one device.
std::size_t count_on_one_device(std::span<const TensorRef> tensors) {
  const Tensor& first = tensors.front();
  const auto is_elsewhere = [&](const Tensor& tensor) { return tensor.device() != first.device(); };
  return std::find_if(tensors.begin(), tensors.end(), is_elsewhere) - tensors.begin();
}

}  // namespace

const Tensor& Staging::read(const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  const Layout flat = layout_like(tensor);
  if (same_strides(tensor.shape(), tensor.strides(), flat.strides)) return tensor;
  return copy(tensor, flat);
}

const Tensor& Staging::read(const Tensor& tensor, const Tensor& model) {
  if ((tensor.is_contiguous() && model.is_contiguous()) ||
      same_strides(tensor.shape(), tensor.strides(), model.strides())) {
    return tensor;
  }
  return copy(tensor, {model.shape(), model.strides()});
}

const Tensor& Staging::copy(const Tensor& tensor, const Layout& layout) {
  const Tensor& result = copies_.emplace_front(allocate(layout, tensor.dtype(), tensor.device()));
  launch(primitives::kCopy, {tensor}, {result});
  return result;
}

void Staging::finish() const {
  for (const Write& write : writes_) {
    if (write.staged != write.tensor) launch(primitives::kCopy, {*write.staged}, {*write.tensor});
    mark_written(*write.tensor);
  }
}

void for_each_launch(std::span<const TensorRef> tensors,
                     absl::FunctionRef<void(std::size_t, std::size_t)> body) {
  for (std::size_t first = 0; first < tensors.size();) {
    const std::size_t most = std::min(tensors.size() - first, kMostTensorsPerLaunch);
    const std::size_t count = count_on_one_device(tensors.subspan(first, most));
    if (any_overlap(tensors.subspan(first, count))) {
      for (std::size_t at = first; at < first + count; ++at) body(at, 1);
    } else {
      body(first, count);
    }
    first += count;
  }
}

Tensor joint_norm(std::span<const TensorRef> tensors) {
  const std::size_t count = count_on_one_device(tensors);
  Staging staging;
  Arguments inputs;
  for (const Tensor& tensor : tensors.first(count)) inputs.emplace_back(staging.read(tensor));
  Tensor result = allocate(Shape(), kFloat64, inputs.front().tensor->device());
  const Argument output = result;
  launch(primitives::kJointNorm, inputs, {&output, 1});
  if (count == tensors.size()) return result;
  const Tensor rest = to(joint_norm(tensors.subspan(count)), result.device());
  return sqrt(result * result + rest * rest);
}

std::vector<Tensor> writable_grads(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> grads;
  grads.reserve(parameters.size());
  for (const Tensor& parameter : parameters) {
    Tensor grad = parameter.grad();
    if (!grad.defined()) continue;
    if (grad.is_complex()) grad = pairs_of(grad);  // Its parts are scaled and checked alike.
    check_floating(grad, "a gradient");
    check_writable(grad, /*recording=*/false);
    grads.push_back(std::move(grad));
  }
  return grads;
}

void update_each(const Primitive& primitive, const std::vector<Tensor>& tensors, const Tensor& norm,
                 double real) {
  const Attribute attribute = real;
  for_each_launch(
      TensorRefs(tensors.begin(), tensors.end()), [&](std::size_t first, std::size_t count) {
        const Tensor local_norm = norm.defined() ? to(norm, tensors[first].device()) : norm;
        const Argument input = local_norm;
        Staging staging;
        Arguments outputs;
        for (const Tensor& tensor : std::span(tensors).subspan(first, count)) {
          outputs.emplace_back(staging.update(tensor));
        }
        launch(primitive, {&input, norm.defined() ? 1U : 0U}, outputs, {&attribute, 1});
        staging.finish();
      });
}

}  // namespace wherry::detail
