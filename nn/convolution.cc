#include "wherry/nn/convolution.h"

#include "ops/convolution.h"
#include "ops/image_layout.h"
#include "tensor/check.h"
#include "wherry/creation.h"
#include "wherry/nn/init.h"

namespace wherry::detail {
namespace {

using std::int64_t;

/// A weight that is not yet initialised.
template <class Options>
Tensor blank_weight(int rank, int64_t in_channels, int64_t out_channels, const Shape& kernel_size,
                    const Options& options) {
  constexpr bool kIsTransposed = std::is_same_v<Options, nn::ConvTransposeOptions>;
  const char* const name = kIsTransposed ? "ConvTranspose" : "Conv";
  const int64_t groups = options.groups;
  check<ValueError>(groups > 0, name, rank, "d: groups must be positive, not ", groups);
  check<ValueError>(in_channels % groups == 0 && out_channels % groups == 0, name, rank,
                    "d: ", in_channels, " input and ", out_channels,
                    " output channels do not both divide into ", groups, " groups");
  Shape shape = kIsTransposed ? Shape{in_channels, out_channels / groups}
                              : Shape{out_channels, in_channels / groups};
  shape.append(for_each_dim(kernel_size, rank, join({name, rank, "d: kernel_size"}).c_str(), 0));
  return empty(shape, {.dtype = options.dtype, .device = options.device});
}

Tensor blank_bias(const Tensor& weight, int64_t out_channels, bool is_wanted) {
  return is_wanted ? empty(out_channels, weight.options()) : Tensor();
}

}  // namespace

ConvLayer::ConvLayer(int rank, int64_t in_channels, int64_t out_channels, const Shape& kernel_size,
                     const nn::ConvOptions& options)
    : weight(add_parameter("weight",
                           blank_weight(rank, in_channels, out_channels, kernel_size, options))),
      bias(add_parameter("bias", blank_bias(weight, out_channels, options.bias))),
      rank_(rank),
      options_(options) {
  const std::string& mode = options.padding_mode;
  check<ValueError>(
      mode == "zeros" || mode == "reflect" || mode == "replicate" || mode == "circular", "Conv",
      rank, "d: padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', not '", mode,
      "'");
  const std::string name = options.padding.name.value_or("valid");
  check<ValueError>(name == "same" || name == "valid", "Conv", rank,
                    "d: the padding must be 'same', 'valid' or sizes, not '", name, "'");
  for (const int64_t stride : options.stride) {
    check<ValueError>(stride == 1 || name != "same", "Conv", rank,
                      "d: padding='same' needs a stride of 1, but it is ", options.stride);
  }
  reset_parameters();
}

void ConvLayer::reset_parameters() const { reset_linear(weight, bias); }

Tensor ConvLayer::forward(const Tensor& input) {
  const auto convolve = [&](const Tensor& images, const ConvPadding& padding) {
    const auto function = rank_ == 1 ? conv1d : rank_ == 2 ? conv2d : conv3d;
    return function(images, weight, bias, options_.stride, padding, options_.dilation,
                    options_.groups);
  };
  const ConvPadding& padding = options_.padding;
  const std::string& mode = options_.padding_mode;
  if (mode == "zeros" || padding.name == "valid") return convolve(input, padding);
  return convolve(padding.name ? pad_to_same(input, weight, options_.dilation, mode)
                               : pad_for_kernel(input, weight, padding.sizes, mode),
                  0);
}

ConvTransposeLayer::ConvTransposeLayer(int rank, int64_t in_channels, int64_t out_channels,
                                       const Shape& kernel_size,
                                       const nn::ConvTransposeOptions& options)
    : weight(add_parameter("weight",
                           blank_weight(rank, in_channels, out_channels, kernel_size, options))),
      bias(add_parameter("bias", blank_bias(weight, out_channels, options.bias))),
      rank_(rank),
      options_(options) {
  reset_parameters();
}

void ConvTransposeLayer::reset_parameters() const { reset_linear(weight, bias); }

Tensor ConvTransposeLayer::forward(const Tensor& input) {
  const auto function = rank_ == 1   ? conv_transpose1d
                        : rank_ == 2 ? conv_transpose2d
                                     : conv_transpose3d;
  return function(input, weight, bias, options_.stride, options_.padding, options_.output_padding,
                  options_.groups, options_.dilation);
}

Tensor ConvTransposeLayer::forward(const Tensor& input, const Shape& output_size) {
  return conv_transpose_to(input, weight, bias, options_.stride, options_.padding, output_size,
                           options_.groups, options_.dilation);
}

Tensor ConvTransposeLayer::operator()(const Tensor& input, const Shape& output_size) {
  return call(input, [&](const Tensor& hooked) { return forward(hooked, output_size); });
}

}  // namespace wherry::detail
