"""Each limit of docs/limits.md lets through what is at it, and refuses what is just beyond."""

import functools
import gzip
import io
import json
import lzma
import struct
import tarfile
import zlib

import numpy as np
import pytest

import wherry
from pickle_makers import archive, load_in_cpp, opcodes, tensor
from shard_makers import tar_bytes
from wherry import shards as wds
from wherry import static
from wherry.shards import tenbin
from wherry.shards._urls import expand_urls

F = wherry.nn.functional
ONE = wherry.ones(1)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def file_of(contents):
    with open("file", "wb") as file:
        file.write(contents)
    return "file"


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 0)


def framed(header, data=b""):
    text = json.dumps(header).encode()
    return io.BytesIO(struct.pack("<Q", len(text)) + text + data)


def set_threads(count):
    usual = wherry.get_num_threads()
    wherry.set_num_threads(count)
    wherry.set_num_threads(usual)


def set_precision(digits):
    wherry.set_printoptions(precision=digits)
    wherry.set_printoptions(profile="default")


def load_rank(rank):
    wherry.load(framed({"a": {"dtype": "U8", "shape": [1] * rank, "data_offsets": [0, 1]}}, b"x"))


def load_header(size):
    """Only the claim is at the limit, and it is then found to be false."""
    try:
        wherry.load(io.BytesIO(struct.pack("<Q", size) + b"{}"))
    except RuntimeError as error:
        if "cut short" not in str(error):
            raise


def save_nested(depth):
    wherry.save(nested(depth), "file.safetensors")
    assert wherry.load("file.safetensors") == nested(depth)


