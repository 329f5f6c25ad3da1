"""Showing a built-in layer's settings."""

from __future__ import annotations


def describe(layer: object, *names: str, **unless: object) -> str:
    """`name=value` for each attribute in `names`, and for each in `unless` with another value."""
    unusual = [name for name, usual in unless.items() if getattr(layer, name) != usual]
    return ", ".join(f"{name}={getattr(layer, name)}" for name in (*names, *unusual))
