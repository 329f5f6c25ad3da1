"""These tests run on the plug-in of examples/opencl, which WHERRY_PLUGINS must name."""

import os

import pytest

import wherry

# Two of PoCL's devices: one that works on the caller's thread, and one with threads of its own.
os.environ["POCL_DEVICES"] = "basic pthread"


@pytest.fixture(autouse=True)
def _with_fallback():
    with wherry.plugins.fallback("allow"):
        yield


@pytest.fixture
def without_fallback(_with_fallback):
    with wherry.plugins.fallback("error"):
        yield
