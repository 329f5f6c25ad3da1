"""From the bytes of a field to its value, by its name.

A decoder is a function of a field's name, with a dot before it, and its bytes. It returns None
for a field that is not its own.
"""

from __future__ import annotations

import functools
import gzip
import io
import json
import pickle
import warnings
import wave
import zipfile
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

import wherry
from wherry.shards import tenbin
from wherry.shards._optional import optional

__all__ = [
    "Continue",
    "Decoder",
    "DecodingError",
    "ImageHandler",
    "basichandlers",
    "decoders",
    "gzfilter",
    "handle_extension",
    "imagehandler",
    "torch_audio",
    "torch_loads",
    "torch_video",
]

_Decode = Callable[[str, bytes], Any]

_MAX_INFLATED_BYTES = 1 << 30
_PICKLED = frozenset(["pickle", "pkl", "pyd"])
_IMAGE_SUFFIXES = """
    apng blp bmp bw cur dcx dds dib fit fits flc fli ftc ftu gbr gif icb icns ico iim im j2c j2k
    jfif jp2 jpc jpe jpeg jpf jpg jpx msp pbm pcd pcx pgm png pnm ppm psd pxr ras rgb rgba sgi tga
    tif tiff vda vst webp xbm xpm
"""
_IMAGES = frozenset(_IMAGE_SUFFIXES.split())
_IMAGE_SPECS = {
    **{
        f"{kind}{mode}{bits}": (kind, mode, bool(bits))
        for kind in ("", "torch")
        for mode in ("l", "rgb", "rgba")
        for bits in ("", "8")
    },
    **{f"pil{mode}": ("pil", mode, True) for mode in ("l", "rgb", "rgba")},
    "pil": ("pil", "rgb", True),
    "torch": ("torch", "rgb", False),
}


def _suffix_of(key: str) -> str:
    return key.rpartition(".")[2].lower()


class DecodingError(Exception):
    """The field `k` of the sample `key` in the shard `url` cannot be decoded."""

    def __init__(
        self, url: Any = None, key: Any = None, k: str | None = None, sample: Any = None
    ) -> None:
        super().__init__(url)
        self.url, self.key, self.k, self.sample = url, key, k, sample

    def __str__(self) -> str:
        if self.k is None:
            return str(self.url)
        cause = f": {self.__cause__!r}" if self.__cause__ else ""
        return f"the field {self.k} of {self.key} in {self.url} cannot be decoded{cause}"


class Continue:
    """What a decoder returns to give the later ones another name and other bytes."""

    def __init__(self, key: str, data: Any) -> None:
        self.key, self.data = key, data


def _check_inflated(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it inflates to more than max_inflated_bytes, which is {limit}")


def gzfilter(key: str, data: bytes, limit: int = _MAX_INFLATED_BYTES) -> Continue | None:
    """Inflates a field whose name ends in `.gz`, to at most `limit` bytes."""
    if not key.endswith(".gz"):
        return None
    inflated = io.BytesIO()
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
        while inflated.write(file.read(1 << 16)):
            _check_inflated(inflated.tell(), limit)
    return Continue(key.removesuffix(".gz"), inflated.getvalue())


def torch_loads(data: bytes) -> Any:
    """The tensors and plain values of a PyTorch file. No code from it runs."""
    return wherry.load(io.BytesIO(data), map_location="cpu", weights_only=True)


def unpickle_loads(data: bytes) -> Any:
    """A pickle's value. This runs whatever code its writer chose."""
    return pickle.loads(data)


def _npy_loads(data: bytes) -> Any:
    return np.lib.format.read_array(io.BytesIO(data))


def _npz_loads(data: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(data)))


def _msgpack_loads(data: bytes) -> Any:
    return optional("msgpack").unpackb(data, strict_map_key=False)


def _cbor_loads(data: bytes) -> Any:
    return optional("cbor2").loads(data)


