"""The activations that are one formula of each element."""

from op_table import M, N, call, real
from op_table.differences import GRADIENT_AT_NAN

X = real(M, N, low=-4, high=4)


def activation(name, *arguments, in_place=False, **keywords):
    path = f"nn.functional.{name}"
    row = call(path, X, *arguments, **keywords)
    if name in ("elu", "hardtanh"):
        row.differences = [GRADIENT_AT_NAN]
    if in_place:
        row.in_place = call(path, X, *arguments, inplace=True, **keywords).function
    return row


ROWS = [
    activation("gelu"),
    activation("gelu", approximate="tanh"),
    activation("relu", in_place=True),
    activation("silu", in_place=True),
    activation("elu", in_place=True),
    activation("elu", 0.5, in_place=True),
    activation("leaky_relu", in_place=True),
    activation("leaky_relu", 0.25, in_place=True),
    activation("hardtanh", in_place=True),
    activation("hardtanh", 0, 3, in_place=True),
    activation("softplus"),
    activation("softplus", 2, 3),
    activation("gelu", approximate="erf").but(raises=RuntimeError),
    activation("gelu").but(raises=RuntimeError, dtypes=["int64"]),
    activation("hardtanh", 1, 0).but(raises=ValueError),
]
