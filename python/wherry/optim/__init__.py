"""Optimizers, and in `lr_scheduler` the schedules of their learning rates."""

from wherry.optim._built_in import LAMB, SGD, Adam, AdamW, Momentum
from wherry.optim.optimizer import Optimizer

__all__ = ["LAMB", "SGD", "Adam", "AdamW", "Momentum", "Optimizer"]
