"""The parsers that are written in Python, under atheris: `python_parsers.py NAME [FLAGS]`.

Each function takes the refusals that its parser documents. Any other exception is a finding.
"""

import contextlib
import ctypes
import io
import os
import re
import resource
import struct
import sys
import types
import warnings
import zipfile

import atheris

import wherry
import wherry.serialization._torch_reader
from wherry.shards._urls import expand_urls
from wherry.shards.tenbin import decode_buffer, encode_buffer
from wherry.static import _nesting
from wherry.vision.datasets.mnist import read_image_file, read_label_file

SEPARATOR = b"\n-storage-\n"
OPENING = b'{"__metadata__":{"wherry.checksum":"'
SPARE_BYTES = 400 << 20

FILE = os.memfd_create("input")
XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.argtypes, XXH3.restype = [ctypes.c_char_p, ctypes.c_size_t], ctypes.c_uint64


def path_of(contents):
    os.ftruncate(FILE, 0)
    os.pwrite(FILE, contents, 0)
    return f"/proc/self/fd/{FILE}"


@contextlib.contextmanager
def refusing(kind, start):
    try:
        yield
    except kind as error:
        is_starved = "MemoryError" in f"{type(error)} {type(error.__cause__)}"
        if is_starved or not re.match(start, str(error)):
            raise


def load(contents):
    with refusing(RuntimeError, "cannot load '"):
        wherry.load(path_of(contents), "cpu", mmap=len(contents) % 2 == 0)


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for key, part in enumerate(parts, -1):
            archive.writestr(zipfile.ZipInfo("a/data.pkl" if key < 0 else f"a/data/{key}"), part)
    return file.getvalue()


def with_tar_checksums(tar):
    blocks = [tar[at : at + 512] for at in range(0, len(tar), 512)]
    return b"".join(
        b"%s%06o\0 %s" % (x[:148], sum(x[:148] + b" " * 8 + x[156:]), x[156:])
        if x[257:262] == b"ustar"
        else x
        for x in blocks
    )


def pickle(data):
    """A zip, a tar, a stream of pickles, or a pickle and its storages with `SEPARATOR` between."""
    if data.startswith(b"PK"):  # A checksum of 0 is not checked, unless the member is compressed.
        load(re.sub(rb"(?s)(PK\x01\x02.{6}\0\0.{4}).{4}", rb"\1\0\0\0\0", data))
    elif SEPARATOR in data:
        load(zipped(data.split(SEPARATOR)))
    elif data.startswith(b"\x80") or data[257:262] == b"ustar":
        load(with_tar_checksums(data))


def tags(data):
    """A header, a null byte and the tensors' data."""
    header, _, elements = data.partition(b"\0")
    if header.startswith(OPENING):
        head = struct.pack("<Q", len(header)) + OPENING
        rest = header[len(OPENING) + 16 :] + elements
        blank = head + b"0" * 16 + rest
        load(head + b"%016x" % XXH3(blank, len(blank)) + rest)


def tenbin(data):
    arrays = None
    with refusing(ValueError, "tenbin: "):
        arrays, names = decode_buffer(data, infos=True)
    if arrays is not None:
        first = encode_buffer(arrays, names)
        assert encode_buffer(*decode_buffer(first, infos=True)) == first


def nesting(data):
    text, results = data.decode(errors="replace"), None
    with refusing(ValueError, "program: "):
        arguments, results = _nesting.decode(text, 2, 2)
    if results is not None:
        _nesting.rebuilt(results, iter([wherry.ones(())] * 2))
        for nest in arguments.values():
            value = _nesting.rebuilt(nest, iter([wherry.ones(())] * 2))
            with refusing((TypeError, ValueError), "program: "):
                _nesting.gather(nest, value, "input", [])


def urls(data):
    with refusing(ValueError, "(?s).*(brace|variable|shards)"):
        expand_urls(data.decode(errors="replace"), max_urls=20)


def idx(data):
    for read in read_image_file, read_label_file:
        with refusing(RuntimeError, ".* is damaged: "):
            read(path_of(data))


# Each with the modules and packages whose coverage guides it.
TARGETS = {
    "pickle": (pickle, ["wherry.serialization", "pickle"]),
    "tags": (tags, ["wherry.serialization._nodes"]),
    "tenbin": (tenbin, ["wherry.shards.tenbin"]),
    "nesting": (nesting, ["wherry.static._nesting"]),
    "urls": (urls, ["wherry.shards._urls"]),
    "idx": (idx, ["wherry.vision.datasets.mnist"]),
}


def instrument(module):
    """Its own functions and methods. Importing it again would leave two of each class."""
    owned = [x for x in vars(module).values() if getattr(x, "__module__", "") == module.__name__]
    members = [x for kind in owned if isinstance(kind, type) for x in vars(kind).values()]
    for function in {x for x in owned + members if isinstance(x, types.FunctionType)}:
        atheris.instrument_func(function)


def main():
    target, modules = TARGETS[sys.argv.pop(1)]
    for name, module in list(sys.modules.items()):
        if name in modules or name.rpartition(".")[0] in modules:
            instrument(module)
    warnings.simplefilter("ignore")
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES, used + SPARE_BYTES))
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
