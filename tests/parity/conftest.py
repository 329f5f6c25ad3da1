"""Loads PyTorch before Wherry: conda's build needs its own C++ runtime, and the first one wins."""

import torch  # noqa: F401
