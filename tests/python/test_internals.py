"""The private attributes and process-wide switches of PyTorch's that programs touch."""

import copy
from collections import OrderedDict

import numpy as np
import pytest

import wherry
from wherry import nn
from wherry.nn.utils import prune
from wherry.nn.utils.weight_norm import WeightNorm
from wherry.vision.models._utils import IntermediateLayerGetter


def test_hook_tables_are_live():
    layer, seen = nn.Identity(), []
    first = layer.register_forward_hook(lambda *_: seen.append("first"))
    layer.register_forward_hook(lambda _, args, kwargs, out: seen.append(kwargs), with_kwargs=True)
    del layer._forward_hooks[first.id]
    layer._forward_hooks = layer._forward_hooks.copy()
    layer._forward_pre_hooks["own"] = lambda *_: seen.append("own")
    layer(1)
    layer._forward_hooks = OrderedDict()
    layer._forward_pre_hooks.clear()
    layer(1)
    assert seen == ["own", {}] and not layer._forward_hooks


def test_member_tables_can_be_replaced():
    model = nn.Sequential(nn.ReLU(), nn.Tanh())
    model._modules = OrderedDict(reversed(model._modules.items()))
    assert [name for name, _ in model.named_children()] == ["1", "0"]
    model.register_buffer("mask", wherry.ones(1), persistent=False)
    model._buffers = {"mask": wherry.zeros(1)}
    assert set(model._non_persistent_buffers_set) == {"mask"} and not model.state_dict()
    model._non_persistent_buffers_set.discard("mask")
    assert model.state_dict()["mask"].item() == 0


def test_the_older_state_dict_hooks():
    layer = nn.Linear(1, 1, bias=False)
    layer._register_state_dict_hook(lambda _, state, *rest: {"w": state["weight"] + 1})
    layer._register_load_state_dict_pre_hook(lambda state, *_: state.update(weight=state.pop("w")))
    nn.init.zeros_(layer.weight)
    layer.load_state_dict(layer.state_dict())
    assert layer.weight.item() == 1


def test_a_pruned_layer_learns_only_what_is_left():
    layer = prune.custom_from_mask(nn.Linear(2, 1), "weight", wherry.tensor([[0, 1]]))
    layer(wherry.ones(2)).backward()
    assert layer.weight_orig.grad.tolist() == [[0, 1]]
    assert not prune.is_pruned(copy.deepcopy(prune.remove(layer, "weight")))


def test_a_refused_pruning_changes_nothing():
    layer = nn.Linear(2, 1)
    with pytest.raises(ValueError, match="only 2"):
        prune.l1_unstructured(layer, "weight", 3)
    assert list(layer.state_dict()) == ["weight", "bias"] and not prune.is_pruned(layer)


def test_skip_init_leaves_the_random_stream():
    before = wherry.get_rng_state()
    assert nn.utils.skip_init(nn.Linear, 2, 3).weight.shape == (3, 2)
    assert wherry.get_rng_state().equal(before)


def test_inference_mode_can_be_asked_about():
    ask = wherry.is_inference_mode_enabled

    @wherry.inference_mode()
    def steps():
        yield ask()

    with wherry.inference_mode(), wherry.no_grad():
        assert ask() and not wherry.inference_mode(False)(ask)()
    assert [(inside, ask()) for inside in steps()] == [(True, False)]


def test_autocast_can_be_switched_without_a_block():
    x = wherry.ones(1, 1)
    with wherry.autocast("cpu", enabled=False):
        wherry.set_autocast_dtype("cpu", wherry.float16)
        wherry.set_autocast_enabled("cpu", True)
        wherry.clear_autocast_cache()
        wherry.set_autocast_cache_enabled(False)
        assert (x @ x).dtype == wherry.float16 and not wherry.is_autocast_cache_enabled()
    assert not wherry.is_autocast_cpu_enabled() and wherry.is_autocast_cache_enabled()


def test_marks_for_tracers_and_profilers_change_nothing():
    with wherry.autograd.profiler.record_function("block"):
        assert wherry.profiler.record_function("call")(wherry.fx.wrap(abs))(-1) == 1
    assert wherry._C._get_tracing_state() is None
    with pytest.raises(AttributeError, match="private to PyTorch"):
        wherry._C._dispatch_keys


@pytest.mark.parametrize(("kind", "dtype"), [(np.uint16, wherry.int32), (np.uint32, wherry.int64)])
def test_wide_unsigned_arrays_become_signed_copies(tmp_path, kind, dtype):
    values = [0, np.iinfo(kind).max]
    np.array(values, kind).tofile(tmp_path / "tokens")
    tokens = np.memmap(tmp_path / "tokens", kind)
    for make in wherry.from_numpy, wherry.tensor, wherry.as_tensor, wherry.asarray:
        assert (make(tokens).dtype, make(tokens).tolist()) == (dtype, values)
    with pytest.raises(RuntimeError, match="read-only"):
        wherry.from_numpy(tokens).zero_()


@pytest.mark.parametrize("shared", [False, True])
def test_a_storage_maps_a_file(tmp_path, shared):
    (path := tmp_path / "bytes").write_bytes(b"abcd")
    storage = wherry.UntypedStorage.from_file(path, shared, 3)
    wherry.asarray(storage[1:], dtype=wherry.uint8).sub_(32)
    assert bytes(storage.tolist()) == b"aBC"
    assert path.read_bytes() == (b"aBCd" if shared else b"abcd")


def test_older_names_in_autograd():
    class Exp(wherry.autograd.function.InplaceFunction):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(result := x.exp())
            return result

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_variables[0]

    x = wherry.autograd.variable.Variable(wherry.ones(()), requires_grad=True)
    with wherry.autograd.profiler.profile(enabled=False):
        Exp.apply(x).backward()
    assert x.grad.item() == pytest.approx(np.e)


def test_the_hook_of_weight_norm_can_be_found():
    (hook,) = nn.utils.weight_norm(nn.Linear(1, 1))._forward_pre_hooks.values()
    assert isinstance(hook, WeightNorm) and hook.name == "weight"


def test_a_backbone_gives_its_inner_outputs():
    model = nn.Sequential(nn.ReLU(), nn.Sigmoid(), nn.Tanh())
    getter = IntermediateLayerGetter(model, {"1": "high", "0": "low"})
    assert [*getter(-wherry.ones(())).items()] == [("low", 0), ("high", 0.5)] and len(getter) == 2


def test_the_build_describes_itself():
    assert wherry.__version__ in wherry.__config__.show()
    assert str(wherry.get_num_threads()) in wherry.__config__.parallel_info()
