"""The published models, as the examples load them."""

import runpy
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TEXT = (ROOT / "LICENSE").read_text()


def example(name):
    """The names that an example defines."""
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def pretrained(name):
    return example(name)["pretrained"]()
