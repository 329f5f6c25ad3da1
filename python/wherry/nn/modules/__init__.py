"""The built-in layers, by family."""

from wherry.nn.modules.activation import (
    ELU,
    GELU,
    GLU,
    SELU,
    Hardsigmoid,
    Hardswish,
    Hardtanh,
    LeakyReLU,
    LogSigmoid,
    LogSoftmax,
    Mish,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from wherry.nn.modules.container import (
    ModuleDict,
    ModuleList,
    ParameterDict,
    ParameterList,
    Sequential,
)
from wherry.nn.modules.dropout import Dropout
from wherry.nn.modules.flatten import Flatten, Unflatten
from wherry.nn.modules.linear import Identity, Linear
from wherry.nn.modules.loss import CrossEntropyLoss, MSELoss, NLLLoss
from wherry.nn.modules.module import Layer, Module
from wherry.nn.modules.normalization import LayerNorm
from wherry.nn.modules.sparse import Embedding

__all__ = [
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "Identity",
    "Layer",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSigmoid",
    "LogSoftmax",
    "MSELoss",
    "Mish",
    "Module",
    "ModuleDict",
    "ModuleList",
    "NLLLoss",
    "ParameterDict",
    "ParameterList",
    "ReLU",
    "ReLU6",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Tanh",
    "Unflatten",
]
