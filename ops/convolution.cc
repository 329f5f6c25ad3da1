#include "wherry/convolution.h"

#include "ops/convolution.h"
#include "ops/convolution_geometry.h"
#include "ops/image_layout.h"
#include "tensor/memory_format.h"
#include "tensor/primitives/convolution.h"
#include "wherry/complex.h"
#include "wherry/padding.h"
#include "wherry/tiling.h"

namespace wherry {

using namespace detail;

namespace {

/// Settings stay below this, so that no arithmetic on them and on sizes overflows.
constexpr int64_t kLargestSpan = INT32_MAX;

using Geometry = ConvolutionGeometry;

/// A bias that broadcasts along the channels.
Tensor along_channels(const Tensor& bias, int64_t rank) {
  Shape shape = Shape::filled(rank + 1, 1);
  shape[0] = bias.numel();
  return dense(bias, shape);
}

/// Launches one direction, and records nothing.
Tensor run(const Primitive& direction, const Tensor& first, const Tensor& second,
           const Tensor& bias, const Shape& shape, const Geometry& geometry) {
  Tensor result = allocate(layout_in(shape, geometry.format()), first.dtype(), first.device());
  if (result.numel() == 0) return result;
  if (first.numel() == 0 || second.numel() == 0) {
    if (!bias.defined()) return zero_(result);
    return copy_(result, along_channels(bias, geometry.rank()));
  }
  const Tensor operands[] = {geometry.as_volume(first), geometry.as_volume(second), dense(bias),
                             geometry.as_volume(result)};
  const Argument arguments[] = {operands[0], operands[1], operands[2], operands[3]};
  const bool takes_bias = &direction != &primitives::kConvolutionWeightGradient;
  launch(direction, {arguments, takes_bias ? 3U : 2U}, {arguments + 3, 1}, geometry.attributes());
  return result;
}

/// Whether a transposed convolution lays its kernels side by side, as the derivative of a patch
/// embedding does, and they are so large or thin that the CPU's kernel would suit it badly.
bool lays_patches(const Tensor& features, const Tensor& weight, const Geometry& geometry) {
  const Shape ones = Shape::filled(geometry.rank(), 1);
  const Shape taps = weight.shape().slice(2, weight.dim());
  const int64_t count = product(taps, 0, taps.size());
  return features.device().is_cpu() && features.numel() > 0 && weight.numel() > 0 &&
         taps == geometry.stride && geometry.dilation == ones &&
         geometry.padding == Shape::filled(geometry.rank(), 0) && geometry.groups == 1 &&
         count > (weight.size(1) < 8 ? 4 : 64);
}

/// Each element of a patch is a channel of a pointwise convolution, which is then moved into place.
Tensor lay_patches(const Tensor& features, const Tensor& weight, const Tensor& bias,
                   const Shape& shape, const Geometry& geometry) {
  const int64_t rank = geometry.rank();
  const int64_t taps = product(weight.shape(), 2, weight.dim());
  Geometry pointwise = geometry;
  pointwise.stride = geometry.dilation;
  Shape flat = {weight.size(0), weight.size(1) * taps};
  flat.append(pointwise.stride);
  Shape spread = features.shape();
  spread[1] = shape[1] * taps;
  const Tensor biases = bias.defined() ? repeat_interleave(alias(bias), taps) : bias;
  const Tensor patches = run(primitives::kTransposedConvolution, features, dense(weight, flat),
                             biases, spread, pointwise);

  Tensor result =
      allocate(layout_in(shape, geometry.format()), features.dtype(), features.device());
  if (result.numel() > patches.numel()) {
    bias.defined() ? copy_(result, along_channels(bias, rank)) : zero_(result);
  }
  const Tensor source = unflatten(unflatten(patches, 1, {shape[1], taps}), 2, geometry.stride);
  Layout places = result.impl().layout;
  places.shape = source.shape();
  for (int64_t axis = 0; axis < rank; ++axis) {
    places.strides.push_back(places.strides[2 + axis] * geometry.stride[axis]);
  }
  copy_(alias(result, places), source);
  return result;
}

Tensor weight_gradient(const Tensor& images, const Tensor& features, const Shape& shape,
                       const Geometry& geometry);

/// From images to features of this shape, or if transposed from features to images.
Tensor convolve(bool is_transposed, const Tensor& input, const Tensor& weight, const Tensor& bias,
                const Shape& shape, const Geometry& geometry) {
  const Primitive& direction =
      is_transposed ? primitives::kTransposedConvolution : primitives::kConvolution;
  Tensor result = is_transposed && lays_patches(input, weight, geometry)
                      ? lay_patches(input, weight, bias, shape, geometry)
                      : run(direction, input, weight, bias, shape, geometry);
  record(
      {result}, {input, weight, bias}, {saved_for(weight, input), saved_for(input, weight)},
      [is_transposed, geometry](Backward& pass) {
        const Tensor grad = contiguous(pass.grad(), geometry.format());
        if (pass.needs(2)) {
          Dims all_but_channels = 0;
          for (int64_t dim = 2; dim < grad.dim(); ++dim) all_but_channels.push_back(dim);
          pass.give(2, sum(grad, all_but_channels));
        }
        if (pass.needs(1)) {
          const Tensor input = pass.saved(0);
          pass.give(1, weight_gradient(is_transposed ? grad : input, is_transposed ? input : grad,
                                       pass.input_shape(1), geometry));
        }
        if (pass.needs(0)) {
          pass.give(
              0, convolve(!is_transposed, grad, pass.saved(1), {}, pass.input_shape(0), geometry));
        }
      });
  return result;
}

Tensor weight_gradient(const Tensor& images, const Tensor& features, const Shape& shape,
                       const Geometry& geometry) {
  Tensor result =
      run(primitives::kConvolutionWeightGradient, images, features, {}, shape, geometry);
  record({result}, {images, features}, {saved_for(features, images), saved_for(images, features)},
         [geometry](Backward& pass) {
           for (const int at : {0, 1}) {
             if (!pass.needs(at)) continue;
             pass.give(at, convolve(at == 0, pass.saved(1 - at), pass.grad(), {},
                                    pass.input_shape(at), geometry));
           }
         });
  return result;
}

void check_ranks(int64_t rank, const Tensor& input, const Tensor& weight) {
  check(input.dim() == rank + 1 || input.dim() == rank + 2, "the input needs ", rank + 2,
        " dimensions, or ", rank + 1, " with no batch, but its shape is ", input.shape());
  check(weight.dim() == rank + 2, "the weight needs ", rank + 2, " dimensions, but its shape is ",
        weight.shape());
}

/// The number of axes that a layer's weight slides along.
int64_t rank_of(const Tensor& input, const Tensor& weight) {
  const int64_t rank = std::clamp<int64_t>(weight.dim() - 2, 1, 3);
  check_ranks(rank, input, weight);
  return rank;
}

/// How many pixels the dilated kernel spans along each axis.
Shape kernel_spans(const Tensor& weight, const Shape& dilation) {
  Shape spans = weight.shape().slice(2, weight.dim());
  for (int64_t axis = 0; axis < spans.size(); ++axis) {
    check(spans[axis] > 0 && spans[axis] <= kLargestSpan, "the weight's shape ", weight.shape(),
          " gives a kernel of size ", spans[axis]);
    spans[axis] = (spans[axis] - 1) * dilation[axis] + 1;
  }
  return spans;
}

/// A public call, once its operands are known to fit each other.
class Convolution {
 public:
  Convolution(int64_t rank, bool is_transposed, const Tensor& input, const Tensor& weight,
              const Tensor& bias, const Geometry& settings)
      : is_transposed_(is_transposed),
        input_(input),
        weight_(weight),
        bias_(bias),
        geometry_{for_each_dim(settings.stride, rank, "stride", 1),
                  for_each_dim(settings.padding, rank, "padding", 0),
                  for_each_dim(settings.dilation, rank, "dilation", 1), settings.groups} {
    check_ranks(rank, input, weight);
    if (!input.is_complex()) check_floating(input);
    check_like_input(weight, "weight");
    check_channels();
    sizes_ = input.shape().slice(input.dim() - rank, input.dim());
    spans_ = kernel_spans(weight, geometry_.dilation);
    check(product(sizes_, 0, rank) > 0 || product(input.shape(), 0, input.dim() - rank) == 0,
          "only the batch or the channels may be empty, but the input's shape is ", input.shape());
    for (const int64_t size : sizes_) {
      check(size < INT64_MAX / 4, "the input's shape ", input.shape(), " is too large");
    }
  }

