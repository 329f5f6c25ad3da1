"""Python against tests/optim/twin/main.cc: the same keys and bits, and each other's files."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wherry
from wherry import optim
from wherry.optim import lr_scheduler

ROOT = Path(__file__).resolve().parents[2]
CHANGED = {
    "SGD": {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "maximize": True},
    "Momentum": {"nesterov": True, "weight_decay": 0.1, "rescale_grad": 2},
    "Adam": {"betas": (0.5, 0.6), "weight_decay": 0.1, "amsgrad": True},
    "AdamW": {"lr": 0.1, "eps": 0.01, "maximize": True},
    "LAMB": {"grad_averaging": False, "max_grad_norm": None, "trust_clip": True},
}
HINTS = {"capturable", "differentiable", "foreach", "fused"}


def twin(*arguments):
    program = ROOT / os.environ.get("WHERRY_BUILD_DIR", "build") / "tests" / "optim_twin"
    subprocess.run([program, *arguments], check=True)


def train(name, saved=None):
    wherry.manual_seed(5)
    weight = wherry.randn(5, 3, requires_grad=True)
    bias = wherry.randn(5, requires_grad=True)
    x = wherry.randn(7, 3)
    optimizer = getattr(optim, name)([{"params": weight}, {"params": bias, **CHANGED[name]}])
    parts = {
        "optimizer": optimizer,
        "warmup": lr_scheduler.CosineWarmupLR(optimizer, 2, 12, 0, 0.1, [7], [0.5]),
        "annealing": lr_scheduler.CosineAnnealingLR(optimizer, 20, 1e-5),
    }
    if saved:
        weight.detach().copy_(saved["weight"].detach())
        bias.detach().copy_(saved["bias"].detach())
        for key, part in parts.items():
            part.load_state_dict(saved[key])
    for _ in range(5):
        optimizer.zero_grad()
        wherry.nn.functional.linear(x, weight, bias).tanh().sum().backward()
        wherry.nn.utils.clip_grad_norm_([weight, bias], 3)
        for part in parts.values():
            part.step()
    return {"weight": weight, "bias": bias} | {k: part.state_dict() for k, part in parts.items()}


def bits(value):
    if isinstance(value, wherry.Tensor):
        return value.dtype, value.shape, value.detach().numpy().tobytes()
    if isinstance(value, dict):
        return {key: bits(item) for key, item in value.items() if key not in HINTS}
    return [bits(item) for item in value] if isinstance(value, list) else value


@pytest.fixture(scope="module")
def from_cpp(tmp_path_factory):
    """Five steps of C++, and five more that it took after five of Python."""
    folder = tmp_path_factory.mktemp("twin")
    wherry.save({name: train(name) for name in CHANGED}, folder / "python")
    twin("train", folder / "fresh")
    twin("train", folder / "resumed", folder / "python")
    return wherry.load(folder / "fresh"), wherry.load(folder / "resumed")


def test_every_optimizer_has_a_twin(from_cpp):
    assert set(from_cpp[0]) == set(optim.__all__) - {"Optimizer", "lr_scheduler"}


@pytest.mark.parametrize("name", CHANGED)
def test_both_languages_give_the_same_keys_and_bits(from_cpp, name):
    assert bits(from_cpp[0][name]) == bits(train(name))


@pytest.mark.parametrize("name", CHANGED)
def test_each_language_resumes_the_other(from_cpp, name):
    assert bits(from_cpp[1][name]) == bits(train(name, from_cpp[0][name]))


def test_cpp_keeps_the_types_that_only_python_has(tmp_path):
    weight = wherry.nn.Parameter(wherry.ones(2))
    value = {(1, "a"): [2**70, b"xy", {3}, np.arange(3, dtype=np.uint32), weight, weight.detach()]}
    wherry.save(value, tmp_path / "python")
    twin("copy", tmp_path / "cpp", tmp_path / "python")
    assert (tmp_path / "cpp").read_bytes() == (tmp_path / "python").read_bytes()
