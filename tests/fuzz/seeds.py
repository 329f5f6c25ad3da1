"""The inputs that each fuzzer starts from, made by Wherry's writers where there is one."""

import bz2
import collections
import gzip
import io
import itertools
import json
import lzma
import pickle
import re
import struct
import tarfile
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import wherry
from op_table import all_rows
from op_table.cases import Case, main_dtypes
from op_table.runner import Runner
from wherry import _core, nn, shards, static
from wherry.shards import tenbin
from wherry.static import InputSpec, _nesting

TESTS = Path(__file__).resolve().parents[1]
TAGS = """
    tuple Size set OrderedDict Counter Parameter ndarray bytes int complex dtype device ndarray.raw
    numpy.scalar
"""
SEPARATOR = b"\n-storage-\n"


def values():
    """One for each part of the formats, since a small input is changed to more effect."""
    grid = wherry.arange(6.0).view(2, 3)
    marked = nn.Parameter(wherry.ones(2))
    marked.note = [1]
    noted = wherry.ones(1)
    noted.note = "a"
    yield from (grid, nn.Linear(2, 1).state_dict(), [marked, marked], noted)
    yield grid.t(), grid[1:, ::2], grid[1, 2].expand(2), grid[2:], grid, grid.detach()
    for dtype in wherry.bool, wherry.int16, wherry.bfloat16, wherry.complex64, wherry.complex128:
        yield {"x": wherry.ones(2, dtype=dtype), "dtype": dtype}
    yield [None, True, -(2**40), 300, 0.1, float("nan"), float("-inf"), "é", {(1, 2): ()}]
    yield wherry.Size([2]), wherry.device("cuda:1"), collections.Counter({"a": 1, 2: 3})
    yield 2**70, 1j, b"bytes", bytearray(b"more"), {1}, frozenset([(2,)])
    yield from (np.ones((2, 1)).T, np.ones(2, ">u4"), np.array(["a"]), np.float32(1))
    yield np.array([1], "datetime64[s]")


def saved(value, name, **options):
    file = io.BytesIO()
    file.name = name
    wherry.save(value, file, **options)
    return file.getvalue()


def unframed(file):
    """The form in which the fuzzers take safetensors."""
    end = 8 + struct.unpack_from("<Q", file)[0]
    return file[8:end] + b"\0" + file[end:]


def tags():
    """Each tag also stands on each kind of value, which a change of bytes would seldom arrange."""
    yield from (unframed(saved(value, "a.safetensors")) for value in values())
    byte = wherry.ones(1, dtype=wherry.uint8)
    nodes = [None, 1, "f4", [], ["u1", "01"], ["u1", [1], byte], [byte, [[]]], {"entries": [1, 2]}]
    nodes += [byte, wherry.ones(0, 2**40), wherry.ones((), dtype=wherry.bfloat16)]
    for tag, node in itertools.product(TAGS.split(), nodes):
        _core.save_node((tag, node), (file := io.BytesIO()).write)
        yield unframed(file.getvalue())


def checkpoint():
    yield from tags()
    yield saved({"weight": wherry.ones(2)}, "a.safetensors")
    entries = {"a": ("U8", [1], [0, 1]), "b": ("F32", [1, 2], [1, 9]), "c": ("BOOL", [], [9, 10])}
    keys = "dtype", "shape", "data_offsets"
    header = {name: dict(zip(keys, entry)) for name, entry in entries.items()}
    yield json.dumps(header).encode() + b"\0" + bytes(range(10))
    yield json.dumps({"weight_map": {"weight": "a.safetensors", "bias": "./b/c"}}).encode()


def unzipped(file):
    archive = zipfile.ZipFile(io.BytesIO(file))
    members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    storages = [members[key] for at in range(len(members)) if (key := f"data/{at}") in members]
    return SEPARATOR.join([members["data.pkl"], *(storages or [b""])])


def pytorch_archive(protocols=(2,)):
    for protocol in protocols:
        for value in values():
            yield unzipped(saved(value, "a.pt", pickle_protocol=protocol))
    # PyTorch's mark for a negation and a conjugation that it has put off.
    marks = pickle.dumps({"neg": True, "conj": True}, 2)[2:-1]
    start, end, rest = unzipped(saved(wherry.tensor([1j]).expand(2), "a.pt")).rpartition(b"tq")
    yield start + marks + end + rest
    yield saved(wherry.ones(2), "a.pt")
    yield (TESTS / "io/foreign/from_gpu.pt").read_bytes()


def in_early_formats():
    """A tensor in PyTorch's stream of pickles, and one in its tar."""
    kind, elements = b"ctorch\nFloatStorage\n", struct.pack("<q2f", 2, 1, 2)
    head = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}))
    storage = b"(U\7storage" + kind + b"U\1aU\3cpuK\2U\1bK\0K\2\x87tQ"
    tensor = b"\x80\2ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\0K\2\x85K\1\x85tR."
    yield head + tensor + pickle.dumps(["a"], 2) + elements
    members = {
        "storages": b"K\1.K\1U\3cpu" + kind + b"\x87." + elements + b"](K\2K\1K\0K\2ta.",
        "tensors": b"K\1.K\3K\2N\x87." + struct.pack("<i4x3q", 1, 2, 1, 0),
        "pickle": b"U\1" + b"3Q.",
    }
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    yield trimmed(file.getvalue())


