"""Convolutions by cuDNN and by our own kernels, against the CPU."""

import pytest
from on_both import FLOATING, assert_agrees, assert_same, samples
from schedules import assert_same_bits_on_any_schedule, misaligned, scheduled

import emulator
import wherry
from op_table.comparison import TOLERANCES

pytestmark = pytest.mark.usefixtures("without_tf32")

# The function, the shapes of its three operands, and its settings.
CASES = {
    "1-D": ("conv1d", (3, 4, 400), (2, 2, 3), 2, {"padding": 2, "groups": 2}),
    "2-D": ("conv2d", (5, 3, 9, 8), (4, 3, 3, 2), 4, {"stride": (2, 1), "dilation": (1, 2)}),
    "depthwise": ("conv2d", (2, 5, 6, 7), (10, 1, 3, 3), 10, {"padding": 1, "groups": 5}),
    "one pixel": ("conv2d", (3, 6, 1, 1), (4, 6, 1, 1), 4, {}),
    "3-D": ("conv3d", (2, 2, 4, 5, 3), (3, 2, 2, 3, 1), 3, {"padding": (1, 0, 2), "stride": 2}),
    "transposed": ("conv_transpose2d", (2, 4, 3, 5), (4, 3, 2, 3), 6, {"stride": 3, "groups": 2}),
    "long tail": (
        "conv_transpose1d",
        (2, 2, 5),
        (2, 3, 2),
        3,
        {"output_padding": 2, "dilation": 3},
    ),
}
CUDNN = (
    "cudnnConvolutionForward",
    "cudnnConvolutionBackwardData",
    "cudnnConvolutionBackwardFilter",
)


def prepare(case, dtype=wherry.float32, is_channels_last=False):
    """A function that gives the result and its three gradients, and the function's operands."""
    name, images, weight, bias, settings = CASES[case]

    def function(*operands):
        leaves = [each.detach().requires_grad_() for each in operands]
        input = leaves[0]
        if is_channels_last:
            input = input.movedim(1, -1).contiguous().movedim(-1, 1)
        output = getattr(wherry, name)(input, *leaves[1:], **settings)
        grad = (samples(*output.shape, dtype=dtype, seed=3) / 8).to(output.device)
        return output, *wherry.autograd.grad(output, leaves, grad)

    shapes = enumerate((images, weight, (bias,)))
    return function, *(samples(*shape, dtype=dtype, seed=seed) / 2 for seed, shape in shapes)


@pytest.mark.parametrize("uses_cudnn", [True, False])
@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("case", CASES)
def test_agrees_with_the_cpu(monkeypatch, case, dtype, is_channels_last, uses_cudnn):
    monkeypatch.setattr(wherry.backends.cudnn, "enabled", uses_cudnn)
    tolerance = TOLERANCES[str(dtype).removeprefix("wherry.")]
    assert_agrees(*prepare(case, dtype, is_channels_last), tolerance=tolerance)


@pytest.mark.parametrize("case", ["1-D", "transposed"])
def test_our_kernels_give_the_same_bits_on_any_schedule(monkeypatch, case):
    monkeypatch.setattr(wherry.backends.cudnn, "enabled", False)
    assert_same_bits_on_any_schedule(*prepare(case))


def test_cudnn_takes_misaligned_views():
    function, *operands = prepare("2-D")
    moved = function(*(misaligned(each.cuda()) for each in operands))
    for actual, expected in zip(moved, function(*(each.cuda() for each in operands)), strict=True):
        assert_same(actual, expected)


def launches(case, **options):
    """How often each direction went to cuDNN, and how often to our own kernels."""
    with emulator.counting() as counts:
        assert_agrees(*prepare(case, **options), tolerance=TOLERANCES["float32"])
    own = counts.launches["gather_taps"] + counts.launches["sum_over_places"]
    return [counts.launches[name] for name in CUDNN], own


@pytest.mark.emulator
@pytest.mark.parametrize("is_channels_last", [False, True])
@pytest.mark.parametrize("case", [case for case in CASES if case != "long tail"])
def test_cudnn_does_every_direction(case, is_channels_last):
    assert launches(case, is_channels_last=is_channels_last) == ([1, 1, 1], 0)


@pytest.mark.emulator
def test_our_kernels_do_what_cudnn_declines():
    assert launches("long tail") == ([0, 0, 0], 3)
    assert launches("2-D", dtype=wherry.float64, is_channels_last=True) == ([0, 0, 0], 3)


@pytest.mark.emulator
def test_a_batch_is_split_to_keep_indices_narrow():
    with scheduled("forward", 1 << 16, 2 * 3 * 9 * 8):
        assert launches("2-D") == ([3, 3, 3], 0)


@pytest.mark.emulator
def test_float32_is_rounded_only_if_that_is_allowed(monkeypatch):
    images = wherry.full((1, 1, 2, 2), 1 + 2**-15, device="cuda")
    weight = wherry.ones(1, 1, 2, 2, device="cuda")
    assert wherry.conv2d(images, weight).item() == 4 + 2**-13
    monkeypatch.setattr(wherry.backends.cudnn, "allow_tf32", True)
    assert wherry.conv2d(images, weight).item() == 4
