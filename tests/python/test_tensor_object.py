"""`Tensor` as a Python object: construction, protocols, subclasses and lifetime."""

import copy
import gc
import inspect
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest

import wherry


class Tagged(wherry.Tensor):
    pass


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (2.5, wherry.float32, 2.5),
        ([True, False], wherry.bool, [True, False]),
        ([[1, True], (3, 4)], wherry.int64, [[1, 1], [3, 4]]),
        ([1, 2.5], wherry.float32, [1, 2.5]),
        (range(3), wherry.int64, [0, 1, 2]),
        ([[], []], wherry.float32, [[], []]),
        (np.arange(4.0)[::-2], wherry.float64, [3, 1]),
        ([np.float16(1), np.float16(2)], wherry.float16, [1, 2]),
        ([np.array([1, 2], np.int8), [3, 4]], wherry.int64, [[1, 2], [3, 4]]),
        ([wherry.tensor(1), 2, wherry.tensor([3])], wherry.int64, [1, 2, 3]),
    ],
)
def test_tensor_infers_shape_and_dtype(data, dtype, values):
    made = wherry.tensor(data)
    assert (made.dtype, made.tolist()) == (dtype, values)


def endless_list():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: wherry.tensor([[1, 2], [3]]), ValueError, "length 1 in dimension 1"),
        (lambda: wherry.tensor([1, [2]]), ValueError, "does not fit"),
        (lambda: wherry.tensor([[1], 2]), ValueError, "does not fit"),
        (lambda: wherry.tensor(endless_list()), ValueError, "nest more than 64"),
        (lambda: wherry.tensor(["a"]), TypeError, "string"),
        (lambda: wherry.tensor([None]), TypeError, "NoneType"),
        (lambda: wherry.tensor(np.array(["a"])), TypeError, "no dtype holds"),
        (lambda: wherry.tensor([2**64]), OverflowError, "does not fit in int64"),
        (lambda: wherry.tensor([300], dtype=wherry.uint8), RuntimeError, "300 does not fit"),
        (lambda: wherry.zeros(-1), RuntimeError, "negative size"),
        (lambda: wherry.zeros(2**40, 2**40), RuntimeError, "too many elements"),
        (lambda: wherry.empty(2**55), wherry.OutOfMemoryError, "cannot allocate"),
        (lambda: wherry.zeros([1] * 65), RuntimeError, "at most 64 dimensions"),
        (lambda: wherry.zeros(1, device="cuda"), RuntimeError, "no back end"),
        (lambda: wherry.zeros(1, device="gpu"), RuntimeError, "'gpu' is not a device"),
        (lambda: wherry.zeros(1.5), TypeError, "for 'size', not float"),
        (lambda: wherry.ones(1).sum(dims=0), TypeError, "unexpected keyword argument 'dims'"),
        (lambda: wherry.ones(1).sum(0, dim=0), TypeError, "'dim' twice"),
        (lambda: wherry.ones(1).div(2, rounding_mode=1), TypeError, "fits none of its forms"),
        (lambda: bool(wherry.ones(2)), RuntimeError, "ambiguous"),
        (lambda: len(wherry.tensor(1)), TypeError, "no len"),
        (lambda: wherry.ones(1) + "a", TypeError, "unsupported operand"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_the_constructor_tells_sizes_from_data():
    assert wherry.Tensor(3, 4).shape == wherry.Tensor(wherry.Size([3, 4])).shape == (3, 4)
    assert wherry.Tensor((3,)).tolist() == [3.0]
    assert wherry.Tensor().shape == (0,)


def test_sizes_come_in_every_form():
    made = wherry.ones(2, 3), wherry.ones([2, 3]), wherry.ones(size=(np.int32(2), wherry.tensor(3)))
    assert [x.shape for x in made] == [(2, 3)] * 3
    assert made[0].sum(axis=1, keepdims=True).tolist() == [[3], [3]]
    assert (made[0].size(-1), made[0].size(dim=0), made[0].shape[1:].numel()) == (3, 2, 3)


def test_a_tensor_of_one_element_acts_as_a_number():
    two = wherry.tensor(2)
    assert ("abc"[two], "abc"[:two], float(two), f"{two / 3:.2f}") == ("c", "ab", 2.0, "0.67")


def test_operators_reflect_and_take_arrays():
    x = wherry.tensor([1.0, 2.0])
    assert (2 / x).tolist() == [2, 1]
    assert (np.float32(2) ** x).tolist() == (np.array([2, 2]) * x).tolist() == [2, 4]
    assert (x == None) is False  # noqa: E711
    assert ({x: 1}[x], 2 in x, [row.item() for row in x]) == (1, True, [1, 2])


def test_ops_introspect_and_pickle_like_functions():
    class Holder:
        activation = wherry.relu

    assert Holder().activation(wherry.tensor(-1.0)).item() == 0
    assert str(inspect.signature(wherry.sum)) == "(input, dim=None, keepdim=False, *, dtype=None)"
    for named in wherry.relu, wherry.Tensor.relu, wherry.float16:
        assert pickle.loads(pickle.dumps(named)) is named


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_class_and_attributes_but_not_memory(duplicate):
    original = Tagged([[1, 2], [3, 4]]).requires_grad_()
    original.note = "kept"
    twin = duplicate(original)
    original.data.zero_()
    assert (type(twin), twin.note, twin.requires_grad) == (Tagged, "kept", True)
    assert twin.tolist() == [[1, 2], [3, 4]]
    transposed = wherry.eye(2, 3, dtype=wherry.bfloat16).t()
    assert duplicate(transposed).tolist() == [[1, 0], [0, 1], [0, 0]]


def test_a_pickle_of_format_1_opens():
    stored = (
        b"cwherry._interchange\nrebuild\n(K\x01C\x02\x07\xffcwherry\nTensor\ncwherry\nint8\n"
        b"K\x02\x85Vcpu\n\x89tR."
    )
    assert pickle.loads(stored).tolist() == [7, -1]


def test_ops_on_a_subclass_give_plain_tensors_and_overrides_are_refused():
    assert type(Tagged([1]) + 1) is wherry.Tensor
    with pytest.raises(TypeError, match="__torch_function__"):
        type("Overriding", (wherry.Tensor,), {"__torch_function__": None})


def test_an_object_lives_as_long_as_the_core_holds_its_tensor():
    owner = wherry.ones(1)
    owner.grad = Tagged([2])
    owner.grad.note = "kept"
    alive = weakref.ref(owner.grad)
    gc.collect()
    assert (type(owner.grad), owner.grad.note, alive() is owner.grad) == (Tagged, "kept", True)
    revived = alive()
    del owner
    assert revived.tolist() == [2]
    del revived
    assert alive() is None


def test_cycles_through_attributes_and_gradients_are_collected():
    x = wherry.ones(1)
    x.grad = wherry.ones(1)
    x.grad.owner = x.itself = x
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_the_import_loads_nothing_heavy():
    code = "import sys, wherry; print({'numpy', 'tqdm', 'inspect', 'wherry.nn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_daemon_thread_inside_a_kernel_does_not_spoil_the_exit():
    code = """
import threading, time, wherry
def work():
    x = wherry.ones(300, 300, requires_grad=True)
    while True:
        (x @ x).sum().backward()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (finished.returncode, finished.stderr) == (0, b"")
