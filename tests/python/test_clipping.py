"""Gradient clipping, against NumPy."""

import math

import numpy as np
import pytest

import wherry
from wherry.nn.utils import clip_grad_norm_, clip_grad_value_


def with_grad(grad):
    param = wherry.zeros_like(grad).requires_grad_()
    param.grad = grad
    return param


@pytest.fixture
def params():
    """Their gradients are contiguous, transposed, with gaps, empty and without dimensions."""
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape) for shape in [(70_001,), (3, 4), (9,), (0,), ()]]
    arrays[1:3] = arrays[1].T, arrays[2][::2]
    return [with_grad(wherry.from_numpy(array)) for array in arrays]


def joined(params):
    return np.concatenate([param.grad.numpy().ravel() for param in params])


@pytest.mark.parametrize("norm_type", [2, 1, 3.5, "inf"])
@pytest.mark.parametrize("max_norm", [0.5, 1e9, math.inf])
def test_the_joint_norm_is_limited(params, norm_type, max_norm):
    before = joined(params)
    norm = np.linalg.norm(before, float(norm_type))
    found = clip_grad_norm_(iter([*params, wherry.zeros(1)]), max_norm, norm_type)
    assert found.shape == ()
    assert found.item() == pytest.approx(norm, rel=1e-12)
    np.testing.assert_allclose(joined(params), before * min(1, max_norm / (norm + 1e-6)), 1e-12)


def test_the_values_are_limited(params):
    params[0].grad[:2] = wherry.tensor([math.nan, -math.inf])
    expected = joined(params).clip(-0.5, 0.5)
    clip_grad_value_(params, 0.5)
    np.testing.assert_array_equal(joined(params), expected)


def test_half_gradients_do_not_overflow_on_the_way():
    param = with_grad(wherry.tensor([3000, 4000], dtype=wherry.float16))
    norm = clip_grad_norm_(param, 5)
    assert (norm.item(), norm.dtype, param.grad.tolist()) == (5000, wherry.float16, [3, 4])


def test_no_gradients_have_norm_zero():
    assert clip_grad_norm_([wherry.zeros(1)], 1).item() == 0


def test_a_norm_that_is_not_finite_spreads_or_is_refused():
    param = with_grad(wherry.tensor([math.nan, 4]))
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(param, 1, error_if_nonfinite=True)
    assert param.grad[1].item() == 4
    clip_grad_norm_(param, 1)
    assert param.grad.isnan().all()


@pytest.mark.parametrize("clip", [clip_grad_norm_, clip_grad_value_])
def test_a_refusal_changes_nothing(clip):
    good = with_grad(wherry.tensor([5.0]))
    with pytest.raises(ValueError, match="at least 0"):
        clip(good, -1)
    with pytest.raises(RuntimeError, match="share memory"):
        clip([good, with_grad(wherry.ones(1).expand(2))], 1)
    assert good.grad.item() == 5
