"""What the weight and spectral norms share."""

from __future__ import annotations

from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry.autograd import no_grad
from wherry.nn.modules._calls import remove_hooks
from wherry.nn.modules.module import Layer
from wherry.nn.parameter import Parameter


class Recomputed:
    """A forward pre-hook that computes the attribute `name` from those that end in `suffixes`."""

    function: str
    suffixes: tuple[str, ...]

    def __init__(self, name: str, dim: int) -> None:
        self.name = name
        self.dim = dim

    def compute(self, *sources: Tensor) -> Tensor:
        raise NotImplementedError

    def sources(self, layer: Layer) -> list[Tensor]:
        return [getattr(layer, self.name + suffix) for suffix in self.suffixes]

    def prepare(self, layer: Layer) -> None:
        """Runs before `compute` when the layer is called."""

    def __call__(self, layer: Layer, inputs: Any) -> None:
        self.prepare(layer)
        setattr(layer, self.name, self.compute(*self.sources(layer)))

    @classmethod
    def parameter(cls, layer: Layer, name: str) -> Parameter:
        """The parameter that is to be replaced."""
        if cls._find(layer, name):
            raise RuntimeError(f"{cls.function}: it has already been applied to {name!r}")
        parameter = layer._parameters.get(name)
        if not isinstance(parameter, Parameter):
            raise ValueError(f"{cls.function}: {layer._get_name()} has no parameter {name!r}")
        return parameter

    def install(self, layer: Layer, *sources: Tensor) -> None:
        """Put the sources, which are parameters or buffers, in the place of the parameter."""
        names = [self.name + suffix for suffix in self.suffixes]
        if taken := [name for name in names if hasattr(layer, name)]:
            raise KeyError(f"{self.function}: {layer._get_name()} already has {taken[0]!r}")
        first = self.compute(*sources)
        delattr(layer, self.name)
        for name, source in zip(names, sources, strict=True):
            if isinstance(source, Parameter):
                layer.register_parameter(name, source)
            else:
                layer.register_buffer(name, source)
        setattr(layer, self.name, first)
        layer.register_forward_pre_hook(self)

    @classmethod
    def remove(cls, layer: Layer, name: str) -> None:
        """Make the attribute a parameter again, with the values that it would now be given."""
        if (found := cls._find(layer, name)) is None:
            raise ValueError(f"remove_{cls.function}: it has not been applied to {name!r}")
        with no_grad():
            values = found.compute(*found.sources(layer))
        for suffix in cls.suffixes:
            delattr(layer, name + suffix)
        setattr(layer, name, Parameter(values))
        remove_hooks(layer._hooks, "before_forward", lambda hook: hook.function is found)

    @classmethod
    def _find(cls, layer: Layer, name: str) -> Recomputed | None:
        functions = (hook.function for hook in layer._hooks.get("before_forward", ()))
        return next((x for x in functions if isinstance(x, cls) and x.name == name), None)


def output_dim(layer: Layer, dim: int | None) -> int:
    """`dim`, or by default the dimension of the layer's weight that counts its outputs."""
    return int(getattr(layer, "transposed", False) is True) if dim is None else dim


def first_singular_vectors(
    weight: Tensor, n_power_iterations: int, dim: int, eps: float
) -> tuple[Tensor, ...]:
    """Random unit vectors for the two sides of the weight."""
    if n_power_iterations <= 0:
        raise ValueError(
            f"spectral_norm: n_power_iterations must be positive, not {n_power_iterations}"
        )
    return tuple(_core.random_singular_vectors(weight, dim, eps))