  const Shape& stride() const { return geometry_.stride; }
  const Shape& dilation() const { return geometry_.dilation; }

  Shape feature_sizes() const {
    Shape sizes = sizes_;
    for (int64_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] += 2 * geometry_.padding[axis];
    const Shape padded = sizes;
    for (int64_t axis = 0; axis < sizes.size(); ++axis) {
      check(spans_[axis] <= padded[axis], "the kernel spans ", spans_,
            ", which is more than the padded input's ", padded, " (shape ", input_.shape(), ")");
      sizes[axis] = (padded[axis] - spans_[axis]) / geometry_.stride[axis] + 1;
    }
    return sizes;
  }

  /// With no output padding. A size may be negative.
  Shape least_image_sizes() const {
    Shape sizes = sizes_;
    for (int64_t axis = 0; axis < sizes.size(); ++axis) {
      check(sizes[axis] < INT64_MAX / 4 / geometry_.stride[axis], "the stride ", geometry_.stride,
            " is too large for the input's shape ", input_.shape());
      sizes[axis] =
          (sizes[axis] - 1) * geometry_.stride[axis] + spans_[axis] - 2 * geometry_.padding[axis];
    }
    return sizes;
  }

  Tensor result(const Shape& sizes) {
    for (const int64_t size : sizes) {
      check(size > 0, "the padding ", geometry_.padding, " leaves a result of sizes ", sizes,
            " from the input's shape ", input_.shape());
    }
    const bool is_batched = input_.dim() == weight_.dim();
    const Tensor batch = is_batched ? input_ : unsqueeze(input_, 0);
    geometry_.is_channels_last = suggested_format(batch) != MemoryFormat::kContiguous ||
                                 suggested_format(weight_) != MemoryFormat::kContiguous;
    Shape shape = {batch.size(0), result_channels_};
    shape.append(sizes);
    const Tensor result = input_.is_complex()
                              ? convolve_parts(batch, shape)
                              : convolve(is_transposed_, batch, weight_, bias_, shape, geometry_);
    return is_batched ? result : squeeze(result, 0);
  }

