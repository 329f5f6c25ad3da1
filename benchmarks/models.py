"""The models that are timed. The peer runs them too, by answering to the name `wherry`."""

import itertools
import runpy
from pathlib import Path

import wherry
from wherry import nn

GPT = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "gpt.py"))["GPT"]


def perceptron(widths, activation, batch):
    layers = []
    for fan_in, fan_out in itertools.pairwise(widths):
        layers += [nn.Linear(fan_in, fan_out), activation()]
    inputs, targets = wherry.zeros(batch, widths[0]), wherry.zeros(batch, dtype=wherry.int64)
    return nn.Sequential(*layers[:-1]), inputs, targets


def language_model(vocabulary, context, width, heads, depth, batch):
    model = nn.Sequential(GPT(vocabulary, context, width, heads, depth), nn.Flatten(0, 1))
    tokens = wherry.zeros(batch, context, dtype=wherry.int64)
    return model, tokens, tokens.flatten().clone()


# Each gives a model, and inputs and targets of the right shapes.
MODELS = {
    "tiny-mlp": lambda: perceptron([16, 64, 64, 4], nn.Tanh, batch=64),
    "mlp": lambda: perceptron([784, 256, 128, 10], nn.ReLU, batch=128),
    "gpt-small": lambda: language_model(65, 64, width=128, heads=4, depth=4, batch=12),
    "gpt-large": lambda: language_model(8192, 256, width=384, heads=6, depth=6, batch=4),
}