def load_hashed(items):
    """A tuple of 2**14 - 1 items counts for 2**14 each time that a key holds it."""
    inner = b"(" + b"N" * (2**14 - 1) + b"tq\0" + b"0"
    key = b"(" + b"h\0" * (items // 2**14) + b"N" * (items % 2**14) + b"t"
    wherry.load(io.BytesIO(archive(inner + b"}" + key + b"Ns")))


def load_described(items):
    """The six arguments and a seventh count, and so do the one size and the one stride."""
    marks = {str(key): None for key in range((items - 10) // 2)} | {"a": (None,) * (items % 2 + 1)}
    del marks["0"]
    wherry.load(io.BytesIO(archive(tensor(marks=[marks]))))


def save_branches(depth):
    def branch(x, depth):
        return static.cond(x.sum() > 0, lambda: branch(x, depth - 1), lambda: x) if depth else -x

    static.save_inference_model("model", static.capture(lambda x: branch(x, depth), [ONE]))
    assert static.load_inference_model("model")(ONE).item() == -1


def read_shard(contents, **options):
    return list(wds.WebDataset(file_of(contents), shardshuffle=False, **options))


def read_member(size):
    """Only the claim is at the limit. A larger member is passed over, which takes a sparse file."""
    member = tarfile.TarInfo("a.bin")
    member.size = size
    with open(file_of(member.tobuf()), "ab") as file:
        file.truncate(1024 if size <= 2**30 else 512 + size + -size % 512 + 1024)
    try:
        list(wds.WebDataset("file", shardshuffle=False))
    except wds.ShardError as error:
        if "cut short" not in str(error):
            raise


def read_long_name(size):
    """The size counts the null byte after the name."""
    read_shard(tar_bytes([("a" * (size - 3) + ".b", b"")], format=tarfile.GNU_FORMAT))


def read_xz(code):
    """A dictionary has 2 or 3 times 2**(code // 2 + 11) bytes, so 35 is 768 MiB and 36 is 1 GiB."""
    shard = bytearray(lzma.compress(tar_bytes([("a.b", b"")]), preset=0))
    shard[16] = code
    shard[20:24] = struct.pack("<I", zlib.crc32(shard[12:20]))
    read_shard(shard)


def read_tenbin(rank):
    def chunk(data):
        return struct.pack("<8sq", b"~TenBin~", len(data)) + data + bytes(-len(data) % 64)

    header = struct.pack(f"<8s8sq{rank}q", b"u1", b"", rank, *[1] * rank)
    tenbin.decode_buffer(chunk(header) + chunk(b"x"))


def load_in_cpp_from(body):
    file_of(archive(body))
    load_in_cpp(b"file")


# The limit, something that goes as far as it is told, and a part of the error.
LIMITS = {
    "rank": (64, lambda n: wherry.ones([1] * n), "at most 64 dimensions"),
    "rank of a view": (64, lambda n: wherry.ones([1] * (n - 1))[None], "at most 64 dimensions"),
    "rank of data": (64, lambda n: wherry.tensor(nested(n)), "64"),
    "elements": (2**58, ONE.expand, "too many elements"),
    "elements if empty": (2**58, lambda n: wherry.empty(0, n), "too many elements"),
    "stride": (2**31 - 1, lambda n: F.conv1d(*[ONE.view(1, 1, 1)] * 2, stride=n), "2147483647"),
    "threads": (1024, set_threads, "from 1 to 1024"),
    "precision": (1000, set_precision, "from 0 to 1000"),
    "stored rank": (64, load_rank, "65 dimensions"),
    "header": (100_000_000, load_header, "over the limit of 100000000"),
    "header's depth": (
        8,
        lambda n: wherry.load(framed({"__metadata__": {"a": nested(n - 2)}})),
        "header nests",
    ),
    "saved depth": (64, save_nested, "nests over 64 deep"),
    "index's depth": (
        64,
        lambda n: wherry.load(file_of(json.dumps({"weight_map": {}, "a": nested(n - 1)}).encode())),
        "nests too deeply",
    ),
    "pickled depth in C++": (
        64,
        lambda n: load_in_cpp_from(opcodes(nested(n))),
        "nests too deeply",
    ),
    "pickled bits in C++": (64, lambda n: load_in_cpp_from(opcodes(2 ** (n - 1) - 1)), "64 bits"),
    "tuples' depth": (
        1000,
        lambda n: wherry.load(io.BytesIO(archive(b"N" + b"\x85" * n))),
        "nest over 1000 deep",
    ),
    "hashed items": (2**28, load_hashed, "over 268435456 items"),
    "description": (1000, load_described, "over 1000 items"),
    "branches": (14, save_branches, "nested more than 64 deep"),
    "member": (2**30, read_member, "max_member_bytes is 1073741824"),
    "long name": (2**20, read_long_name, "larger than 1 MiB"),
    "xz dictionary": (35, read_xz, "dictionary needs over 1073741824"),
    "inflated field": (
        999,
        lambda n: wds.Decoder([], max_inflated_bytes=999)({"gz": gzip.compress(bytes(n))}),
        "max_inflated_bytes",
    ),
    "shards": (50, lambda n: expand_urls(f"{{1..{n}}}", max_urls=50), "more than 50 shards"),
    "tenbin's rank": (64, read_tenbin, "65 dimensions"),
    "tenbin's name": (8, lambda n: tenbin.encode_buffer([np.ones(1)], ["a" * n]), "8 bytes"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_where_it_is_said_to_be(name):
    limit, attempt, cause = LIMITS[name]
    attempt(limit)
    with pytest.raises((RuntimeError, TypeError, ValueError, wds.DecodingError), match=cause):
        attempt(limit + 1)


def test_too_many_pieces_are_refused_before_one_is_made():
    with pytest.raises(RuntimeError, match="cannot make 268435457 pieces"):
        ONE.expand(2**28 + 1).unbind()


def test_a_header_that_no_reader_would_take_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="has room for 100000000"):
        wherry.save("a" * 100_000_000, "file")
    assert list(tmp_path.iterdir()) == []


def test_a_sample_holds_four_of_the_largest_members():
    members = [(f"a.{field}", bytes(199_000)) for field in range(5)]
    read_shard(tar_bytes(members[:4]), max_member_bytes=200_000)
    with pytest.raises(wds.ShardError, match="four times max_member_bytes"):
        read_shard(tar_bytes(members), max_member_bytes=200_000)


def test_cpp_bounds_the_values_that_a_pickle_repeats():
    def repeating(count):
        return b"](" + b"(" + b"N" * 1023 + b"tq\0" + b"h\0" * (count - 1) + b"e"

    load_in_cpp_from(repeating(1036))
    with pytest.raises(RuntimeError, match="repeats its values too often"):
        load_in_cpp_from(repeating(1037))


@pytest.mark.parametrize("text", ["{" * 2000 + "}" * 2000, "{1..1}" * 2000], ids=["deep", "long"])
def test_braces_stop_where_python_would(text):
    with pytest.raises(ValueError, match="too many braces"):
        expand_urls(text)