 private:
  Tensor convolve_parts(const Tensor& batch, const Shape& shape) const {
    const auto term = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
      return convolve(is_transposed_, x, weight, bias, shape, geometry_);
    };
    const Tensor x[] = {clone(real(batch)), clone(imag(batch))};
    const Tensor w[] = {clone(real(weight_)), clone(imag(weight_))};
    const bool has_bias = bias_.defined();
    return make_complex(term(x[0], w[0], has_bias ? real(bias_) : bias_) - term(x[1], w[1], {}),
                        term(x[0], w[1], has_bias ? imag(bias_) : bias_) + term(x[1], w[0], {}));
  }

  void check_like_input(const Tensor& other, const char* role) const {
    check(other.dtype() == input_.dtype(), "the input is ", input_.dtype(), " but the ", role,
          " is ", other.dtype(), ". Convert one with to().");
    check(other.device() == input_.device(), "the input is on ", input_.device(), " but the ", role,
          " is on ", other.device(), ". Move one with to().");
  }

  void check_channels() {
    const int64_t groups = geometry_.groups;
    const int64_t filters = weight_.size(0);
    check(groups > 0, "groups must be positive, not ", groups);
    check(filters >= groups && filters % groups == 0, "the weight's ", filters,
          is_transposed_ ? " input" : " output", " channels (shape ", weight_.shape(),
          ") do not divide into ", groups, " groups");
    const int64_t image_channels = weight_.size(1) * groups;
    const int64_t expected = is_transposed_ ? filters : image_channels;
    const int64_t channels = input_.size(-1 - geometry_.rank());
    check(channels == expected, "the input has ", channels, " channels (shape ", input_.shape(),
          ") but the weight expects ", expected, " (shape ", weight_.shape(), ", groups=", groups,
          ")");
    result_channels_ = is_transposed_ ? image_channels : filters;
    if (!bias_.defined()) return;
    check_like_input(bias_, "bias");
    check(bias_.shape() == Shape(result_channels_), "the bias has shape ", bias_.shape(),
          " but the result has ", result_channels_, " channels");
  }

