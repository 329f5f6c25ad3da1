// What the convolutional layers of both languages need besides the public ops.
#pragma once

#include <cstdint>
#include <string_view>

#include "wherry/tensor.h"

namespace wherry::detail {

/// Pads both ends of the axes that `weight` slides along, in one of the modes of `pad`.
Tensor pad_for_kernel(const Tensor& input, const Tensor& weight, const Shape& padding,
                      std::string_view mode);
/// The same by as much as lets a convolution keep the input's sizes.
Tensor pad_to_same(const Tensor& input, const Tensor& weight, const Shape& dilation,
                   std::string_view mode);

/// A transposed convolution with the output padding that gives it `output_size`, which may begin
/// with the batch and the channels.
Tensor conv_transpose_to(const Tensor& input, const Tensor& weight, const Tensor& bias,
                         const Shape& stride, const Shape& padding, const Shape& output_size,
                         std::int64_t groups, const Shape& dilation);

}  // namespace wherry::detail
