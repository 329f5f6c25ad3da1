"""`wherry.summary`. The counts are worked out by hand."""

import copy
import random
import threading

import numpy as np
import pytest

import wherry
from odd_names import ODD_NAMES
from wherry import nn, static, summary


def by_name(result):
    return {layer.name: layer for layer in result.layers}


def convolutional():
    features = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
    return nn.Sequential(features, nn.Flatten(), nn.Dropout(), nn.Linear(144, 10))


def test_the_table():
    model = convolutional()
    model[3].bias.requires_grad_(False)
    assert repr(summary(model, wherry.ones(2, 3, 8, 8))).splitlines() == [
        "-------------------  -------------  ----------  -------  -----",
        "Layer                Output shapes  Parameters    FLOPs  Calls",
        "-------------------  -------------  ----------  -------  -----",
        "Sequential           [2, 10]             1,570  21.31 K      1",
        "  0 (Sequential)     [2, 4, 6, 6]          120  15.55 K      1",
        "    0 (Conv2d)       [2, 4, 6, 6]          112  15.55 K      1",
        "    1 (BatchNorm2d)  [2, 4, 6, 6]            8               1",
        "    2 (ReLU)         [2, 4, 6, 6]                            1",
        "  1 (Flatten)        [2, 144]                                1",
        "  2 (Dropout)        [2, 144]                                1",
        "  3 (Linear)         [2, 10]             1,450   5.76 K      1",
        "-------------------  -------------  ----------  -------  -----",
        "Parameters: 1,570 (6.13 KB), of which 1,560 are trainable",
        "Buffers: 40 B",
        "FLOPs of the forward pass: 21.31 K",
    ]
    shallow = summary(model, wherry.ones(2, 3, 8, 8), depth=1)
    assert list(by_name(shallow)) == ["", "0", "1", "2", "3"]
    assert shallow.flops == 2 * (2 * 4 * 6 * 6 * 27 + 2 * 144 * 10)


class Reusing(nn.Module):
    def __init__(self):
        super().__init__()
        shared = nn.Linear(4, 4)
        self.embed = nn.Embedding(10, 4)
        self.blocks = nn.ModuleList([nn.Sequential(shared), nn.Sequential(shared, nn.Linear(4, 4))])
        self.unused = nn.Linear(1, 1)
        self.head = nn.Linear(4, 10, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens, *, repeats=1):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return {"logits": [self.head(x[: 3 - at]) for at in range(repeats)], "gram": x @ x.T}


def test_shared_parameters_count_once_and_each_call_counts():
    result = summary(Reusing(), wherry.arange(3), kwargs={"repeats": 2})
    layers, square = by_name(result), 2 * 3 * 4 * 4
    assert result.parameters == layers[""].parameters == 40 + 20 + 20 + 2
    assert {name: layer.flops for name, layer in layers.items() if layer.flops} == {
        "": result.flops,
        "blocks": 3 * square,
        "blocks.0": square,
        "blocks.0.0": 2 * square,
        "blocks.1": 2 * square,
        "blocks.1.1": square,
        "head": 2 * (3 + 2) * 4 * 10,
    }
    assert result.flops == 3 * square + 2 * (3 + 2) * 4 * 10 + 2 * 3 * 3 * 4
    assert (layers["blocks"].parameters, layers["blocks.1"].parameters) == (40, 40)
    assert layers["blocks.1.0"].same_as == "blocks.0.0" and layers["head"].tied_to == "embed.weight"
    assert layers["head"].calls == ((((3, 4),), ((3, 10),)), (((2, 4),), ((2, 10),)))
    assert layers[""].calls[0].outputs == ((3, 10), (2, 10), (3, 3))
    assert layers["unused"].calls == ()
    assert "same as blocks.0.0" in repr(result) and "tied to embed.weight" in repr(result)


class Restless(nn.Module):
    """Changes all that it can reach."""

    def __init__(self, generator):
        super().__init__()
        self.layers = convolutional()
        self.embed = nn.Embedding(3, 4, max_norm=0.1)
        self.scale = nn.Parameter(wherry.ones(1))
        self.register_buffer("total", wherry.zeros(()))
        self.calls, self.cache, self.plain = 0, {"seen": []}, wherry.zeros(4)
        self.draw = lambda: wherry.rand(1, generator=generator)

    def forward(self, x, fails):
        self.calls += 1
        self.cache["seen"].append(x.relu_())
        self.plain[1:] += self.draw() + wherry.rand(1) + random.random() + np.random.rand()
        self.total = self.total + 1
        self.scale.data.mul_(2)
        self.scale.data = wherry.zeros(5)
        self.register_buffer("later", self.embed(wherry.arange(3)))
        y = self.layers(x)
        assert not fails, "on purpose"
        return y


