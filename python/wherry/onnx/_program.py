"""An exported model, and its files."""

from __future__ import annotations

import copy
import os
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeAlias

from wherry import Tensor
from wherry._replacing import replacing

if TYPE_CHECKING:
    from onnx import ModelProto

Destination: TypeAlias = str | os.PathLike[str] | IO[bytes]

# Protobuf's limit is 2 GiB.
_MOST_BYTES = 2**31 - 2**24
# Smaller tensors stay in the model's file, where shape inference can read them.
_LEAST_EXTERNAL_BYTES = 1024
# A runtime can map what starts on a page.
_PAGE = 4096


class ONNXProgram:
    """What `export` gives. It shares the weights with the model until it is saved."""

    __module__ = "wherry.onnx"

    def __init__(self, model: ModelProto, tensors: dict[str, Tensor], state: list[str]) -> None:
        self._model, self._tensors, self._state = model, tensors, state

    @property
    def model_proto(self) -> ModelProto:
        """The model as the `onnx` package has it, with a copy of the weights."""
        return self._with_weights()

    def save(self, destination: Destination, *, external_data: bool | None = None) -> None:
        """Writes to a path, which is replaced only by a whole file, or to a binary stream.

        With `external_data`, or past 2 GiB, the weights go to the path with ".data" added.
        """
        size = self._model.ByteSize() + sum(tensor.nbytes for tensor in self._tensors.values())
        if not isinstance(destination, (str, os.PathLike)):
            if not hasattr(destination, "write"):
                raise TypeError(f"onnx.export: {destination!r} is not a path or a binary stream")
            if size > _MOST_BYTES:
                raise ValueError("onnx.export: a model of over 2 GiB needs a path, not a stream")
            destination.write(self._with_weights().SerializeToString())
            return
        if os.path.isdir(destination) or not os.path.basename(destination):
            raise IsADirectoryError(f"onnx.export: {os.fspath(destination)!r} is a folder")
        if os.path.exists(destination) and not os.path.isfile(destination):
            # A pipe or a device must not be replaced by a file.
            with open(destination, "wb") as stream:
                self.save(stream)
            return
        path = Path(os.path.realpath(destination))
        with ExitStack() as files:
            file, data, location = files.enter_context(replacing(path)), None, f"{path.name}.data"
            if external_data or size > _MOST_BYTES:
                data = files.enter_context(replacing(path.with_name(location)))
            file.write(self._with_weights(data, location).SerializeToString())
            # A full disk must show before the older weights are replaced.
            file.flush()

    def _with_weights(self, data: IO[bytes] | None = None, location: str = "") -> ModelProto:
        from wherry.onnx._graph import bytes_of, element_type

        model = copy.deepcopy(self._model)
        for name, tensor in self._tensors.items():
            proto = model.graph.initializer.add(
                name=name, data_type=element_type(tensor.dtype), dims=tensor.shape
            )
            if data is None or tensor.nbytes < _LEAST_EXTERNAL_BYTES:
                proto.raw_data = bytes_of(tensor)
                continue
            data.write(bytes(-data.tell() % _PAGE))
            proto.data_location = proto.EXTERNAL
            place = {"location": location, "offset": data.tell(), "length": tensor.nbytes}
            for key, value in place.items():
                proto.external_data.add(key=key, value=str(value))
            data.write(bytes_of(tensor))
        return model

    def _take_state_as_inputs(self, keeps_elements: bool) -> None:
        from onnx import helper

        from wherry.onnx._graph import element_type

        for name in self._state:
            tensor = self._tensors[name] if keeps_elements else self._tensors.pop(name)
            info = helper.make_tensor_value_info(name, element_type(tensor.dtype), tensor.shape)
            self._model.graph.input.append(info)
