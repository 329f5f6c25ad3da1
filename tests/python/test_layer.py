"""What `nn.Layer` does for any subclass. Its agreement with PyTorch is in the parity suite."""

import abc
import copy
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest

import wherry
from wherry import nn


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.token = nn.Embedding(5, 4)
        self.blocks = nn.ModuleList([nn.Sequential(nn.Linear(4, 4), nn.Dropout())])
        self.head = nn.Linear(4, 5, bias=False)
        self.head.weight = self.token.weight
        self.gain = nn.Parameter(wherry.ones(1))
        self.register_buffer("steps", wherry.tensor(0))
        self.cache = nn.Buffer(wherry.zeros(2), persistent=False)
        self.plain = wherry.ones(1)

    def forward(self, tokens):
        return self.gain * self.head(self.blocks[0](self.token(tokens)))


TOKENS = wherry.tensor([1, 2])


def values_of(layer):
    return {key: value.tolist() for key, value in layer.state_dict().items()}


def test_a_tied_parameter_is_listed_once_and_saved_twice():
    model = Model()
    inner = ["token.weight", "blocks.0.0.weight", "blocks.0.0.bias"]
    assert [*dict(model.named_parameters())] == ["gain", *inner]
    assert [*model.state_dict()] == ["gain", "steps", *inner, "head.weight"]
    assert [*dict(model.named_buffers())] == ["steps", "cache"]
    assert model.state_dict()["gain"].data_ptr() == model.gain.data_ptr()
    assert not model.state_dict()["gain"].requires_grad
    assert model.state_dict(keep_vars=True)["gain"] is model.gain


def test_members_can_be_replaced_emptied_and_deleted():
    model = Model()
    model.token = nn.Identity()
    model.head.bias = nn.Parameter(wherry.zeros(5))
    model.gain = None
    model.steps = model.steps + 1
    model.plain = nn.Parameter(wherry.ones(2))
    del model.blocks
    assert [*model.state_dict()] == ["plain", "steps", "head.weight", "head.bias"]
    assert [*dict(model.named_children())] == ["token", "head"]
    assert not hasattr(model, "blocks")


def test_the_private_tables_are_live():
    layer = nn.Linear(1, 1)
    layer._parameters["weight"] = wherry.full((1, 1), 3.0)
    del layer._parameters["bias"]
    layer.bias = wherry.ones(1)
    assert layer(wherry.ones(1)).item() == 4
    assert [*layer.state_dict()] == ["weight"]


