"""By default a pickle runs nothing, and a damaged one gives an error that names the cause."""

import argparse
import io
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import wherry
from pickle_makers import FLOATS, Call, archive, containers_of, load_in_cpp, opcodes, tensor
from wherry import serialization

FOREIGN = Path(__file__).parents[1] / "io" / "foreign"
READERS = pytest.mark.parametrize("load", [wherry.load, load_in_cpp])


@READERS
def test_the_tensor_that_these_tests_damage_is_sound(load, tmp_path):
    (tmp_path / "file").write_bytes(archive(tensor(1, (2,), (2,))))
    assert load(tmp_path / "file").tolist() == [1, 3]


FAULTS = {
    "offset 1 does not fit its storage of 4": archive(tensor(offset=1)),
    "offset -1 does not fit": archive(tensor(offset=-1)),
    r"shape \[5\].* does not fit": archive(tensor(shape=(5,))),
    r"strides \[2\].* does not fit": archive(tensor(strides=(2,))),
    r"strides \[-1\].* does not fit": archive(tensor(offset=3, strides=(-1,))),
    r"strides \[\].* does not fit": archive(tensor(strides=())),
    r"strides \[4611686018427387904\]": archive(tensor(shape=(5,), strides=(2**62,))),
    "offset 9223372036854775807": archive(tensor(offset=2**63 - 1)),
    "negative size": archive(tensor(shape=(-4,))),
    "too many elements": archive(tensor(shape=(2**40, 2**40), strides=(0, 0))),
    "16 bytes for 1099511627776 elements": archive(tensor(count=2**40)),
    "16 bytes for 4 elements of .*float64": archive(tensor(kind=b"Double")),
    "no 'data/1'": archive(tensor(key="1")),
    "torch.QInt8Storage": archive(tensor(kind=b"QInt8")),
    "checksum of '.*data/0' does not match": archive(tensor()).replace(FLOATS, FLOATS[::-1]),
    "cut short": archive(tensor())[:-30],
    "TorchScript": archive(tensor(), **{"constants.pkl": b""}),
    "big-endian": archive(tensor(), byteorder=b"big"),
    "nest": archive(b"})" + b"\x85" * 100_000 + b"Ns"),
    "opcode 255": archive(b"\xff"),
}


@READERS
@pytest.mark.parametrize("cause", FAULTS)
def test_the_error_names_the_file_and_the_cause(cause, load, tmp_path):
    (tmp_path / "weights").write_bytes(FAULTS[cause])
    with pytest.raises(RuntimeError, match=f"weights': .*{cause}"):
        load(tmp_path / "weights")


def test_cpp_refuses_a_pickle_that_would_grow_without_bound(tmp_path):
    (tmp_path / "file").write_bytes(archive(b")" + b"q\0h\0\x86" * 50))
    with pytest.raises(RuntimeError, match="repeats its values"):
        load_in_cpp(tmp_path / "file")


@READERS
def test_any_byte_but_zero_is_true(load, tmp_path):
    (tmp_path / "file").write_bytes(archive(tensor(5, (3,), kind=b"Bool", count=16)))
    assert load(tmp_path / "file").int().tolist() == [0, 1, 1]


@pytest.mark.parametrize("name", ["from_gpu.pt", "before_1.6.pt", "protocol_2.pdtensors"])
def test_no_cut_goes_unnoticed(name):
    good = (FOREIGN / name).read_bytes()
    for length in range(len(good) - 1, 0, -len(good) // 100):
        with pytest.raises(RuntimeError, match="cannot load '<BytesIO>'"):
            wherry.load(io.BytesIO(good[:length]), "cpu")


def test_an_archive_is_right_or_refused_whatever_byte_is_damaged():
    good = (FOREIGN / "from_gpu.pt").read_bytes()
    for at, byte in enumerate(good):
        damaged = io.BytesIO(good[:at] + bytes([byte ^ 0xFF]) + good[at + 1 :])
        try:
            assert wherry.load(damaged, "cpu")["weight"].tolist() == [1, 2]
        except RuntimeError as error:
            assert "cannot load '<BytesIO>'" in str(error)


def test_a_function_that_is_not_listed_is_refused_by_name_and_never_runs(tmp_path):
    folder = str(tmp_path / "made")
    calls = {
        "posix.mkdir": Call(os.mkdir, folder),
        "builtins.eval": Call(eval, f"__import__('os').mkdir({folder!r})"),
    }
    for name, call in calls.items():
        for contents in containers_of(opcodes([call])):
            with pytest.raises(pickle.UnpicklingError, match=name):
                wherry.load(io.BytesIO(contents))
    assert os.listdir(tmp_path) == []
    wherry.load(io.BytesIO(archive(opcodes(calls["posix.mkdir"]))), weights_only=False)
    assert os.listdir(tmp_path) == ["made"]


REFUSED = {
    "torch.load, which is not on the list": b"ctorch\nload\n",
    "torch.hub.load, which Wherry lacks": b"ctorch.hub\nload\n",
    "attributes of a type": b"ccollections\nCounter\n" + opcodes((None, {"a": 1})) + b"b",
    "attributes of a function": b"c_codecs\nencode\n" + opcodes({"a": 1}) + b"b",
    "encode for 'idna'": b"c_codecs\nencode\n" + opcodes(("a", "idna")) + b"R",
    "dtype object": opcodes(np.array([None])),
    "not callable": b"cnumpy\nndarray\n" + opcodes(((1,), "O", b"12345678")) + b"R",
    "has 8 bytes": opcodes(np.zeros(1)).replace(b"K\1K\1\x85", b"K\1K\2\x85"),
    "TypeError": opcodes(Call(bytearray, 2**40)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_listed_cannot_be_misused(cause):
    with pytest.raises(RuntimeError, match=cause):
        wherry.load(io.BytesIO(archive(REFUSED[cause])))


def test_safe_globals_come_and_go():
    settings = argparse.Namespace(rate=0.1)
    contents = archive(opcodes(settings))
    serialization.add_safe_globals([argparse.Namespace])
    with serialization.safe_globals([argparse.Namespace, (dict, "old.Table")]):
        assert wherry.load(io.BytesIO(archive(b"cold\nTable\n)R"))) == {}
    assert serialization.get_safe_globals() == [argparse.Namespace]
    assert wherry.load(io.BytesIO(contents)) == settings
    serialization.clear_safe_globals()
    with pytest.raises(pickle.UnpicklingError, match="argparse.Namespace.*add_safe_globals"):
        wherry.load(io.BytesIO(contents))
    with pytest.raises(TypeError, match="not 'argparse.Namespace'"):
        serialization.add_safe_globals(["argparse.Namespace"])
