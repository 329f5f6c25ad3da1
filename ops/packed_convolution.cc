#include "ops/packed_convolution.h"

#include "ops/convolution_geometry.h"
#include "ops/image_layout.h"
#include "tensor/primitives/packed_convolution.h"

namespace wherry::detail {
namespace {

/// In the format that the tensor has, so that it is seldom copied.
Tensor as_own_volume(const Tensor& tensor, ConvolutionGeometry geometry) {
  if (!tensor.defined()) return tensor;
  geometry.is_channels_last = suggested_format(tensor) != MemoryFormat::kContiguous;
  return geometry.as_volume(tensor);
}

}  // namespace

PackedConvolution::PackedConvolution(const Tensor& weight, const Tensor& bias, const Shape& stride,
                                     const Shape& padding, const Shape& dilation, int64_t groups)
    : weight_(alias(weight)), bias_(bias.defined() ? alias(bias) : bias), groups_(groups) {
  const int64_t rank = weight.dim() - 2;
  check(rank >= 1 && rank <= 3 && weight.numel() > 0 && weight.dtype() == kFloat32 &&
            weight.device().is_cpu(),
        "a packed convolution needs a float32 weight on the CPU, with 3 to 5 dimensions and not ",
        "empty, but it is ", weight.dtype(), " of shape ", weight.shape(), " on ", weight.device());
  stride_ = for_each_dim(stride, rank, "stride", 1);
  padding_ = for_each_dim(padding, rank, "padding", 0);
  dilation_ = for_each_dim(dilation, rank, "dilation", 1);
}

Shape PackedConvolution::result_shape(const Tensor& input) const {
  const Shape sizes =
      convolved_sizes(input, weight_, bias_, {stride_, padding_, dilation_, groups_});
  check(input.dim() == weight_.dim(), "a packed convolution needs a batch, but the input's shape ",
        "is ", input.shape());
  Shape shape = {input.size(0), weight_.size(0)};
  shape.append(sizes);
  return shape;
}

Tensor PackedConvolution::operator()(const Tensor& input, const Tensor& addend,
                                     primitives::Activation activation,
                                     MemoryFormat result_format) const {
  const Shape shape = result_shape(input);
  check(!addend.defined() || (addend.shape() == shape && addend.dtype() == kFloat32),
        "the addend of a packed convolution must be float32 of shape ", shape);
  Tensor result = allocate(layout_in(shape, result_format), kFloat32, input.device());
  if (result.numel() == 0) return result;

  const ConvolutionGeometry geometry = {stride_, padding_, dilation_, groups_};
  const Tensor images = as_own_volume(input, geometry);
  const Tensor weight = as_own_volume(weight_, geometry);
  const Tensor features = as_own_volume(result, geometry);
  std::vector<Attribute> attributes = geometry.attributes();
  const auto launch_on_shapes = [&](const Primitive& primitive, int64_t length, Dtype dtype) {
    Tensor answer = allocate(contiguous_layout({length}), dtype, input.device());
    launch(primitive, std::array<Argument, 3>{images, weight, features},
           std::array<Argument, 1>{answer}, attributes);
    return answer;
  };
  const Tensor arrangement = launch_on_shapes(primitives::kConvolutionArrangement, 2, kInt64);
  const int64_t* const number_and_length = arrangement.data_ptr<int64_t>();
  std::unique_lock lock(mutex_);
  Tensor packed = packed_[number_and_length[0]];
  if (!packed.defined()) {
    // A long kernel gives up an interpreter's lock, which another caller may take before this one.
    lock.unlock();
    packed = launch_on_shapes(primitives::kPackConvolutionWeight, number_and_length[1], kFloat32);
    lock.lock();
    packed_[number_and_length[0]] = packed;
  }
  lock.unlock();

  attributes.emplace_back(static_cast<int>(activation));
  launch(primitives::kPackedConvolution,
         std::array<Argument, 5>{images, weight, dense(bias_), packed,
                                 as_own_volume(addend, geometry)},
         std::array<Argument, 1>{features}, attributes);
  return result;
}

}  // namespace wherry::detail
