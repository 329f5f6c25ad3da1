"""The functions behind the layers, for use with no layer."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

from wherry import _core
from wherry._core import (
    Tensor,
    elu_,
    gelu,
    glu,
    hardtanh_,
    layer_norm,
    leaky_relu_,
    linear,
    logsigmoid,
    one_hot,
    relu_,
    scaled_dot_product_attention,
    sigmoid,
    softplus,
    tanh,
)

__all__ = [
    "cross_entropy",
    "dropout",
    "elu",
    "elu_",
    "embedding",
    "gelu",
    "glu",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "layer_norm",
    "leaky_relu",
    "leaky_relu_",
    "linear",
    "log_softmax",
    "logsigmoid",
    "mish",
    "mse_loss",
    "nll_loss",
    "normalize",
    "one_hot",
    "relu",
    "relu6",
    "relu_",
    "scaled_dot_product_attention",
    "selu",
    "selu_",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "tanh",
]
__dir__ = __all__.copy


def _composite(op: Callable[[Tensor], Tensor], input: Tensor, inplace: bool) -> Tensor:
    """Apply an op that has no in-place form. Its derivative reads the values that it was given."""
    if not inplace:
        return op(input)
    return input.copy_(op(input.clone() if input.requires_grad else input))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return relu_(input) if inplace else _core.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The input where it is positive, else `negative_slope` times it."""
    return (leaky_relu_ if inplace else _core.leaky_relu)(input, negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input where it is positive, else `alpha * (exp(input) - 1)`."""
    return (elu_ if inplace else _core.elu)(input, alpha)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _core.silu_(input) if inplace else _core.silu(input)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """The input, held between the bounds."""
    return (hardtanh_ if inplace else _core.hardtanh)(input, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """The input, held between 0 and 6."""
    return _composite(_core.relu6, input, inplace)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu` with the slopes that keep a mean of 0 and a variance of 1 from layer to layer."""
    return _composite(_core.selu, input, inplace)


def selu_(input: Tensor) -> Tensor:
    """The in-place form of `selu`."""
    return selu(input, inplace=True)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _composite(_core.mish, input, inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu6(input + 3) / 6`."""
    return _composite(_core.hardsigmoid, input, inplace)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _composite(_core.hardswish, input, inplace)


def _softmax_dim(input: Tensor, dim: int | None, stacklevel: int) -> int:
    if dim is not None:
        return dim
    dim = 0 if input.ndim in (0, 1, 3) else 1
    warnings.warn(f"no dim was given for a softmax, so it is {dim}", stacklevel=stacklevel)
    return dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _core.dtype | None = None
) -> Tensor:
    """`exp(input)` over its sum along a dimension."""
    return _core.softmax(input, _softmax_dim(input, dim, _stacklevel), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _core.dtype | None = None
) -> Tensor:
    """The logarithm of `softmax`, accurate even where that underflows."""
    return _core.log_softmax(input, _softmax_dim(input, dim, _stacklevel), dtype)


def normalize(
    input: Tensor,
    p: float = 2.0,
    dim: int | Sequence[int] = 1,
    eps: float = 1e-12,
    out: Tensor | None = None,
) -> Tensor:
    """The input over its p-norm along `dim`, or over `eps` where that is larger."""
    if out is None:
        return _core.normalize(input, p, dim, eps)
    if out.shape != input.shape:
        raise RuntimeError(f"normalize: out has shape {list(out.shape)}, not {list(input.shape)}")
    return out.copy_(_core.normalize(input, p, dim, eps))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each element with probability `p` and divide the others by `1 - p`."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout: p must be between 0 and 1, not {p}")
    return (_core.dropout_ if inplace else _core.dropout)(input, p, training)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each index. With `max_norm`, longer rows are shortened in place."""
    if sparse:
        raise NotImplementedError("embedding: Wherry has no sparse gradients. Use sparse=False.")
    return _core.embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)


def _reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction, unless one of the two older arguments overrules it."""
    if size_average is None and reduce is None:
        return reduction
    reduction = "mean" if size_average is None or size_average else "sum"
    reduction = reduction if reduce is None or reduce else "none"
    warnings.warn(f"size_average and reduce are outdated. Use {reduction=}.", stacklevel=3)
    return reduction


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax`. A target in the input's own shape holds probabilities."""
    reduction = _reduction(size_average, reduce, reduction)
    return _core.cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each target, for an input [classes] or [batch, classes, ...]."""
    reduction = _reduction(size_average, reduce, reduction)
    return _core.nll_loss(input, target, weight, ignore_index, reduction)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared differences. With a `weight` for each, a mean is divided by the weights' sum."""
    loss = _core.mse_loss(input, target, _reduction(size_average, reduce, reduction), weight)
    if input.shape != target.shape:
        warnings.warn(
            f"mse_loss: the input has shape {list(input.shape)} and the target "
            f"{list(target.shape)}, so they are broadcast, which is seldom what is meant",
            stacklevel=2,
        )
    return loss
