"""Autocast's scope, its cache, and its dealings with autograd."""

import threading

import pytest

import wherry
from wherry import amp, bfloat16, float16, float32, nn


def product_dtype():
    return (wherry.ones(2, 2) @ wherry.ones(2, 2)).dtype


def test_scopes_nest_and_are_restored_after_an_error():
    with pytest.raises(KeyError), wherry.autocast("cpu"):
        assert product_dtype() == wherry.get_autocast_dtype("cpu") == bfloat16
        with wherry.autocast("cpu", float16):
            assert product_dtype() == float16
            with wherry.autocast("cpu", enabled=False):
                assert product_dtype() == float32
                assert not wherry.is_autocast_enabled("cpu")
        assert product_dtype() == bfloat16
        raise KeyError
    assert product_dtype() == float32


def test_it_holds_for_one_thread_and_one_device():
    seen = []
    with wherry.autocast("cpu"):
        thread = threading.Thread(target=lambda: seen.append(product_dtype()))
        thread.start()
        thread.join()
    with wherry.autocast("cuda"):
        assert wherry.is_autocast_enabled()
        seen.append(product_dtype())
    assert seen == [float32, float32]


def test_it_decorates_a_function():
    assert wherry.autocast("cpu")(product_dtype)() == bfloat16


def test_float64_and_integers_are_left_alone():
    with wherry.autocast("cpu"):
        for dtype in wherry.float64, wherry.int32:
            assert (wherry.ones(2, 2, dtype=dtype) @ wherry.ones(2, 2, dtype=dtype)).dtype == dtype


def test_what_pytorch_widens_on_the_cpu_alone_is_widened():
    with wherry.autocast("cpu"):
        pairs = wherry.ones(2, 2) @ wherry.ones(2, 2)
        assert wherry.view_as_complex(pairs).tolist() == [2 + 2j] * 2
        assert wherry.polar(pairs, pairs).dtype == wherry.complex64
        assert wherry.nn.functional.lp_pool3d(pairs.view(1, 1, 2, 2), 2, 1).dtype == float32


def test_float32_means_off_and_other_dtypes_are_refused():
    with wherry.autocast("cpu", float32):
        assert product_dtype() == float32
    with pytest.raises(ValueError, match="float16 or bfloat16, not int8"):
        wherry.autocast("cpu", wherry.int8)
    with pytest.raises(RuntimeError, match="'tpu' is not a device"):
        wherry.autocast("tpu")


def test_a_weight_is_converted_once_and_never_stale():
    weight, x = wherry.ones(1, 1, requires_grad=True), wherry.ones(1, 1)
    with wherry.autocast("cpu"):
        with wherry.no_grad():
            x @ weight
        first, second = x @ weight, x @ weight
        assert first.grad_fn.next_functions[1][0] == second.grad_fn.next_functions[1][0]
        (first + second).backward()
        assert (weight.grad.item(), weight.grad.dtype) == (2, float32)
        with wherry.no_grad():
            weight += 2
        assert (x @ weight).item() == 3
        weight.data = wherry.full((1, 1), 5.0)
        assert (x @ weight).item() == 5


def test_backward_uses_the_dtypes_of_forward():
    x = wherry.full((1, 1), 1 + 2**-12, requires_grad=True)
    loss = x @ x
    with wherry.autocast("cpu"):
        loss.backward()
    assert x.grad.item() == 2 + 2**-11


@pytest.mark.parametrize(("cast_inputs", "expected"), [(None, bfloat16), (float32, float32)])
def test_a_custom_backward_has_the_autocast_of_its_forward(cast_inputs, expected):
    seen = []

    class Double(wherry.autograd.Function):
        @staticmethod
        @amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            seen.extend([x.dtype, product_dtype()])
            return 2 * x

        @staticmethod
        @amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append(product_dtype())
            return 2 * grad

    layer = nn.Linear(1, 1)
    with wherry.autocast("cpu"):
        loss = Double.apply(layer(wherry.ones(1)))
    loss.backward()
    assert seen == [expected] * 3
    assert layer.bias.grad.item() == 2


@pytest.mark.parametrize(
    "options",
    [{}, {"reduction": "none"}, {"label_smoothing": 0.1}, {"weight": wherry.ones(7).bfloat16()}],
    ids=str,
)
@pytest.mark.parametrize("is_soft", [False, True])
def test_cross_entropy_of_half_logits_is_that_of_their_float32_copy(options, is_soft):
    logits = wherry.randn(5, 7, 3).bfloat16().requires_grad_()
    target = wherry.rand(5, 7, 3) if is_soft else wherry.randint(0, 7, (5, 3))
    with wherry.autocast("cpu"):
        loss = nn.functional.cross_entropy(logits, target, **options)
        expected = nn.functional.cross_entropy(logits.float(), target, **options)
    assert loss.dtype == float32
    assert wherry.equal(loss, expected)
    assert wherry.equal(*(wherry.autograd.grad(x.sum(), logits)[0] for x in (loss, expected)))