def pickles():
    yield from pytorch_archive(protocols=(2, 4, 5))
    yield from in_early_formats()
    for name in "outputs.pdtensors", "protocol_2.pdtensors":
        yield (TESTS / "io/foreign" / name).read_bytes()
    table = {"w": {"OriginShape": (1, 2), "slices": ["a", "b"]}}
    yield pickle.dumps({"a": np.ones(1), "b": np.ones(1), "UnpackBigParamInfor@@": table}, 2)
    plain = zipfile.ZipFile(io.BytesIO(saved(wherry.ones(2), "a.pt")))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in plain.namelist():
            archive.writestr(name, plain.read(name))
    yield file.getvalue()


def trimmed(tar):
    """With no more zeros than its end mark needs."""
    length = len(tar.rstrip(b"\0"))
    return tar[: length + -length % 512 + 1024]


def tar():
    for layout in tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT:
        for keys in ["a"], ["d/é", "b"], ["folder/" * 16 + "long"]:
            with shards.TarWriter(file := io.BytesIO(), mtime=0, format=layout) as writer:
                for key in keys:
                    writer.write({"__key__": key, "cls": 1, "A.txt": "some more text"})
            yield (shard := trimmed(file.getvalue()))
    for compress in gzip.compress, bz2.compress, lambda data: lzma.compress(data, preset=0):
        yield compress(shard)
    yield gzip.compress(shard[:700]) + gzip.compress(shard[700:]) + bytes(9)
    # What only other programs write.
    for layout in tarfile.GNU_FORMAT, tarfile.PAX_FORMAT:
        for kind, fields in (b"S", {}), (b"5", {}), (b"0", {"GNU.sparse.name": "b.c", "size": "0"}):
            member = tarfile.TarInfo("a.b")
            member.type, member.pax_headers = kind, fields
            yield member.tobuf(layout) * 2 + bytes(1024)


def stored(function, inputs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program")
        static.save_inference_model(path, static.capture(function, inputs))
        return unframed(path.read_bytes())


class Doubled(wherry.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x


def models():
    """A small program for each pass and each kind of node."""
    rows, images = InputSpec([None, 2], example=wherry.ones(4, 2)), wherry.ones(1, 2, 3, 3)
    weight, bias, count = wherry.ones(2, 2), wherry.ones(2), wherry.zeros(())
    linear, norm = nn.Linear(2, 2), nn.BatchNorm2d(2).eval()
    first, second = nn.Conv2d(2, 2, 3, padding="same"), nn.Conv2d(2, 2, 1, groups=2)
    yield lambda x: (x @ weight.T + bias).relu_() + x, [rows]
    yield lambda x: nn.functional.gelu(linear(nn.functional.dropout(x, training=False))), [rows]
    yield lambda x: norm(first(x)), [images]
    yield lambda x: (second(first(x).relu()) + x).view(-1), [images]
    yield lambda x: Doubled.apply(x * x.sigmoid()).exp() * x, [rows]
    yield lambda x: (count.add_(1), bias[:1], x[: x.shape[0] // 2] / x.numel()), [rows]
    yield lambda x: x if x.shape[0] > 2 else -x, [rows]
    yield lambda x: static.cond(x.sum() > 0, lambda: linear(x), lambda: x + bias), [rows]
    yield lambda x: static.while_loop(lambda y: y.sum() < 20, lambda y: (2 * y,), [x]), [rows]


class RowWriter(Runner):
    """Stores a row of the op table whose later tensors are constants, so that they stay valid."""

    def __init__(self):
        super().__init__(wherry)
        self.files = {}

    def call(self, row, tensors):
        def function(*fed):
            results = Runner.call(self, row.but(random=False), [*fed, *tensors[1:]])
            return [x for x in results if isinstance(x, wherry.Tensor)]

        file = stored(function, tensors[:1])
        ops = frozenset(re.findall(rb'"op\\"\],\[\\"name\\",\\"([\w.]+)', file))
        self.files.setdefault(ops, file)
        return []


def program():
    yield from (stored(*model) for model in models())
    yield unframed((TESTS / "program/version_1.wherry").read_bytes())
    writer = RowWriter()
    for row in all_rows():
        if not row.raises:
            writer.run(row, Case(main_dtypes(row)[0]), grad=False)
    yield from writer.files.values()


def arrays():
    yield tenbin.encode_buffer([np.ones((2, 3), "f4"), np.int8(3)], ["first", "é"])
    yield tenbin.encode_buffer([np.ones((0, 2, 1), "u8")])


def nesting():
    x, record = wherry.ones(1), collections.namedtuple("Pair", "a b")
    for value in (x, x), [x, None, {"k": x, 1: 0.5}], record(x, ("text", x)):
        nest = _nesting.flatten(value, "", [])
        yield _nesting.encode({"first": nest}, nest).encode()


def urls():
    return b"a-{00..03}.tar::b{x,y{1..9..4}}", b"http://[::1]/{a..c}\\{${X}", b"{-2..2}{q}"


def idx():
    images = struct.pack(">4I", 0x803, 2, 1, 2) + bytes(4)
    return images, gzip.compress(images), struct.pack(">2I", 0x801, 3) + bytes(3)
