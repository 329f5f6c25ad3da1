"""Optimizers, and in `lr_scheduler` the schedules of their learning rates."""

from wherry.optim import lr_scheduler
from wherry.optim._built_in import LAMB, SGD, Adam, AdamW, Momentum
from wherry.optim.optimizer import Optimizer

__all__ = ["LAMB", "SGD", "Adam", "AdamW", "Momentum", "Optimizer", "lr_scheduler"]
