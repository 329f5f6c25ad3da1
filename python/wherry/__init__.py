"""Wherry: an eager autograd tensor library with PyTorch's API."""

import importlib as _importlib
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from wherry import _tensor as _tensor
from wherry import autograd as autograd
from wherry._arrays import *
from wherry._compat import imports as _imports
from wherry._complex import *
from wherry._core import *
from wherry._core import __version__ as __version__
from wherry._core import is_anomaly_enabled as is_anomaly_enabled
from wherry._creation import *
from wherry._defaults import *
from wherry._free_arithmetic import *
from wherry._functions import *
from wherry._layout import *
from wherry._queries import *
from wherry._settings import *
from wherry._size import Size as Size
from wherry._storage import UntypedStorage as UntypedStorage
from wherry._storage import is_storage as is_storage
from wherry._typed_constructors import *
from wherry.autograd._modes import enable_grad as enable_grad
from wherry.autograd._modes import inference_mode as inference_mode
from wherry.autograd._modes import is_grad_enabled as is_grad_enabled
from wherry.autograd._modes import is_inference_mode_enabled as is_inference_mode_enabled
from wherry.autograd._modes import no_grad as no_grad
from wherry.autograd._modes import set_grad_enabled as set_grad_enabled

newaxis = None
legacy_contiguous_format = contiguous_format  # noqa: F405

_LAZY_MODULES = (
    "accelerator",
    "amp",
    "backends",
    "compiler",
    "cpu",
    "cuda",
    "distributed",
    "distributions",
    "fft",
    "func",
    "fx",
    "hub",
    "jit",
    "linalg",
    "metrics",
    "mps",
    "multiprocessing",
    "nn",
    "onnx",
    "ops",
    "optim",
    "overrides",
    "plugins",
    "profiler",
    "random",
    "return_types",
    "serialization",
    "shards",
    "special",
    "static",
    "testing",
    "train",
    "types",
    "utils",
    "version",
    "vision",
    "xpu",
)
_LAZY_FUNCTIONS = {
    "GradScaler": "amp",
    "_assert": "compiler",
    "autocast": "amp",
    "compile": "compiler",
    "draw": "_drawing",
    "finfo": "_limits",
    "get_float32_matmul_precision": "backends._flags",
    "iinfo": "_limits",
    "load": "serialization",
    "save": "serialization",
    "set_float32_matmul_precision": "backends._flags",
    "summary": "_summary",
    "vmap": "func",
}
_LAZY_GROUPS = {
    "_compat.internals": """_assert_async _check _shape_as_tensor _softmax_backward_data
        _weight_norm fill is_inference norm_except_dim""",
    "_layer_kernels": """adaptive_avg_pool1d alpha_dropout avg_pool1d batch_norm
        binary_cross_entropy_with_logits constant_pad_nd convolution embedding
        feature_alpha_dropout grid_sampler group_norm instance_norm kl_div""",
    "amp._switches": """clear_autocast_cache get_autocast_cpu_dtype get_autocast_gpu_dtype
        is_autocast_cache_enabled is_autocast_cpu_enabled set_autocast_cache_enabled
        set_autocast_cpu_dtype set_autocast_cpu_enabled set_autocast_dtype set_autocast_enabled
        set_autocast_gpu_dtype""",
}
_LAZY_FUNCTIONS |= {name: home for home, names in _LAZY_GROUPS.items() for name in names.split()}

# A type checker sees the lazy names, and no `__getattr__` that would make it accept any other.
if _typing.TYPE_CHECKING:
    from wherry import accelerator as accelerator
    from wherry import amp as amp
    from wherry import backends as backends
    from wherry import compiler as compiler
    from wherry import cpu as cpu
    from wherry import cuda as cuda
    from wherry import distributed as distributed
    from wherry import distributions as distributions
    from wherry import fft as fft
    from wherry import func as func
    from wherry import fx as fx
    from wherry import hub as hub
    from wherry import jit as jit
    from wherry import linalg as linalg
    from wherry import metrics as metrics
    from wherry import mps as mps
    from wherry import multiprocessing as multiprocessing
    from wherry import nn as nn
    from wherry import onnx as onnx
    from wherry import ops as ops
    from wherry import optim as optim
    from wherry import overrides as overrides
    from wherry import plugins as plugins
    from wherry import profiler as profiler
    from wherry import random as random
    from wherry import return_types as return_types
    from wherry import serialization as serialization
    from wherry import shards as shards
    from wherry import special as special
    from wherry import static as static
    from wherry import testing as testing
    from wherry import train as train
    from wherry import types as types
    from wherry import utils as utils
    from wherry import version as version
    from wherry import vision as vision
    from wherry import xpu as xpu
    from wherry._drawing import draw as draw
    from wherry._layer_kernels import *
    from wherry._limits import finfo as finfo
    from wherry._limits import iinfo as iinfo
    from wherry._summary import summary as summary
    from wherry.amp import GradScaler as GradScaler
    from wherry.amp import autocast as autocast
    from wherry.amp._switches import *
    from wherry.backends._flags import get_float32_matmul_precision as get_float32_matmul_precision
    from wherry.backends._flags import set_float32_matmul_precision as set_float32_matmul_precision
    from wherry.compiler import compile as compile
    from wherry.func import vmap as vmap
    from wherry.serialization import load as load
    from wherry.serialization import save as save
else:

    def __getattr__(name: str) -> object:
        """Import a subpackage on first use, so that `import wherry` pays for none of them."""
        if name in _LAZY_MODULES or name == "__config__":
            return _importlib.import_module(f"wherry.{name}")
        if name in _LAZY_FUNCTIONS:
            return getattr(_importlib.import_module(f"wherry.{_LAZY_FUNCTIONS[name]}"), name)
        if name.startswith("_foreach_"):
            function = _importlib.import_module("wherry._foreach").function_named(name)
            return globals().setdefault(name, function)
        raise AttributeError(f"module 'wherry' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY_MODULES, *_LAZY_FUNCTIONS})


_imports.watch()
