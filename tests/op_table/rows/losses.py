"""Loss functions."""

import warnings

from op_table import FLOATS, B, Difference, K, M, N, Row, call, given, index, real

F = "nn.functional."
SCORES = real(M, N)
CLASSES = index(M, below=N)
CLASS_WEIGHT = real(N, low=0.5, high=2, edges=False, grad=False)
PROBABILITIES = real(M, N, low=0, high=1, edges=False)
REDUCTIONS = ("mean", "sum", "none")

NO_CLASSES = Difference(
    "With no classes every target is out of range, even an ignored one, and probabilities cost 0",
    "error values",
    lambda case: case.sizes[N] == 0,
)
NO_DIMENSION = Difference(
    "An input with no dimensions is a ValueError, as it is for nll_loss",
    "error",
    lambda case: case.zero_dim,
)


def nll_loss(*arguments, differences=(), **options):
    return call(F + "nll_loss", *arguments, **options).but(differences=differences)


def cross_entropy(*arguments, differences=(), **options):
    row = call(F + "cross_entropy", *arguments, **options)
    return row.but(differences=(*differences, NO_DIMENSION))


def refused(error, name, *arguments, **options):
    return call(F + name, *arguments, **options).but(raises=error)


def rows_for_classes(loss):
    name = loss.__name__
    return [
        *(loss(SCORES, CLASSES, reduction=reduction) for reduction in REDUCTIONS),
        *(loss(SCORES, CLASSES, CLASS_WEIGHT, ignore_index=1, reduction=r) for r in REDUCTIONS),
        loss(SCORES, index(M, low=-1, below=N), ignore_index=-1, differences=[NO_CLASSES]),
        loss(real(2, 3, edges=False), given([-100, -100], "int64")).but(slope=False),
        loss(real(B, N, M, K), index(B, M, K, below=N), reduction="none"),
        loss(real(B, N, M), index(B, M, below=N), CLASS_WEIGHT, differences=[NO_CLASSES]),
        loss(real(N), index(below=N), reduction="none"),
        loss(real(M, 3), index(M, below=3, dtype="uint8")),
        refused(IndexError, name, real(2, 3), given([0, 3], "int64")),
        refused(IndexError, name, real(2, 3), given([0, -1], "int64")),
        refused(ValueError, name, real(2, 3), index(4, below=3)),
        refused(RuntimeError, name, real(2, 3), real(2)),
        refused(RuntimeError, name, real(2, 3), index(2, below=3), real(2)),
        refused(ValueError, name, SCORES, CLASSES, reduction="average"),
    ]


def smoothed(*arguments, **options):
    return cross_entropy(*arguments, label_smoothing=0.3, differences=[NO_CLASSES], **options)


def mse_loss_unwarned(w, input, target):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return w.nn.functional.mse_loss(input, target)


ROWS = [
    *rows_for_classes(nll_loss),
    *rows_for_classes(cross_entropy),
    cross_entropy(SCORES, CLASSES, label_smoothing=0.2),
    *(smoothed(SCORES, CLASSES, CLASS_WEIGHT, ignore_index=0, reduction=r) for r in REDUCTIONS),
    smoothed(real(B, N, M), real(B, N, M, edges=False), CLASS_WEIGHT),
    cross_entropy(SCORES, PROBABILITIES, differences=[NO_CLASSES]),
    *(cross_entropy(SCORES, PROBABILITIES, reduction=reduction) for reduction in ("sum", "none")),
    cross_entropy(real(N), real(N, edges=False), CLASS_WEIGHT, differences=[NO_CLASSES]),
    refused(RuntimeError, "cross_entropy", SCORES, PROBABILITIES, ignore_index=0),
    refused(RuntimeError, "cross_entropy", SCORES, CLASSES, label_smoothing=1.5),
    *(call(F + "mse_loss", SCORES, SCORES, reduction=reduction) for reduction in REDUCTIONS),
    Row("mse_loss that broadcasts", mse_loss_unwarned, SCORES, real(N)),
    call(F + "mse_loss", SCORES, SCORES, weight=PROBABILITIES).but(dtypes=FLOATS),
    refused(RuntimeError, "mse_loss", real(2, 3), real(2)),
]