  bool is_transposed_;
  const Tensor& input_;
  const Tensor& weight_;
  const Tensor& bias_;
  Geometry geometry_;
  Shape sizes_;
  Shape spans_;
  int64_t result_channels_ = 0;
};

/// The ends of the axes as `pad` lists them, from what is added before and after each.
Shape ends_of(const Shape& before, const Shape& after) {
  Shape ends;
  for (int64_t axis = before.size() - 1; axis >= 0; --axis)
    ends.append({before[axis], after[axis]});
  return ends;
}

/// Half of what keeps the sizes, rounded down or up.
Shape same_padding(const Tensor& weight, const Shape& dilation, bool rounds_up) {
  Shape padding = kernel_spans(weight, for_each_dim(dilation, weight.dim() - 2, "dilation", 1));
  for (int64_t& size : padding) size = (rounds_up ? size : size - 1) / 2;
  return padding;
}

Tensor plain(int64_t rank, const Tensor& input, const Tensor& weight, const Tensor& bias,
             const Geometry& settings) {
  Convolution convolution(rank, false, input, weight, bias, settings);
  return convolution.result(convolution.feature_sizes());
}

Tensor with_named_padding(int64_t rank, const Tensor& input, const Tensor& weight,
                          const Tensor& bias, std::string_view name, Geometry settings) {
  check(name == "same" || name == "valid", "the padding must be 'same', 'valid' or sizes, not '",
        name, "'");
  if (name == "valid") return plain(rank, input, weight, bias, settings);
  const Convolution unpadded(rank, false, input, weight, bias, settings);
  check(unpadded.stride() == Shape::filled(rank, 1),
        "padding='same' needs a stride of 1, but it is ", settings.stride);
  settings.padding = same_padding(weight, settings.dilation, false);
  // Kernels pad both ends alike, so an odd pixel is added beforehand.
  Shape odd = same_padding(weight, settings.dilation, true);
  if (odd == settings.padding) return plain(rank, input, weight, bias, settings);
  for (int64_t axis = 0; axis < rank; ++axis) odd[axis] -= settings.padding[axis];
  return plain(rank, pad(input, ends_of(Shape::filled(rank, 0), odd)), weight, bias, settings);
}

Tensor transposed(int64_t rank, const Tensor& input, const Tensor& weight, const Tensor& bias,
                  const Shape& output_padding, const Geometry& settings) {
  Convolution convolution(rank, true, input, weight, bias, settings);
  const Shape extra = for_each_dim(output_padding, rank, "output_padding", 0);
  Shape sizes = convolution.least_image_sizes();
  for (int64_t axis = 0; axis < rank; ++axis) {
    check(extra[axis] < std::max(convolution.stride()[axis], convolution.dilation()[axis]),
          "output_padding ", extra, " must be less than the stride ", convolution.stride(),
          " or the dilation ", convolution.dilation());
    sizes[axis] += extra[axis];
  }
  return convolution.result(sizes);
}

}  // namespace

