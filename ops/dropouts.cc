#include "wherry/dropouts.h"

#include <cmath>

#include "ops/widened.h"
#include "wherry/random.h"

namespace wherry {

using namespace detail;

namespace {

/// Whether anything is to be dropped.
bool drops(const Tensor& input, double p, bool training) {
  check<ValueError>(p >= 0 && p <= 1, "p must be between 0 and 1, not ", p);
  if (!training || p == 0 || input.numel() == 0) return false;
  check_floating(input);
  return true;
}

/// The shape of one draw for each channel.
Shape channels_of(const Tensor& input, bool is_batched) {
  const int64_t leading = is_batched ? 2 : 1;
  check(input.dim() >= leading, "the input needs ", is_batched ? "a batch and " : "",
        "channels, but its shape is ", input.shape());
  Shape shape = input.shape().slice(0, leading);
  shape.append(Shape::filled(input.dim() - leading, 1));
  return shape;
}

/// 0 with probability `p`, else 1 / (1 - p).
Tensor draw_factors(const Tensor& input, const Shape& shape, double p, bool in_place) {
  if (in_place) check_writable(input, records({input}));
  return dropout(ones(shape, input.options()), p);
}

template <int Rank>
Tensor drop_channels(const Tensor& input, double p, bool training, bool in_place) {
  check(Rank != 1 || input.dim() == 2 || input.dim() == 3,
        "the input must be [batch, channels, length] or [channels, length], but its shape is ",
        input.shape());
  if (!drops(input, p, training)) return input;
  const Shape shape = channels_of(input, Rank == 2 || input.dim() == Rank + 2);
  if (p == 1) return in_place ? mul_(input, 0) : input * 0;
  const Tensor factors = draw_factors(input, shape, p, in_place);
  return in_place ? mul_(input, factors) : input * factors;
}

template <bool ByChannel>
Tensor saturate(const Tensor& input, double p, bool training, bool in_place) {
  constexpr double kLeastSelu = -1.7580993408473766;
  if (!drops(input, p, training)) return input;
  if (p == 1) return in_place ? mul_(input, 0) : input * 0;
  const Shape shape = ByChannel ? channels_of(input, true) : input.shape();
  const Tensor is_dropped = draw_factors(input, shape, p, in_place) == 0;
  const double scale = 1 / std::sqrt((1 - p) * (1 + p * kLeastSelu * kLeastSelu));
  const Tensor result = masked_fill_(scale * (widened(input) - p * kLeastSelu), is_dropped,
                                     scale * (1 - p) * kLeastSelu);
  return in_place ? copy_(input, result) : to(result, input.dtype());
}

}  // namespace

#define WHERRY_DEFINE_DROPOUT(name, function)                    \
  Tensor name(const Tensor& input, double p, bool training) {    \
    WHERRY_OP(name, input, p, training);                         \
    return (function)(input, p, training, /*in_place=*/false);   \
  }                                                              \
  Tensor name##_(const Tensor& input, double p, bool training) { \
    WHERRY_OP(name##_, input, p, training);                      \
    return (function)(input, p, training, /*in_place=*/true);    \
  }
WHERRY_DEFINE_DROPOUT(dropout1d, drop_channels<1>)
WHERRY_DEFINE_DROPOUT(dropout2d, drop_channels<2>)
WHERRY_DEFINE_DROPOUT(dropout3d, drop_channels<3>)
WHERRY_DEFINE_DROPOUT(alpha_dropout, saturate<false>)
WHERRY_DEFINE_DROPOUT(feature_alpha_dropout, saturate<true>)
#undef WHERRY_DEFINE_DROPOUT

}  // namespace wherry
