"""Tools around training."""

import importlib as _importlib
import typing as _typing

__all__ = ["checkpoint", "cpp_extension", "data", "dlpack", "hooks", "model_zoo", "tensorboard"]

if _typing.TYPE_CHECKING:
    from wherry.utils import checkpoint, cpp_extension, data, dlpack, hooks, model_zoo, tensorboard
else:

    def __getattr__(name: str) -> object:
        """Import a submodule on first use."""
        if name in __all__:
            return _importlib.import_module(f"wherry.utils.{name}")
        raise AttributeError(f"module 'wherry.utils' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
