"""FLOPs against PyTorch's FlopCounterMode, and schedules and hooks against its own."""

import itertools

import pytest
import torch
import torchvision
from torch.utils import flop_counter

import wherry
from wherry.utils.flop_counter import FlopCounterMode

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COUNTERS = {torch: flop_counter.FlopCounterMode, wherry: FlopCounterMode}


def flops(library, make, *shapes):
    """Those of the forward pass, and those of the backward pass."""
    function = make(library, library.nn)
    inputs = [library.randn(shape, requires_grad=True) for shape in shapes]
    with COUNTERS[library](display=False) as forward:
        result = function(*inputs)
    with COUNTERS[library](display=False) as backward:
        (result[0] if isinstance(result, tuple) else result).sum().backward()
    return forward.get_total_flops(), backward.get_total_flops()


CASES = {
    "linear": (lambda w, nn: nn.Linear(5, 7), (2, 3, 5)),
    "matmul": (lambda w, nn: w.matmul, (4, 2, 3, 5), (2, 5, 7)),
    "addmm": (lambda w, nn: w.addmm, (7,), (3, 5), (5, 7)),
    "baddbmm": (lambda w, nn: w.baddbmm, (2, 3, 7), (2, 3, 5), (2, 5, 7)),
    "einsum": (lambda w, nn: lambda *xs: w.einsum("bij,bkj->bik", *xs), (2, 3, 5), (2, 7, 5)),
    "conv1d": (lambda w, nn: nn.Conv1d(3, 5, 3, stride=2, dilation=2), (2, 3, 17)),
    "conv2d": (lambda w, nn: nn.Conv2d(16, 32, 3, padding=1), (2, 16, 12, 12)),
    "pointwise": (lambda w, nn: nn.Conv2d(3, 5, 1), (2, 3, 4, 6)),
    "unbatched": (lambda w, nn: nn.Conv2d(3, 5, (2, 3)), (3, 4, 6)),
    "conv3d": (lambda w, nn: nn.Conv3d(2, 3, 2, stride=(1, 2, 1)), (2, 2, 4, 5, 6)),
    "transposed": (lambda w, nn: nn.ConvTranspose2d(3, 5, 3, stride=2), (2, 3, 4, 6)),
    "elementwise": (lambda w, nn: nn.Sequential(nn.LayerNorm(5), nn.GELU()), (3, 5)),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_flops_of_ops(case):
    assert flops(wherry, *case) == flops(torch, *case)


def test_a_grouped_convolution():
    """PyTorch counts the weight's gradient as if there were no groups."""
    case = (lambda w, nn: nn.Conv2d(4, 6, 3, groups=2), (2, 4, 7, 7))
    forward, _ = flops(torch, *case)
    assert flops(wherry, *case) == (forward, 2 * forward)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers(kind, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # Its kernel is not counted.

    def make(w, nn):
        layer = getattr(nn, kind)(5, 7, 2, **({"proj_size": 4} if kind == "LSTM" else {}))
        return lambda x, *state: layer(x, state if kind == "LSTM" else state[0])

    state = [(2, 3, 4), (2, 3, 7)] if kind == "LSTM" else [(2, 3, 7)]
    assert flops(wherry, make, (6, 3, 5), *state) == flops(torch, make, (6, 3, 5), *state)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention(is_causal):
    """By the formulas for PyTorch's fused kernels on a GPU, since that of the CPU has none."""
    q, k, v = (2, 3, 5, 8), (2, 3, 7, 8), (2, 3, 7, 4)

    def make(w, nn):
        return lambda *qkv: nn.functional.scaled_dot_product_attention(*qkv, is_causal=is_causal)

    assert flops(wherry, make, q, k, v) == (
        flop_counter.sdpa_flop_count(q, k, v),
        flop_counter.sdpa_backward_flop_count((2, 3, 5, 4), q, k, v),
    )


def test_each_layer_of_a_resnet():
    def by_layer(library, models):
        model = models.resnet18()
        with COUNTERS[library](display=False) as counter:
            model(library.randn(2, 3, 32, 32, requires_grad=True)).sum().backward()
        return {path: sum(ops.values()) for path, ops in counter.get_flop_counts().items()}

    ours, theirs = by_layer(wherry, wherry.vision.models), by_layer(torch, torchvision.models)
    leaves = [path for path in ours if "conv" in path or path.endswith(("fc", "downsample.0"))]
    assert len(leaves) == 21 and ours["Global"] == theirs["Global"] == ours["ResNet"]

    model = torchvision.models.resnet18()
    with flop_counter.FlopCounterMode(display=False) as counter:
        model(torch.randn(2, 3, 32, 32))
    forward = {path: sum(ops.values()) for path, ops in counter.get_flop_counts().items()}
    layers = wherry.summary(wherry.vision.models.resnet18(), wherry.randn(2, 3, 32, 32)).layers
    counted = {f"ResNet.{x.name}".rstrip("."): x.flops for x in layers if x.flops}
    assert counted | {"Global": counted["ResNet"]} == forward
    assert {path: ours[path] for path in leaves} == {path: 3 * forward[path] for path in leaves}


def test_schedules():
    names = "wait", "warmup", "repeat", "skip_first", "skip_first_wait"
    for active, *counts in itertools.product((1, 3), *[(0, 2)] * len(names)):
        options = dict(zip(names, counts, strict=True), active=active)
        ours, theirs = wherry.profiler.schedule(**options), torch.profiler.schedule(**options)
        assert [ours(at).name for at in range(20)] == [theirs(at).name for at in range(20)]


def test_when_traces_are_ready():
    def cycles(library, steps):
        ready = []
        with library.profiler.profile(
            schedule=library.profiler.schedule(wait=1, warmup=1, active=2, repeat=2),
            on_trace_ready=lambda p: ready.append((p.step_num, marks(p))),
        ) as profiler:
            for _ in range(steps):
                profiler.step()
        return ready

    def marks(profiler):
        return {row.key: row.count for row in profiler.key_averages()}

    for steps in 1, 3, 4, 6, 12:
        assert cycles(wherry, steps) == cycles(torch, steps)


def test_the_order_of_global_hooks():
    def calls(library):
        log, nn = [], library.nn
        model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())

        def hook(name):
            return lambda layer, *_: log.append((name, type(layer).__name__))

        stages = "forward_pre", "forward", "full_backward_pre", "full_backward"
        for stage in stages:
            getattr(model[0], f"register_{stage}_hook")(hook(f"own {stage}"))
        module = nn.modules.module
        handles = [getattr(module, f"register_module_{x}_hook")(hook(x)) for x in stages]
        try:
            model(library.ones(2, requires_grad=True)).sum().backward()
        finally:
            for handle in handles:
                handle.remove()
        return log

    assert calls(wherry) == calls(torch)