#: The function of bytes for each last suffix. Add your own.
decoders: dict[str, Callable[[bytes], Any]] = {
    **dict.fromkeys(["txt", "text", "transcript"], bytes.decode),
    **dict.fromkeys(["cls", "cls2", "index", "inx", "id"], int),
    **dict.fromkeys(["json", "jsn"], json.loads),
    **dict.fromkeys(["ten", "tb", "tenbin"], tenbin.decode_buffer),
    **dict.fromkeys(["mp", "msg", "msgpack"], _msgpack_loads),
    "cbor": _cbor_loads,
    "npy": _npy_loads,
    "npz": _npz_loads,
    "pth": torch_loads,
}


def basichandlers(key: str, data: bytes) -> Any:
    """Decodes the formats in `decoders`."""
    decoder = decoders.get(_suffix_of(key))
    return None if decoder is None else decoder(data)


def _by_suffix(suffixes: tuple[str, ...], f: Callable[[bytes], Any], key: str, data: bytes) -> Any:
    return f(data) if f".{key.lower()}".endswith(suffixes) else None


def handle_extension(extensions: str, f: Callable[[bytes], Any]) -> _Decode:
    """A decoder that gives `f(bytes)` for names that end in one of some words: "jpg seg.png"."""
    suffixes = tuple(f".{word.lstrip('.')}" for word in extensions.lower().split())
    return functools.partial(_by_suffix, suffixes, f)


class ImageHandler:
    """A decoder of pictures.

    `l`, `rgb` and `rgba` give float32 arrays in [0, 1] with channels last, and with `8` after them
    uint8. With `torch` before them they give tensors with channels first, and with `pil` Pillow's.
    `l` has no dimension for channels.
    """

    def __init__(self, imagespec: str, extensions: Collection[str] = _IMAGES) -> None:
        if (spec := _IMAGE_SPECS.get(imagespec.lower())) is None:
            raise ValueError(f"{imagespec!r} is none of the image specs {sorted(_IMAGE_SPECS)}")
        self._kind, self._mode, self._keeps_bytes = spec[0], spec[1].upper(), spec[2]
        self.imagespec, self.extensions = imagespec.lower(), frozenset(extensions)

    def __call__(self, key: str, data: bytes) -> Any:
        if _suffix_of(key) not in self.extensions:
            return None
        image = optional("PIL.Image").open(io.BytesIO(data))
        if image.format == "EPS":
            raise ValueError("it is PostScript, which would be run as a program")
        image.load()
        if image.mode != self._mode:
            image = image.convert(self._mode)
        if self._kind == "pil":
            return image
        pixels = np.asarray(image)
        if self._kind == "torch" and pixels.ndim == 3:
            pixels = pixels.transpose(2, 0, 1)
        pixels = pixels.astype(np.uint8 if self._keeps_bytes else np.float32, order="C")
        if not self._keeps_bytes:
            pixels /= 255
        return wherry.from_numpy(pixels) if self._kind == "torch" else pixels


def imagehandler(imagespec: str, extensions: Collection[str] = _IMAGES) -> ImageHandler:
    """An `ImageHandler`."""
    return ImageHandler(imagespec, extensions)


def _refuse_media(key: str, *suffixes: str) -> None:
    if (suffix := _suffix_of(key)) in suffixes:
        raise NotImplementedError(
            f"Wherry has no codec for {suffix}. Decode with handle_extension({suffix!r}, f)"
        )


def torch_audio(key: str, data: bytes) -> tuple[wherry.Tensor, int] | None:
    """Decodes PCM `wav` to float32 [channels, frames] in [-1, 1], with the sample rate."""
    _refuse_media(key, "flac", "m4a", "mp3", "ogg", "sox", "wma")
    if _suffix_of(key) != "wav":
        return None
    with wave.open(io.BytesIO(data)) as file:
        channels, width, rate, frames, *_ = file.getparams()
        stored = np.frombuffer(file.readframes(frames), np.uint8).reshape(frames * channels, width)
    words = np.zeros((len(stored), 4), np.uint8)
    words[:, 4 - width :] = stored ^ 0x80 if width == 1 else stored  # Only bytes are unsigned.
    levels = words.view("<i4").reshape(frames, channels).T / 2**31
    return wherry.from_numpy(levels.astype(np.float32, order="C")), rate