// A ConvPadding cannot be boxed, so each public function chooses between two ops.
#define WHERRY_DEFINE_CONVOLUTIONS(rank)                                                           \
  static Tensor sized_conv##rank(const Tensor& input, const Tensor& weight, const Tensor& bias,    \
                                 const Shape& stride, const Shape& padding, const Shape& dilation, \
                                 int64_t groups) {                                                 \
    WHERRY_NAMED_OP("conv" #rank "d", sized_conv##rank, input, weight, bias, stride, padding,      \
                    dilation, groups);                                                             \
    return plain(rank, input, weight, bias, {stride, padding, dilation, groups});                  \
  }                                                                                                \
  static Tensor named_conv##rank(const Tensor& input, const Tensor& weight, const Tensor& bias,    \
                                 const Shape& stride, std::string_view padding,                    \
                                 const Shape& dilation, int64_t groups) {                          \
    WHERRY_NAMED_OP("conv" #rank "d.padding", named_conv##rank, input, weight, bias, stride,       \
                    padding, dilation, groups);                                                    \
    return with_named_padding(rank, input, weight, bias, padding, {stride, 0, dilation, groups});  \
  }                                                                                                \
  Tensor conv##rank##d(const Tensor& input, const Tensor& weight, const Tensor& bias,              \
                       const Shape& stride, const ConvPadding& padding, const Shape& dilation,     \
                       int64_t groups) {                                                           \
    return padding.name                                                                            \
               ? named_conv##rank(input, weight, bias, stride, *padding.name, dilation, groups)    \
               : sized_conv##rank(input, weight, bias, stride, padding.sizes, dilation, groups);   \
  }                                                                                                \
  Tensor conv_transpose##rank##d(                                                                  \
      const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& stride,          \
      const Shape& padding, const Shape& output_padding, int64_t groups, const Shape& dilation) {  \
    WHERRY_NAMED_OP("conv_transpose" #rank "d", conv_transpose##rank##d, input, weight, bias,      \
                    stride, padding, output_padding, groups, dilation);                            \
    return transposed(rank, input, weight, bias, output_padding,                                   \
                      {stride, padding, dilation, groups});                                        \
  }

WHERRY_DEFINE_CONVOLUTIONS(1)
WHERRY_DEFINE_CONVOLUTIONS(2)
WHERRY_DEFINE_CONVOLUTIONS(3)

namespace detail {

Shape convolved_sizes(const Tensor& input, const Tensor& weight, const Tensor& bias,
                      const ConvolutionGeometry& geometry) {
  return Convolution(geometry.rank(), false, input, weight, bias, geometry).feature_sizes();
}

Tensor pad_for_kernel(const Tensor& input, const Tensor& weight, const Shape& padding,
                      std::string_view mode) {
  WHERRY_OP(pad_for_kernel, input, weight, padding, mode);
  const Shape sizes = for_each_dim(padding, rank_of(input, weight), "padding", 0);
  return pad(input, ends_of(sizes, sizes), mode);
}

Tensor pad_to_same(const Tensor& input, const Tensor& weight, const Shape& dilation,
                   std::string_view mode) {
  WHERRY_OP(pad_to_same, input, weight, dilation, mode);
  rank_of(input, weight);
  return pad(input,
             ends_of(same_padding(weight, dilation, false), same_padding(weight, dilation, true)),
             mode);
}

Tensor conv_transpose_to(const Tensor& input, const Tensor& weight, const Tensor& bias,
                         const Shape& stride, const Shape& padding, const Shape& output_size,
                         int64_t groups, const Shape& dilation) {
  WHERRY_OP(conv_transpose_to, input, weight, bias, stride, padding, output_size, groups, dilation);
  const int64_t rank = rank_of(input, weight);
  Convolution convolution(rank, true, input, weight, bias, {stride, padding, dilation, groups});
  check<ValueError>(output_size.size() == rank || output_size.size() == input.dim(),
                    "output_size needs ", rank, " or ", input.dim(), " sizes, but it is ",
                    output_size);
  const Shape sizes = output_size.slice(output_size.size() - rank, output_size.size());
  const Shape least = convolution.least_image_sizes();
  Shape most = least;
  for (int64_t axis = 0; axis < rank; ++axis) most[axis] += convolution.stride()[axis] - 1;
  for (int64_t axis = 0; axis < rank; ++axis) {
    check<ValueError>(sizes[axis] >= least[axis] && sizes[axis] <= most[axis], "output_size ",
                      sizes, " must lie between ", least, " and ", most, " for the input's shape ",
                      input.shape());
  }
  return convolution.result(sizes);
}

}  // namespace detail
}  // namespace wherry