@pytest.mark.parametrize("train", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_nothing_is_left_changed(train, fails):
    generator = wherry.Generator()
    model, x = Restless(generator), wherry.randn(2, 3, 8, 8)
    model.layers[2].eval()

    def state():
        tensors = model.state_dict(keep_vars=True) | {"plain": model.plain, "input": x}
        return (
            {name: (id(each), each.data_ptr(), each.tolist()) for name, each in tensors.items()},
            [(layer.training, list(vars(layer))) for layer in model.modules()],
            copy.deepcopy((model.calls, model.cache)),
            [each.tolist() for each in (wherry.get_rng_state(), generator.get_state())],
            (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
            (wherry.is_grad_enabled(), wherry._core.is_profiling()),
        )

    before = state()
    if fails:
        with pytest.raises(AssertionError, match="on purpose"):
            summary(model, (x, fails), train=train)
    else:
        assert by_name(summary(model, (x, fails), train=train))["layers"].calls
    assert state() == before


def test_a_model_that_differentiates_itself_leaves_no_gradient():
    class Forces(nn.Linear):
        @wherry.enable_grad()
        def forward(self, positions):
            super().forward(positions.requires_grad_()).sum().backward()
            self.bias.requires_grad_(False)
            return -positions.grad

    model, x = Forces(2, 1), wherry.ones(3, 2)
    model.bias.grad = earlier = wherry.tensor([7.0])
    assert summary(model, x).layers[0].calls[0].outputs == ((3, 2),)
    assert (x.requires_grad, x.grad, model.weight.grad) == (False, None, None)
    assert model.bias.requires_grad and model.bias.grad is earlier and earlier.tolist() == [7]


def test_the_mode_is_chosen():
    model = nn.BatchNorm1d(3)
    assert summary(model, wherry.ones(1, 3)).parameters == 6
    with pytest.raises(ValueError, match="more than one value"):
        summary(model.eval(), wherry.ones(1, 3), train=True)


def test_a_pending_backward_pass_is_unharmed():
    model, x = convolutional(), wherry.randn(2, 3, 8, 8)
    loss = model(x).sum()
    expected = wherry.autograd.grad(loss, list(model.parameters()), retain_graph=True)
    summary(model, x, train=True)
    wherry.testing.assert_close(wherry.autograd.grad(loss, list(model.parameters())), expected)


def test_lazy_layers_are_measured_and_stay_lazy():
    model = nn.Sequential(nn.LazyLinear(5), nn.LazyBatchNorm1d())
    assert summary(model, wherry.ones(2, 3)).parameters == 20 + 10
    assert type(model[0]) is nn.LazyLinear and model[1].has_uninitialized_params()
    assert model(wherry.ones(2, 7)).shape == (2, 5) and model[0].weight.shape == (5, 7)


def test_other_threads_are_not_counted():
    class Waiting(nn.Linear):
        def forward(self, x):
            (thread := threading.Thread(target=nn.Linear(3, 50), args=[x])).start()
            thread.join()
            return super().forward(x)

    assert summary(Waiting(3, 2), wherry.ones(3)).flops == 2 * 3 * 2


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items(), ids=ascii)
def test_names_stay_text(name, shown):
    layer = nn.ReLU()
    layer._get_name = lambda: name
    model = nn.ModuleDict({name: layer, "again": layer})
    model.forward = layer
    lines = repr(summary(model, wherry.ones(1))).split("\n")
    assert len(lines) == 11 and "".join(lines).isprintable()
    assert lines[4].startswith(f"  {shown} ({shown}) ") and lines[5].endswith(f"same as {shown}")


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="must be a layer, not function"):
        summary(lambda x: x, wherry.ones(1))
    with pytest.raises(TypeError, match=r"Give a tensor, as wherry.zeros\(1, 3\)"):
        summary(nn.ReLU(), (1, 3))
    with pytest.raises(TypeError, match=r"Give a tensor, as wherry.zeros\(784,\)"):
        summary(nn.ReLU(), (784,))
    assert summary(nn.Identity(), 784).layers[0].calls
    with pytest.raises(ValueError, match="depth must not be negative"):
        summary(nn.ReLU(), wherry.ones(1), depth=-1)
    with pytest.raises(RuntimeError, match="summary runs the model"):
        static.capture(lambda x: summary(nn.ReLU(), x), [static.InputSpec([1])])
