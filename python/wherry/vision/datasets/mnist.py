"""MNIST, and the data sets in its format."""

from __future__ import annotations

import gzip
import math
import os
import struct
from pathlib import Path
from typing import Any

import numpy as np

import wherry
from wherry._core import Tensor
from wherry.vision._pillow import pillow
from wherry.vision.datasets.utils import _DAMAGE, _fetch, extract_archive
from wherry.vision.datasets.vision import _Path, _Published, _transformed

__all__ = ["KMNIST", "MNIST", "FashionMNIST", "read_image_file", "read_label_file"]

_FILES = [
    f"{part}-{kind}-ubyte.gz"
    for part in ("train", "t10k")
    for kind in ("images-idx3", "labels-idx1")
]
_UNSIGNED_BYTES = 8
# Only an empty file can claim more, and no tensor has such a shape.
_MAX_PIXELS = 1 << 58


def _read_idx(path: _Path, rank: int) -> Tensor:
    """The file holds two zeros, a type and a rank, then big-endian sizes, then the elements."""
    data, start = Path(path).read_bytes(), 4 + 4 * rank
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except _DAMAGE as error:
        raise RuntimeError(f"{path} is damaged: {error}") from error
    if data[:4] != bytes([0, 0, _UNSIGNED_BYTES, rank]) or len(data) < start:
        raise RuntimeError(f"{path} is damaged: it is no IDX file of bytes in {rank} dimensions")
    shape = struct.unpack(f">{rank}I", data[4:start])
    if len(data) - start != math.prod(shape) or math.prod(filter(None, shape)) > _MAX_PIXELS:
        raise RuntimeError(f"{path} is damaged: it has {len(data) - start} bytes for {list(shape)}")
    return wherry.from_numpy(np.frombuffer(data, np.uint8, offset=start).reshape(shape).copy())


def read_image_file(path: _Path) -> Tensor:
    """The uint8 images of an IDX file."""
    return _read_idx(path, 3)


def read_label_file(path: _Path) -> Tensor:
    """The int64 labels of an IDX file."""
    return _read_idx(path, 1).long()


class MNIST(_Published):
    """Handwritten digits of 28 by 28 grey pixels: 60,000 for training and 10,000 for tests."""

    mirrors = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    ]
    resources = list(
        zip(
            _FILES,
            [
                "f68b3c2dcbeaaa9fbdd348bbdeb94873",
                "d53e105ee54ea40749a09fcbcd1e9432",
                "9fb629c4189551a2d022fa330f9573f3",
                "ec29112dd5afa0611ce80d1b7f02629c",
            ],
        )
    )
    classes = [
        "0 - zero",
        "1 - one",
        "2 - two",
        "3 - three",
        "4 - four",
        "5 - five",
        "6 - six",
        "7 - seven",
        "8 - eight",
        "9 - nine",
    ]

    @property
    def raw_folder(self) -> str:
        """Where the files are."""
        return os.path.join(self.root, type(self).__name__, "raw")

    # Older programs use these names.
    train_data = test_data = property(lambda self: self.data, doc="The same as `data`.")
    train_labels = test_labels = property(lambda self: self.targets, doc="The same as `targets`.")

    def _read(self, name: str) -> Tensor:
        """A file that is only there in its packed form is read as it is."""
        packed = Path(self.raw_folder, name)
        for path in packed.with_suffix(""), packed:
            if path.is_file():
                return read_image_file(path) if "images" in name else read_label_file(path)
        raise self._not_found(packed.with_suffix(""))

    def download(self) -> None:
        """Fetch and unpack whatever is missing or damaged."""
        for name, md5 in self.resources:
            try:
                self._read(name)
            except RuntimeError:
                path = Path(self.raw_folder, name)
                _fetch([mirror + name for mirror in self.mirrors], path, md5)
                extract_archive(path)

    def _load(self) -> None:
        self.data, self.targets = map(self._read, _FILES[:2] if self.train else _FILES[2:])
        if len(self.data) != len(self.targets):
            raise RuntimeError(
                f"{self.raw_folder} has {len(self.data)} images and {len(self.targets)} labels"
            )

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = self.data[index]
        if image.dtype == wherry.uint8 and image.ndim == 2:  # The way through an array is slower.
            pixels = wherry._core.bytes_of(image.contiguous())
            picture = pillow().frombytes("L", (image.shape[1], image.shape[0]), pixels)
        else:
            picture = pillow().fromarray(np.asarray(image))
        return _transformed(self, picture, int(self.targets[index]))


class FashionMNIST(MNIST):
    """Ten kinds of clothing, in the format of MNIST."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = list(
        zip(
            _FILES,
            [
                "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
                "25c81989df183df01b3e8a0aad5dffbe",
                "bef4ecab320f06d8554ea6380940ec79",
                "bb300cfdad3c16e7a12a480ee83cd310",
            ],
        )
    )
    classes = [
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]


class KMNIST(MNIST):
    """Ten cursive Japanese characters, in the format of MNIST."""

    mirrors = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources = list(
        zip(
            _FILES,
            [
                "bdb82020997e1d708af4cf47b453dcf7",
                "e144d726b3acfaa3e44228e80efcd344",
                "5c965bf0a639b31b8f53240b1b52f4d7",
                "7320c461ea6c1c855c0b718fb2a4b134",
            ],
        )
    )
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]
