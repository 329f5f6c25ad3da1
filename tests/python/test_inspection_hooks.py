"""Hooks on saved tensors and on all layers. tests/parity has their order against PyTorch's."""

import gc
import threading
import weakref

import pytest

import wherry
from op_table import all_rows
from op_table.cases import Case
from wherry import nn
from wherry.autograd.graph import save_on_cpu, saved_tensors_hooks
from wherry.nn.modules import module


def same(value):
    return value


def reordered(tensor):
    """A copy whose dimensions lie in memory in the opposite order."""
    backwards = list(reversed(range(tensor.dim())))
    return (
        tensor.permute(backwards).clone(memory_format=wherry.contiguous_format).permute(backwards)
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
def test_every_derivative_takes_a_copy_in_another_layout(runner):
    def gradients(row):
        wherry.manual_seed(0)
        outcome = runner.run(row, Case("float32"))
        return outcome.backward_error is None, [x.values.tobytes() for x in outcome.gradients]

    for row in all_rows():
        if "float32" in row.dtypes and not row.raises:
            expected = gradients(row)
            with saved_tensors_hooks(reordered, same):
                assert gradients(row) == expected or not expected[0], row


def test_backward_uses_what_is_unpacked():
    x, weight, packed = wherry.tensor([2.0], requires_grad=True), nn.Parameter(wherry.ones(1)), []
    with saved_tensors_hooks(
        lambda t: packed.append(t) or t.tolist(), lambda t: wherry.tensor(t) * 5
    ):
        y = x * weight
    y.backward()
    assert (x.grad.item(), weight.grad.item()) == (5, 10)
    assert {id(each) for each in packed} == {id(x), id(weight)}


def test_second_derivatives_pass_through():
    x = wherry.tensor(2.0, requires_grad=True)
    with saved_tensors_hooks(wherry.clone, same), save_on_cpu():
        (slope,) = wherry.autograd.grad(x**3, x, create_graph=True)
    assert wherry.autograd.grad(slope, x)[0].item() == 12


def test_only_the_innermost_block_of_this_thread_applies():
    x, log = wherry.ones(1, requires_grad=True), []
    outer, inner = (saved_tensors_hooks(lambda t, n=n: log.append(n), same) for n in "ab")
    with outer:
        with inner:
            x.exp()
        x.exp()
        (thread := threading.Thread(target=x.exp)).start()
        thread.join()
        inner.__enter__()
    x.exp()
    inner.__exit__()
    x.exp()
    assert log == ["b", "a", "b"]
    with pytest.raises(RuntimeError, match="has not entered"):
        inner.__exit__()


def test_what_is_packed_dies_with_the_graph():
    kept = []
    with saved_tensors_hooks(lambda t: kept.append(weakref.ref(t)) or t, same):
        y = wherry.ones(1, requires_grad=True).exp()
    assert kept[0]() is not None
    del y
    gc.collect()
    assert kept[0]() is None


@pytest.mark.parametrize(
    ("unpack", "error", "message"),
    [
        (lambda t: None, TypeError, "returned a NoneType"),
        (lambda t: t[:1], RuntimeError, r"tensor \[3\] on cpu was packed, but a float32 one \[1\]"),
        (lambda t: t.half(), RuntimeError, "but a float16 one"),
        (lambda t: 1 / 0, ZeroDivisionError, "division"),
    ],
)
def test_a_wrong_unpacking_is_refused(unpack, error, message):
    with saved_tensors_hooks(same, unpack):
        y = wherry.ones(3, requires_grad=True).exp().sum()
    with pytest.raises(error, match=message):
        y.backward()


def test_a_write_to_a_packed_tensor_is_noticed():
    with saved_tensors_hooks(same, same):
        y = wherry.ones(3, requires_grad=True).exp()
    with pytest.raises(RuntimeError, match="changed in place after it was packed"):
        y.add_(1).sum().backward()


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
def test_a_failed_packing_leaves_the_inputs_fit_for_backward(runner):
    def fail(tensor):
        raise KeyError

    for row in all_rows():
        if "float32" not in row.dtypes or runner.run(row, Case("float32"), grad=False).error:
            continue
        pairs = zip(row.inputs, Case("float32").arrays(row), strict=True)
        tensors = [runner.tensor(array, spec.dtype or "float32") for spec, array in pairs]
        pairs = zip(row.inputs, tensors, strict=True)
        tensors = [
            x.requires_grad_() + 0 if s.grad and x.is_floating_point() else x for s, x in pairs
        ]
        try:
            with saved_tensors_hooks(fail, same):
                runner.call(row, tensors)
        except KeyError:
            for tensor in filter(lambda x: x.requires_grad, tensors):
                assert wherry.autograd.grad(tensor.sum(), tensor)[0].shape == tensor.shape
                tensor.sum().backward(retain_graph=True)


def test_a_global_hook_sees_every_layer_until_it_is_removed():
    model, seen = nn.Sequential(nn.ReLU(), nn.Identity()), []
    with module.register_module_forward_hook(lambda layer, _, y: seen.append(layer) or y + 1):
        assert model(wherry.zeros(())).item() == 3
    assert model(wherry.zeros(())).item() == 0 and seen == [*model, model]