@pytest.mark.parametrize(
    ("error", "message", "mistake"),
    [
        (TypeError, "Wrap it in nn.Parameter", lambda m: setattr(m, "gain", wherry.ones(1))),
        (TypeError, "'head' must be a Layer", lambda m: setattr(m, "head", wherry.relu)),
        (TypeError, "'steps' must be a Tensor", lambda m: setattr(m, "steps", 3)),
        (KeyError, "hold a dot", lambda m: m.add_module("a.b", nn.ReLU())),
        (KeyError, "already has", lambda m: m.register_buffer("train", None)),
        (TypeError, "must be a str", lambda m: m.register_parameter(0, None)),
        (TypeError, "must be a Layer", lambda m: m.blocks.extend([nn.Linear(1, 1), 3])),
        (TypeError, "must be a Layer", lambda m: m.blocks.insert(0, nn.ReLU)),
        (IndexError, "out of range", lambda m: m.blocks.pop(1)),
        (TypeError, "only floating", lambda m: m.to(wherry.int32)),
        (ValueError, "must be a bool", lambda m: m.train("yes")),
        (TypeError, "callable", lambda m: m.register_forward_hook(None)),
        (TypeError, "a mapping", lambda m: m.load_state_dict("model.safetensors")),
        (AttributeError, "not a layer", lambda m: m.set_submodule("gain", nn.ReLU())),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(error, message, mistake):
    model = Model()
    before = values_of(model), repr(model)
    with pytest.raises(error, match=message):
        mistake(model)
    assert (values_of(model), repr(model)) == before


def test_forgetting_to_initialise_the_base_is_named():
    class Forgetful(nn.Layer):
        def __init__(self):
            pass

    with pytest.raises(AttributeError, match=r"super\(\).__init__"):
        Forgetful().child = nn.ReLU()
    with pytest.raises(AttributeError, match=r"super\(\).__init__"):
        Forgetful()(1)


def test_a_python_type_is_a_dtype_and_leaves_integers_alone():
    layer = nn.BatchNorm1d(2).to(float)
    assert layer.weight.dtype == layer.running_mean.dtype == wherry.float64
    assert layer.num_batches_tracked.dtype == wherry.int64
    with pytest.raises(TypeError, match="only floating and complex"):
        layer.to(int)


def test_a_conversion_keeps_identities_and_gradients():
    model = Model()
    weight = model.token.weight
    model(TOKENS).sum().backward()
    grad = weight.grad.tolist()
    assert model.double() is model
    assert model.head.weight is weight
    assert weight.dtype == weight.grad.dtype == model.cache.dtype == wherry.float64
    assert (weight.grad.tolist(), model.steps.dtype) == (grad, wherry.int64)
    model.to(wherry.ones(1).half())(TOKENS).sum().backward()
    assert weight.grad.dtype == wherry.float16


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_ties_and_shares_nothing(duplicate):
    model = Model().eval()
    model.gain.requires_grad = False
    other = duplicate(model)
    assert other.head.weight is other.token.weight
    assert isinstance(other.gain, nn.Parameter) and not other.gain.requires_grad
    assert values_of(other) == values_of(model)
    assert wherry.equal(other(TOKENS), model(TOKENS))
    nn.init.zeros_(other.gain)
    assert model.gain.item() == 1


def test_a_shallow_copy_registers_members_apart():
    model = Model()
    copy.copy(model).extra = nn.Linear(1, 1)
    assert "extra.weight" not in model.state_dict()


def test_a_layer_is_freed_without_the_collector():
    gc.disable()
    try:
        model = Model()
        model.register_forward_hook(lambda *_: None)
        model(TOKENS).sum().backward()
        watchers = weakref.ref(model), weakref.ref(model.gain)
        del model
        assert [watcher() for watcher in watchers] == [None, None]
    finally:
        gc.enable()


def with_hook(model):
    model.head.register_load_state_dict_post_hook(lambda *_: None)
    return model


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("prepare", [lambda model: model, with_hook])
def test_a_refused_load_lists_every_cause_and_changes_nothing(prepare, assign):
    model = prepare(Model())
    before, weight = values_of(model), model.token.weight
    state = {**Model().state_dict(), "head.weight": wherry.zeros(2), "steps": 3, "head.x": TOKENS}
    del state["gain"]
    with pytest.raises(RuntimeError) as caught:
        model.load_state_dict(state, assign=assign)
    assert str(caught.value).split("\n  ")[1:] == [
        'Missing key(s) in state_dict: "gain"',
        'Unexpected key(s) in state_dict: "head.x"',
        "steps must be a tensor, not int",
        "size mismatch for head.weight: the state dict has [2] but the layer has [5, 4]",
    ]
    assert values_of(model) == before
    assert model.token.weight is weight


def test_a_load_copies_unless_it_assigns():
    layer, state = nn.Linear(2, 2), nn.Linear(2, 2).double().state_dict()
    weight = layer.weight
    assert repr(layer.load_state_dict(state)) == "<All keys matched successfully>"
    assert layer.weight is weight and wherry.equal(weight, state["weight"].float())
    layer.bias.requires_grad = False
    layer.load_state_dict(state, assign=True)
    assert layer.weight.data_ptr() == state["weight"].data_ptr()
    assert [p.requires_grad for p in layer.parameters()] == [True, False]


def test_a_read_only_parameter_refuses_a_load_before_any_write():
    layer, frozen = nn.Linear(1, 1), np.ones(1, "float32")
    frozen.flags.writeable = False
    layer.bias = nn.Parameter(wherry.from_numpy(frozen))
    before = values_of(layer)
    with pytest.raises(RuntimeError, match="bias is read-only"):
        layer.load_state_dict(nn.Linear(1, 1).state_dict())
    assert values_of(layer) == before


def test_an_error_says_which_layer_raised_it():
    model = Model()
    model.blocks[0][0] = nn.Linear(3, 4)
    with pytest.raises(RuntimeError) as caught:
        model(TOKENS)
    assert str(caught.value) == (
        "linear: the input has 4 features (shape [2, 4]) but the weight expects 3 (shape [4, 3])\n"
        "  in blocks.0.0 (Linear)"
    )
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_an_error_that_holds_data_keeps_it_and_gains_a_note():
    class Lookup(nn.Layer):
        def forward(self, key):
            return {}[key]

    with pytest.raises(KeyError) as caught:
        nn.Sequential(nn.Sequential(nn.Identity(), Lookup()))("key")
    assert (caught.value.args, caught.value.__notes__) == (("key",), ["  in 0.1 (Lookup)"])


def test_an_unregistered_layer_gets_a_line_of_its_own():
    class Passing(nn.Layer):
        def forward(self, x):
            return nn.Softmax(3)(x)

    with pytest.raises(IndexError, match=r"\n  in Softmax\n  in 0 \(Passing\)$"):
        nn.Sequential(Passing())(wherry.ones(2))


def test_a_call_reaches_whatever_forward_is_now():
    class Scaled(abc.ABC, nn.Linear):
        def forward(self, x, *, factor=1):
            return super().forward(x) * factor

    layer, x = Scaled(2, 2), wherry.ones(2)
    assert wherry.equal(layer(x=x, factor=2), 2 * layer(x))
    assert [*inspect.signature(layer).parameters] == ["x", "factor"]
    assert [*inspect.signature(Scaled).parameters][:2] == ["in_features", "out_features"]
    layer.forward = lambda *args: args
    assert (layer(1), layer((1, 2)), layer()) == ((1,), ((1, 2),), ())
    with pytest.raises(NotImplementedError, match="ModuleList defines no forward"):
        nn.ModuleList()(x)


def test_a_layer_that_calls_itself_for_ever_raises():
    layer = nn.Layer()
    layer.forward = layer
    with pytest.raises(RecursionError):
        layer(1)


def test_a_wrapper_can_forward_missing_attributes():
    class Wrapper(nn.Layer):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(self.inner, name)

    wrapper = Wrapper(nn.Linear(2, 3))
    assert (wrapper.out_features, [*wrapper.state_dict()]) == (3, ["inner.weight", "inner.bias"])


def test_the_older_backward_hook_lets_in_place_ops_follow():
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.ReLU(inplace=True))
    nn.utils.vector_to_parameters(wherry.tensor([1.0, 0.0, 0.0, -1.0]), model.parameters())
    seen = []
    model[0].register_backward_hook(lambda _, grad_in, grad_out: seen.append(grad_out[0].tolist()))
    model[1].register_backward_hook(lambda _, grad_in, grad_out: (grad_in[0] * 3,))
    model(wherry.ones(2)).sum().backward()
    assert seen == [[3, 0]]
    grads = [parameter.grad for parameter in model.parameters()]
    assert nn.utils.parameters_to_vector(grads).tolist() == [3, 3, 0, 0]
    assert nn.utils.get_total_norm(grads, norm_type=1).item() == 6
