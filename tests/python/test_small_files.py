"""A small file takes little time and memory, whatever it claims. `make fuzz` looks for more."""

import contextlib
import io
import json
import pickle
import resource
import struct
import tarfile
import zipfile

import numpy as np
import pytest

import wherry
from pickle_makers import archive, containers_of, load_in_cpp, opcodes, tensor
from shard_makers import tar_bytes
from wherry import shards as wds
from wherry import static
from wherry.shards import tenbin
from wherry.vision.datasets.mnist import read_image_file

# Each of these stands for 2**50 items.
TUPLES = b")" + b"q\0h\0\x86" * 50
LISTS = b"]" + b"q\0" + b"0](h\0h\0eq\0" * 50
EXPANDED = tensor(shape=(2**50,), strides=(0,))
HOLLOW_ARRAY = opcodes(np.empty((2**50, 0)))


@contextlib.contextmanager
def little_memory():
    usual = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (600 << 20), usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


@pytest.fixture
def file_of(tmp_path):
    def write(contents):
        (tmp_path / "file").write_bytes(contents)
        return tmp_path / "file"

    with little_memory():
        yield write


def call(name, *arguments, opcode=b"R"):
    return b"c%s\n%s\n(%st%s" % (*name.encode().rsplit(b".", 1), b"".join(arguments), opcode)


