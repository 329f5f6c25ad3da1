"""Random tensors and dropout. Their distributions are checked in `test_random.py`."""

from op_table import FLOATS, M, N, Row, call, given, real

X = real(M, N, edges=False)
CHANCES = real(M, N, low=0, high=1, edges=False)
WEIGHTS = real(M, 4, low=1, high=3, edges=False)


def overwriting(method, *arguments, **keywords):
    def in_place(w, x):
        return getattr(x, method)(*arguments, **keywords)

    name = f"{method}{arguments}"
    return Row(name, lambda w, x: in_place(w, x.clone()), X, in_place=in_place)


def dropout(p, train):
    return Row(
        f"dropout({p}, {train})",
        lambda w, x: w.dropout(x, p, train),
        real(M, N),
        in_place=lambda w, x: w.dropout_(x, p, train),
        dtypes=FLOATS,
    )


DRAWN = [
    call("rand", 2, 3),
    call("randn", (2, 3), requires_grad=True),
    call("randint", 5, (2, 3)),
    call("randint", -5, 5, ()),
    call("randperm", 6),
    call("normal", 1.0, 2.0, (2, 3)),
    call("rand_like", X),
    call("randn_like", X),
    call("randint_like", X, 2),
    call("randint_like", X, 0, 2),
    call("normal", X, real(N, low=1, high=2, edges=False)).but(slope=False, in_place=None),
    call("normal", X, 2.0).but(slope=False, in_place=None),
    call("normal", 1.0, CHANCES).but(slope=False),
    call("bernoulli", CHANCES).but(in_place=None),
    call("bernoulli", X, 0.3),
    call("multinomial", WEIGHTS, 3),
    call("multinomial", WEIGHTS, 6, True),
    overwriting("uniform_", -1, 3),
    overwriting("normal_", 1, 2),
    overwriting("exponential_", 2),
    overwriting("bernoulli_"),
    overwriting("random_"),
    overwriting("random_", 2),
    overwriting("random_", 0, 2),
    dropout(0.4, True),
]

REFUSED = [
    call("rand", -1),
    call("randint", 3, 3, (2,)),
    call("randperm", -1),
    call("normal", X, -1.0).but(in_place=None),
    call("bernoulli", given([0.5, 1.5])).but(in_place=None),
    call("multinomial", WEIGHTS, 5),
    call("multinomial", WEIGHTS, 0),
    *(call("multinomial", given(x), 1) for x in ([0, 0], [1, -1], [1, float("nan")])),
    overwriting("uniform_", 1, 0),
    overwriting("normal_", 0, -1),
    overwriting("exponential_", 0),
    overwriting("bernoulli_", 2),
    dropout(1.5, True),
]

ROWS = [
    *(row.but(random=True) for row in DRAWN),
    *(row.but(raises=RuntimeError) for row in REFUSED),
    dropout(0, True),
    dropout(1, True),
    dropout(0.4, False),
]
