// The Python signatures of the ops behind `nn.functional`.
#include "bindings/module.h"
#include "bindings/op_function.h"

namespace wherry::bindings {

// clang-format off
void bind_nn_ops(PyObject* module) {
  bind_ops(module, {
      {kBoth, "softmax(input, dim, dtype=None)", "`exp(input)` over its sum along a dimension."},
      {kBoth, "log_softmax(input, dim, dtype=None)", "The logarithm of `softmax`, accurate even where that underflows."},
      {kFunction, "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)", "Gives the last dimensions mean 0 and variance 1, then scales and shifts them."},
      {kPrivate, "normalize(input, p=2.0, dim=1, eps=1e-12)"},
      {kPrivate, "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, *, scale=None, enable_gqa=False)", "`softmax(query @ key.mT * scale) @ value`, in memory linear in the lengths."},
      {kPrivate, "cross_entropy(input, target, weight=None, ignore_index=-100, reduction='mean', label_smoothing=0.0)"},
      {kPrivate, "nll_loss(input, target, weight=None, ignore_index=-100, reduction='mean')"},
      {kPrivate, "mse_loss(input, target, reduction='mean', weight=None)"},
      {kPrivate, "relu6(input)"},
      {kFunction, "selu(input)", "`elu` with the slopes that keep a mean of 0 and a variance of 1."},
      {kPrivate, "mish(input)"},
      {kPrivate, "hardsigmoid(input)"},
      {kPrivate, "hardswish(input)"},
      {kPrivate, "logsigmoid(input)", "`log(sigmoid(input))`, accurate even where the sigmoid underflows."},
      {kPrivate, "glu(input, dim=-1)", "The first half along a dimension, times the sigmoid of the second."},
  });
}
// clang-format on

}  // namespace wherry::bindings