def tar_header(name, size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def recompressed(contents, method):
    plain = zipfile.ZipFile(io.BytesIO(contents))
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as packed:
        for name in plain.namelist():
            packed.writestr(name, plain.read(name))
    return file.getvalue()


ARRAY = call("numpy.core.multiarray._reconstruct", b"NNN")
BYTES = opcodes(np.dtype("u1"))
PICKLES = {
    "a key": (b"}" + TUPLES + b"Ns", "its keys have over"),
    "keys": (b"}(" + TUPLES + b"Nu", "its keys have over"),
    "an old dict": (b"(" + TUPLES + b"Nd", "its keys have over"),
    "members": (b"\x8f(" + TUPLES + b"\x90", "its keys have over"),
    "a frozen set": (b"(" + TUPLES + b"\x91", "its keys have over"),
    "sets in tuples": (b")" + b"q\0000(h\0N\x86h\0\x85\x91" * 50, "its keys have over"),
    "a set's list": (call("builtins.set", b"]" + TUPLES + b"a"), "its keys have over"),
    "pairs": (call("collections.OrderedDict", b"]" + TUPLES + b"N\x86a"), "its keys have over"),
    "an old call": (b"(" + TUPLES + b"\x85ibuiltins\nset\n", "its keys have over"),
    "a storage's id": (b"(NN" + TUPLES + b"NNtQ", "over 1000 items"),
    "a device": (call("torch.device", LISTS), "over 1000 items"),
    "an encoding": (call("_codecs.encode", b"N", LISTS), "over 1000 items"),
    "an array's state": (ARRAY + b"()" + LISTS + b"NC\0tb", "over 1000 items"),
    "an array's shape": (ARRAY + b"(" + opcodes(("a", 2**40)) + BYTES + b"NC\0tb", "valid shape"),
    "a tensor counted": (call("collections.Counter", EXPANDED), "from a Tensor"),
    "a new Size": (call("torch.Size", EXPANDED, opcode=b"\x81"), "from a Tensor"),
    "a keyword": (b"ctorch\nSize\n)}" + opcodes("sizes") + EXPANDED + b"s\x92", "from a Tensor"),
    "a tensor as a pair": (call("collections.OrderedDict", b"]" + EXPANDED + b"a"), "no pairs"),
    "a tensor as arguments": (b"ctorch\nSize\n" + EXPANDED + b"R", "no arguments"),
    "an array as arguments": (b"ctorch\nSize\n" + HOLLOW_ARRAY + b"R", "no arguments"),
    "a new tensor": (call("torch.Tensor", LISTS), "Tensor with arguments"),
    "a tensor's items": (tensor() + EXPANDED + b"K\0s", "items of a Tensor"),
    "appended bytes": (call("builtins.bytearray") + b"(" + EXPANDED + b"e", "items of a bytearray"),
    "a tensor's attributes": (
        tensor() + tensor(shape=(2**50, 2), strides=(0, 0)) + b"b",
        "no dict",
    ),
    "a slot": (tensor() + b"N}" + opcodes("real") + LISTS + b"s\x86b", "real for a slot"),
    "a subclass": (
        call("torch._tensor._rebuild_from_type_v2", b"ctorch\nSize\nN", EXPANDED, b"\x85N"),
        "from what is no tensor",
    ),
}


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_cannot_ask_for_endless_work(name, file_of):
    body, cause = PICKLES[name]
    with pytest.raises(RuntimeError, match=f"cannot load .*{cause}"):
        wherry.load(file_of(archive(body)))


@pytest.mark.parametrize("body", [TUPLES, LISTS], ids=["tuples", "lists"])
def test_containers_that_are_only_held_stay_shared(body, file_of):
    for contents in containers_of(body):
        first, second = wherry.load(file_of(contents))
        is_shared = first is second  # A failed assertion would print them.
        assert is_shared


@pytest.mark.parametrize("load", [wherry.load, load_in_cpp])
def test_an_expanded_tensor_is_negated_in_its_storage(load, file_of):
    marked = tensor(1, (2**50, 2), (0, 2), marks=[{"neg": True}])
    assert load(file_of(archive(marked)))[-1].tolist() == [-1, -3]


CLAIMS = {
    **{
        f"opcode {opcode!r}": b"\x80\4" + opcode + struct.pack("<Q", 2**31 - 1) + b"a"
        for opcode in (pickle.BINBYTES8, pickle.BINUNICODE, pickle.FRAME, pickle.LONG4)
    },
    "a long name": tar_header("a", 2**32, tarfile.GNUTYPE_LONGNAME) + bytes(1024),
    "a negative size": tar_header("a", 0) + tar_header("b", -512) + bytes(1024),
    "Paddle's slices": b"\x80\2}"
    + opcodes("a")
    + LISTS
    + b"s"
    + opcodes("UnpackBigParamInfor@@")
    + opcodes({"w": {"slices": ["a"], "OriginShape": (1,)}})
    + b"s.",
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_stream_gets_no_memory_on_its_word(name, file_of):
    with pytest.raises(RuntimeError, match="cannot load") as refusal:
        wherry.load(file_of(CLAIMS[name]))
    assert "Memory" not in str(refusal.value)


@pytest.mark.parametrize("load", [wherry.load, load_in_cpp])
def test_the_members_of_a_zip_cannot_share_their_bytes(load, file_of):
    with zipfile.ZipFile(file := io.BytesIO(archive(tensor(), big=bytes(999))), "a") as zipped:
        zipped.writestr("folder/version", b"3")
        zipped.filelist.append(zipped.getinfo("folder/big"))
    with pytest.raises(RuntimeError, match="members claim more bytes than it has"):
        load(file_of(file.getvalue()))


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_only_deflate_is_inflated(method, file_of):
    sound = archive(tensor())
    assert wherry.load(file_of(recompressed(sound, zipfile.ZIP_DEFLATED))).tolist() == [0, 1, 2, 3]
    with pytest.raises(RuntimeError, match="not with deflate"):
        wherry.load(file_of(recompressed(sound, method)))
    with pytest.raises(wds.DecodingError, match="not with deflate"):
        wds.Decoder([])({"npz": recompressed(sound, method)})


def test_a_shard_gets_memory_as_its_bytes_arrive(file_of):
    def read(contents):
        return list(wds.WebDataset(file_of(contents), shardshuffle=False))

    with pytest.raises(wds.ShardError, match="cut short inside a.bin"):
        read(tar_header("a.bin", 2**30) + bytes(1024))
    large = np.random.default_rng(0).bytes((16 << 20) + 3)
    assert read(tar_bytes([("a.bin", large), ("a.txt", b"after")]))[0]["bin"] == large


def test_a_shard_of_weights_is_read_once_however_it_is_spelled(tmp_path):
    weight = wherry.ones(2)
    wherry.save({"a": weight, "b": weight}, tmp_path / "shard")
    (tmp_path / "index").write_text(json.dumps({"weight_map": {"a": "shard", "b": ".//shard"}}))
    state = wherry.load(tmp_path / "index")
    assert state["a"].data_ptr() == state["b"].data_ptr()


@pytest.mark.parametrize(
    ("sound", "damaged"),
    [(b"name", b"\xffame"), (struct.pack("<2q", 7, 9), struct.pack("<2q", 2**62, 2**62))],
)
def test_tenbin_names_itself_in_every_refusal(sound, damaged):
    contents = tenbin.encode_buffer([np.empty((0, 7, 9))], ["name"])
    with pytest.raises(ValueError, match="tenbin: an array's header is damaged"):
        tenbin.decode_buffer(contents.replace(sound, damaged))


def test_an_empty_idx_file_cannot_claim_absurd_images(file_of):
    with pytest.raises(RuntimeError, match="is damaged"):
        read_image_file(file_of(struct.pack(">4I", 0x803, 0, 2**32 - 1, 2**32 - 1)))


def rewritten(path, function, inputs, change):
    static.save_inference_model(path, static.capture(function, inputs))
    change(file := wherry.load(path))
    wherry.save(file, path)
    return path


def test_a_program_cannot_take_a_number_for_an_input(tmp_path):
    def change(file):
        file["nesting"] = file["nesting"].replace('["tensor"]', '["number"]', 1)

    path = rewritten(tmp_path / "model", lambda x: -x, [wherry.ones(1)], change)
    with pytest.raises(ValueError, match="nesting of its tensors cannot be read"):
        static.load_inference_model(path)
