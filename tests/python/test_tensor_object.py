"""`Tensor` as a Python object: construction, protocols, subclasses and lifetime."""

import array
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


class Slotted(wherry.Tensor):
    __slots__ = ("note",)


@pytest.mark.parametrize(
    ("data", "dtype", "values"),
    [
        (2.5, wherry.float32, 2.5),
        ([True, False], wherry.bool, [True, False]),
        ([[1, True], (3, 4)], wherry.int64, [[1, 1], [3, 4]]),
        ([1, 2.5], wherry.float32, [1, 2.5]),
        (array.array("d", [1, 2]), wherry.float32, [1, 2]),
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
        (lambda: wherry.tensor(1, dtype="int8"), TypeError, "needs dtype for 'dtype', not 'int8'"),
        (lambda: Tagged([1], requires_grad=True), TypeError, "no keywords"),
        (lambda: wherry.LongTensor(wherry.ones(1)), TypeError, "not wherry.float32"),
        (lambda: wherry.ones(1).type("Float"), ValueError, "neither a dtype"),
        (lambda: f"{wherry.ones(1):.2f}", TypeError, "takes no format"),
        (lambda: wherry.manual_seed(2**64), ValueError, "64 bits"),
        (lambda: wherry.Generator.__new__(wherry.Generator).seed(), TypeError, "__init__"),
        (lambda: wherry.ones(1, device=wherry.device.__new__(wherry.device)), TypeError, "__init"),
        (lambda: wherry.zeros(-1), RuntimeError, "negative size"),
        (lambda: wherry.zeros(2**40, 2**40), RuntimeError, "too many elements"),
        (lambda: wherry.empty(2**55), wherry.OutOfMemoryError, "cannot allocate"),
        (lambda: wherry.zeros([1] * 65), RuntimeError, "at most 64 dimensions"),
        (lambda: wherry.zeros(1, device="cuda:99"), RuntimeError, "the device cuda:99"),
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
@pytest.mark.parametrize("kind", [Tagged, Slotted])
def test_copies_keep_class_and_attributes_but_not_memory(duplicate, kind):
    original = kind([[1, 2], [3, 4]]).requires_grad_()
    original.note = "kept"
    twin = duplicate(original)
    original.data.zero_()
    assert (type(twin), twin.note, twin.requires_grad) == (kind, "kept", True)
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


@pytest.mark.parametrize("kind", [Tagged, Slotted])
def test_an_object_lives_as_long_as_the_core_holds_its_tensor(kind):
    owner = wherry.ones(1)
    owner.grad = kind([2])
    owner.grad.note = "kept"
    alive = weakref.ref(owner.grad)
    gc.collect()
    assert (type(owner.grad), owner.grad.note, alive() is owner.grad) == (kind, "kept", True)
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


def test_a_cycle_through_a_view_is_collected():
    x = wherry.ones(2)
    x.half_of_it = x[:1]
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_del_runs_once_when_the_core_lets_go_and_may_keep_the_tensor():
    views = []

    class Mourned(wherry.Tensor):
        def __del__(self):
            views.append(self[:1])

    view = Mourned([1, 2])[1:]
    assert not views
    del view
    assert type(views.pop()._base) is Mourned
    assert not views


def test_a_long_chain_through_slots_dies_without_recursion():
    last = first = Slotted()
    alive = weakref.ref(first)
    for _ in range(100_000):
        last.note = last = Slotted()
    end = weakref.ref(last)
    del first, last
    assert (alive(), end()) == (None, None)


def test_deep_copies_share_memory_as_their_originals_do():
    flat = wherry.arange(4.0)
    whole, part = copy.deepcopy((flat, flat[1::2]))
    whole.neg_()
    assert (part.tolist(), flat.tolist()) == ([-1, -3], [0, 1, 2, 3])


def test_typed_constructors_cast():
    labels = wherry.LongTensor([1.5, 2])
    assert (labels.tolist(), labels.type()) == ([1, 2], "wherry.LongTensor")
    assert (isinstance(labels, wherry.LongTensor), isinstance(labels, wherry.IntTensor)) == (1, 0)
    assert (labels.new(2, 3).shape, labels.new([2.5]).tolist()) == ((2, 3), [2])
    for kind in wherry.FloatTensor, "torch.FloatTensor", wherry.float32:
        assert labels.type(kind).dtype == wherry.FloatTensor(np.arange(2)).dtype == wherry.float32


@pytest.mark.parametrize("make", [wherry.tensor, wherry.as_tensor])
def test_wide_unsigned_arrays_convert_if_they_fit(make):
    assert make(np.array([65535], np.uint16), dtype=wherry.int64).tolist() == [65535]
    with pytest.raises(OverflowError, match="does not fit in int64"):
        make(np.array([2**63], np.uint64))


def test_numpy_habits_carry_over():
    x = wherry.tensor([[1.0, 3.0]])
    assert np.square(x).add(1).tolist() == [[2, 10]]
    assert (x.var(axis=1, keepdims=True).tolist(), x.nbytes, x.itemsize) == ([[2]], 8, 4)


def test_cutting_joining_and_repeating_a_size_gives_a_size():
    size = wherry.Size([2])
    assert [(3,) + size, size * 2, 3 * size] == [(3, 2), (2, 2), (2, 2, 2)]  # noqa: RUF005
    assert {type(part) for part in (size.__radd__((3,)), size * 2, size[:1])} == {wherry.Size}


def test_the_import_loads_nothing_heavy():
    code = "import sys, wherry; print({'numpy', 'tqdm', 'inspect', 'wherry.nn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("step", ["(x @ x).sum().backward()", "hooked()", "Slow.apply(x)"])
def test_a_daemon_thread_inside_the_core_does_not_spoil_the_exit(step):
    code = f"""
import threading, time, wherry
x = wherry.ones(300, 300, requires_grad=True)
class Slow(wherry.autograd.Function):
    forward = staticmethod(lambda ctx, x: time.sleep(0.0001) or x)
def hooked():
    y = x.sum()
    y.register_hook(lambda grad: time.sleep(0.0001))
    y.backward()
def work():
    while True:
        {step}
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (finished.returncode, finished.stderr) == (0, b"")


@pytest.mark.parametrize("side", [128, 300], ids=["short kernels, then a hook", "long kernels"])
def test_a_backward_pass_may_outlive_the_interpreter(side):
    code = f"""
import ctypes, threading, time, wherry
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(500_000), None)  # The process lingers.
x = y = wherry.eye({side}, requires_grad=True)
x.register_hook(lambda grad: None)
for _ in range(2 * 10**9 // {side}**3):
    y = y @ x
threading.Thread(target=y.sum().backward, daemon=True).start()
time.sleep(0.01)
"""
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (finished.returncode, finished.stderr) == (0, b"")


def test_is_contiguous_takes_a_format_by_keyword():
    images = wherry.ones(2, 4, 5, 3).permute(0, 3, 1, 2)
    assert images.is_contiguous(memory_format=wherry.channels_last) is True
    assert images.is_contiguous(memory_format=wherry.contiguous_format) is False
    assert images.is_contiguous() is False
    with pytest.raises(TypeError, match="memory_format"):
        images.is_contiguous(wherry.channels_last)
    for keywords in {"memory_format": "channels_last"}, {"format": wherry.channels_last}:
        with pytest.raises(TypeError, match="memory_format"):
            images.is_contiguous(**keywords)
