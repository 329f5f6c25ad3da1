"""Printing, sharing memory, and the limits of dtypes, against PyTorch."""

import numpy as np
import pytest
import torch

import wherry

rng = np.random.default_rng(0)
ARRAYS = [
    np.float32(1.5),
    np.zeros(3, np.float32),
    np.array([True, False]),
    np.array([[1, -200], [30, 4]]),
    np.arange(40, dtype=np.int16),
    np.array([1, np.nan, -np.inf, 0], np.float32),
    np.array([0.5, np.nan, np.inf, -0.0], np.float16),
    np.array([1e-5, 1.0]),
    np.array([1, 2e9], np.float32),
    np.zeros((0, 3), np.int64),
    np.zeros(0, np.float32),
    np.arange(24.0).reshape(2, 3, 4).T,
    rng.uniform(1, 9, 16),
    rng.normal(size=2000).astype(np.float32),
    rng.uniform(-9, 9, (7, 2, 100)),
]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype}{array.shape}")
@pytest.mark.parametrize("options", [{}, {"profile": "short"}, {"precision": 7, "linewidth": 200}])
def test_printing(array, options):
    texts = []
    for lib in wherry, torch:
        lib.set_printoptions(**options)
        texts.append(repr(lib.tensor(array, requires_grad=array.dtype == np.float32)))
        lib.set_printoptions(profile="default")
    assert texts[0].replace("wherry.", "torch.") == texts[1]


@pytest.mark.parametrize("name", ["bool", "uint8", "int32", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize(("lender", "borrower"), [(wherry, torch), (torch, wherry)])
def test_dlpack(lender, borrower, name):
    lent = lender.eye(3, 4, dtype=getattr(lender, name)).t()[1:]
    borrowed = borrower.from_dlpack(lent)
    assert (borrowed.dtype, borrowed.tolist()) == (getattr(borrower, name), lent.tolist())
    borrowed.fill_(1)
    assert lent.tolist() == [[1, 1, 1]] * 3


@pytest.mark.parametrize(
    ("kind", "name"),
    [("finfo", name) for name in ("float16", "bfloat16", "float32", "float64")]
    + [("iinfo", name) for name in ("uint8", "int8", "int16", "int32", "int64")],
)
def test_limits(kind, name):
    ours, theirs = (getattr(lib, kind)(getattr(lib, name)) for lib in (wherry, torch))
    for field in dir(theirs):
        assert field.startswith("_") or getattr(ours, field) == getattr(theirs, field), field