def torch_video(key: str, data: bytes) -> None:
    """Refuses videos, for which Wherry has no codec, and says what to do instead."""
    _refuse_media(key, "avi", "h264", "mjpeg", "mov", "mp4", "mpg", "ogv", "webm", "wmv")


class Decoder:
    """Decodes each field with the first of `pre`, `handlers` and `post` that takes it.

    By default `pre` inflates and `post` knows the formats of `decoders`. `only` names the fields to
    decode, and `partial` lets decoded ones pass. Pickles stay bytes unless `allow_pickle` is true.
    """

    def __init__(
        self,
        handlers: Sequence[_Decode],
        pre: Sequence[_Decode] | None = None,
        post: Sequence[_Decode] | None = None,
        only: str | Collection[str] | None = None,
        partial: bool = False,
        *,
        allow_pickle: bool = False,
        max_inflated_bytes: int = _MAX_INFLATED_BYTES,
    ) -> None:
        first = [functools.partial(gzfilter, limit=max_inflated_bytes)] if pre is None else pre
        self.handlers: list[_Decode] = [*first, *handlers, *(post or ())]
        if odd := [handler for handler in self.handlers if not callable(handler)]:
            raise TypeError(f"a decoder is a function of a name and bytes, not {odd[0]!r}")
        self.only = None if only is None else set(only.split() if isinstance(only, str) else only)
        self.partial, self._has_defaults = partial, post is None
        self._allow_pickle, self._limit = allow_pickle, max_inflated_bytes

    def _by_default(self, suffix: str, data: bytes) -> Any:
        if suffix in ("npz", "pth") and zipfile.is_zipfile(io.BytesIO(data)):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            # zipfile inflates the others with no bound, whatever size a member states.
            if {x.compress_type for x in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise ValueError("it is compressed, and not with deflate")
            _check_inflated(sum(member.file_size for member in members), self._limit)
        if (decoder := decoders.get(suffix)) is not None:
            return decoder(data)
        if suffix in _PICKLED and self._allow_pickle:
            return unpickle_loads(data)
        if suffix in _PICKLED:
            warnings.warn(
                f"the {suffix} fields stay bytes, since a pickle can run any code. If you trust "
                "the shards, give decode allow_pickle=True.",
                stacklevel=1,
            )
        return data

    def decode1(self, key: str, data: bytes) -> Any:
        """The value of one field."""
        key = f".{key}"
        for handler in self.handlers:
            if (result := handler(key, data)) is None:
                continue
            if not isinstance(result, Continue):
                return result
            key, data = result.key, result.data
        return self._by_default(_suffix_of(key), data) if self._has_defaults else data

    def decode(self, sample: dict[str, Any]) -> dict[str, Any]:
        """A new sample, with decoded fields."""
        if not isinstance(sample, dict):
            raise TypeError(f"decode: a sample is a dict, not a {type(sample).__name__}")
        result = dict(sample)
        for name, value in sample.items():
            try:
                if name.startswith("__"):
                    if isinstance(value, bytes):
                        result[name] = value.decode(errors="replace")
                elif self.only is not None and name not in self.only:
                    pass
                elif isinstance(value, bytes):
                    result[name] = self.decode1(name, value)
                elif not self.partial:
                    raise TypeError("it is not bytes. To let decoded fields pass, use partial=True")
            except Exception as error:
                origin = sample.get("__url__"), sample.get("__key__")
                raise DecodingError(*origin, name, sample) from error
        return result

    __call__ = decode
