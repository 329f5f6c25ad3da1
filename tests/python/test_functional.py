"""What the op table cannot say about `nn.functional` and `nn.init`."""

import math

import pytest

import wherry
from wherry.nn import functional, init


def heads(length=6):
    """A projection [batch, length, 3 * width], and the query, key and value cut out of it."""
    projection = wherry.randn(2, length, 24, dtype=wherry.float64, requires_grad=True)
    parts = [part.view(2, length, 2, 4).transpose(1, 2) for part in projection.split(8, dim=2)]
    return projection, parts


def test_attention_heads_join_again_with_no_copy():
    _, parts = heads()
    attended = functional.scaled_dot_product_attention(*parts, is_causal=True)
    grads = wherry.autograd.grad(attended.sum(), parts)
    assert all(x.transpose(1, 2).is_contiguous() for x in (attended, *grads))


@pytest.mark.parametrize("mask_requires_grad", [False, True])
def test_a_query_that_sees_nothing_gives_zeros(mask_requires_grad):
    projection, parts = heads()
    mask = wherry.zeros(6, 6, dtype=wherry.float64)
    mask[2] = -math.inf
    attended = functional.scaled_dot_product_attention(
        *parts, mask.requires_grad_(mask_requires_grad)
    )
    attended.sum().backward()
    assert not attended[:, :, 2].any()
    assert projection.grad.isfinite().all()


def test_fused_attention_drops_what_dropout_drops():
    _, (query, key, value) = heads(length=70)
    wherry.manual_seed(3)
    fused = functional.scaled_dot_product_attention(query, key, value, dropout_p=0.4)
    wherry.manual_seed(3)
    assert wherry.allclose(fused, functional.dropout((query @ key.mT / 2).softmax(-1), 0.4) @ value)


def test_the_output_of_a_norm_may_be_overwritten():
    x = wherry.randn(3, 5, requires_grad=True)
    expected = wherry.autograd.grad(functional.layer_norm(x, [5]).relu().sum(), x)
    actual = wherry.autograd.grad(functional.layer_norm(x, [5]).relu_().sum(), x)
    assert wherry.equal(*actual, *expected)


def test_a_norm_of_halves_takes_float32_parameters():
    x, weight = wherry.randn(3, 5).bfloat16(), wherry.randn(5, requires_grad=True)
    result = functional.layer_norm(x, [5], weight)
    assert result.dtype == wherry.bfloat16
    assert wherry.equal(result, functional.layer_norm(x.float(), [5], weight).bfloat16())
    with pytest.raises(RuntimeError, match="the weight is"):
        functional.layer_norm(x.double(), [5], weight)


def test_fused_ops_have_third_derivatives():
    def second_derivative(x):
        normal = functional.layer_norm(x, [3], x[0], x[1])
        attended = functional.scaled_dot_product_attention(normal, x, normal)
        (slope,) = wherry.autograd.grad(
            functional.cross_entropy(attended, wherry.tensor([2, 0])), x, create_graph=True
        )
        return wherry.autograd.grad(slope.square().sum(), x, create_graph=True)[0]

    x = wherry.tensor([[0.3, -1, 0.8], [1.1, 0.2, -0.4]], dtype=wherry.float64, requires_grad=True)
    assert wherry.autograd.gradcheck(second_derivative, (x,))


def test_doubtful_calls_warn_and_sparse_gradients_are_refused():
    x = wherry.ones(2, 1)
    with pytest.warns(UserWarning, match="broadcast"):
        functional.mse_loss(x, x[:, 0])
    with pytest.warns(UserWarning, match="reduction='sum'"):
        assert functional.mse_loss(x, 2 * x, size_average=False) == 2
    with pytest.warns(UserWarning, match="so it is 1"):
        assert wherry.equal(functional.softmax(x), x)
    with pytest.raises(NotImplementedError, match="sparse"):
        functional.embedding(wherry.tensor([0]), x, sparse=True)


@pytest.mark.parametrize(("a", "b"), [(-2, 2), (0, math.inf), (0.1, 0.3), (3, 4), (-math.inf, -9)])
def test_truncated_normals_have_the_mean_that_calculus_gives(a, b):
    def density(x):
        return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    mass = (math.erfc(-b / math.sqrt(2)) - math.erfc(-a / math.sqrt(2))) / 2
    wherry.manual_seed(0)
    samples = (init.trunc_normal_(wherry.empty(10_000), 1, 2, 1 + 2 * a, 1 + 2 * b) - 1) / 2
    assert a - 1e-6 <= samples.min() <= samples.max() <= b + 1e-6
    standard_error = samples.std().item() / 100
    expected = pytest.approx((density(a) - density(b)) / mass, abs=4 * standard_error)
    assert samples.mean().item() == expected


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: init.trunc_normal_(x, std=0),
        lambda x: init.trunc_normal_(x, a=1, b=0),
        lambda x: init.trunc_normal_(x, mean=math.nan),
        lambda x: init.trunc_normal_(x, a=math.inf, b=math.inf),
        lambda x: init.kaiming_normal_(x, mode="fan"),
        lambda x: init.kaiming_uniform_(x, nonlinearity="gelu"),
        lambda x: init.xavier_normal_(x[0]),
        lambda x: init.eye_(x[0]),
    ],
)
def test_a_refused_initialiser_writes_nothing(mistake):
    x = wherry.zeros(2, 2)
    with pytest.raises(ValueError):
        mistake(x)
    assert not x.any()
