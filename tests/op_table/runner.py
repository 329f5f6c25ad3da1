"""Runs a row in one library, and reports what happened as NumPy arrays."""

import math
from dataclasses import dataclass, field

import numpy as np

from op_table.cases import repeated
from op_table.inputs import COMPLEXES, FLOATS, rounded

REFUSALS = (RuntimeError, IndexError, TypeError, ValueError, OverflowError, ZeroDivisionError)


@dataclass
class Observed:
    """A tensor, or a Python number with the name of its type for a dtype."""

    values: np.ndarray
    dtype: str
    # Only those that place an element: none of an empty tensor, or of a dimension of size 1.
    strides: tuple = ()
    requires_grad: bool = False
    # Whether it starts where one of the inputs does.
    aliasing: bool = False


@dataclass
class Outcome:
    error: Exception | None = None
    outputs: list = field(default_factory=list)
    # For each input that requires one, the gradient of the outputs weighted by `cotangent`.
    gradients: list = field(default_factory=list)
    backward_error: Exception | None = None
    inputs_afterwards: list = field(default_factory=list)


def cotangent(shape, position, dtype=None):
    """The weights of an output. Every floating dtype holds them exactly, and none is zero."""
    if dtype in COMPLEXES:
        return np.asarray(cotangent(shape, position) + 1j * cotangent(shape, position + 1))
    at = np.arange(math.prod(shape)).reshape(shape)
    return np.asarray(((at * 7 + position * 5 + 3) % 16 - 7.5) / 8)


def dtype_name(tensor):
    return str(tensor.dtype).rpartition(".")[2]


def start_of(tensor):
    """Where it begins. A plug-in's buffers are handles, which an offset could turn into another."""
    if tensor.is_cpu or tensor.is_cuda:
        return tensor.data_ptr()
    offset = tensor.storage_offset() * tensor.element_size()
    return tensor.data_ptr() - offset, offset


def flattened(result):
    if isinstance(result, (list, tuple)):
        return [leaf for item in result for leaf in flattened(item)]
    return [result]


class Runner:
    """A library on a device. To run rows in another way, override `call`."""

    def __init__(self, library, device="cpu"):
        self.library, self.device = library, device

    def call(self, row, tensors):
        if row.random:
            self.library.manual_seed(0)
        return flattened(row.function(self.library, *tensors))

    def wait(self):
        """A GPU raises what its kernels have found only when it is waited for."""
        if self.device.startswith("cuda"):
            self.library.cuda.synchronize()

    def run(self, row, case, arrays=None, *, grad=True, create_graph=False, dense=False):
        """With `dense` the tensors have the values that `case` implies, but are contiguous."""
        arrays = case.arrays(row) if arrays is None else arrays
        tensors = [
            self.tensor(array, spec.dtype or case.dtype, None if dense else case.layout_of(at))
            for at, (spec, array) in enumerate(zip(row.inputs, arrays, strict=True))
        ]
        leaves = [
            tensor.requires_grad_()
            for spec, tensor in zip(row.inputs, tensors, strict=True)
            if grad and spec.grad and (tensor.is_floating_point() or tensor.is_complex())
        ]
        outcome = Outcome()
        try:
            outputs = self.call(row, tensors)
            self.wait()
        except REFUSALS as error:
            outcome.error, outputs = error, []
        starts = {start_of(tensor) for tensor in tensors}
        outcome.outputs = [self.observe(output, starts) for output in outputs]
        if leaves and outcome.error is None:
            try:
                weights = self.weights(outputs, case.layout_of(0), dense)
                gradients = self.gradients(outputs, leaves, weights, create_graph)
                outcome.gradients = [self.observe(gradient) for gradient in gradients]
            except REFUSALS as error:
                outcome.backward_error = error
        outcome.inputs_afterwards = [self.array(tensor) for tensor in tensors]
        return outcome

    def weights(self, outputs, layout="contiguous", dense=False):
        """The cotangent of each output that takes one, by the output's position."""
        weights = {}
        for at, output in enumerate(outputs):
            if getattr(output, "requires_grad", False):
                array = cotangent(tuple(output.shape), at, dtype_name(output))
                array = repeated(array) if layout == "expanded" else array
                weights[at] = self.tensor(array, dtype_name(output), None if dense else layout)
        return weights

    def gradients(self, outputs, leaves, weights, create_graph):
        found = [None] * len(leaves)
        if weights:
            found = self.library.autograd.grad(
                [outputs[at] for at in weights],
                leaves,
                list(weights.values()),
                create_graph=create_graph,
                allow_unused=True,
            )
        return [
            self.library.zeros_like(leaf) if gradient is None else gradient
            for leaf, gradient in zip(leaves, found, strict=True)
        ]

    def tensor(self, array, dtype, layout=None):
        """A leaf with these values. It is expanded only if its slices are in fact all the same."""
        if layout == "transposed" and array.ndim > 1:
            view = self._contiguous(array.T, dtype).permute(*reversed(range(array.ndim)))
        elif layout == "expanded" and array.ndim > 0 and array.strides[0] == 0:
            view = self._contiguous(array[:1], dtype).expand(array.shape)
        elif layout == "offset":
            view = self._contiguous(np.stack([np.ones_like(array), array]), dtype).select(0, 1)
        elif layout == "gapped":
            view = self._contiguous(np.pad(array[..., None], (1, 0), constant_values=1), dtype)
            view = view.select(-1, 1)
            for dim, size in enumerate(array.shape):
                view = view.narrow(dim, 1, size)
        else:
            view = self._contiguous(array, dtype)
        return view.detach()

    def _contiguous(self, array, dtype):
        array = np.array(rounded(array, dtype), order="C")
        return self.library.from_numpy(array).to(self.device, getattr(self.library, dtype))

    def array(self, tensor):
        tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
        return (tensor.float() if dtype_name(tensor) in FLOATS[2:] else tensor).numpy().copy()

    def observe(self, value, starts=()):
        if not isinstance(value, self.library.Tensor):
            return Observed(np.asarray(value), f"Python {type(value).__name__}")
        values = self.array(value)
        strides = zip(value.stride(), values.shape, strict=True)
        return Observed(
            values,
            dtype_name(value),
            tuple(stride for stride, size in strides if size > 1 and values.size),
            value.requires_grad,
            values.size > 0 and start_of(value) in starts,
        )
