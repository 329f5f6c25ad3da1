"""`autograd.Function`, and `gradcheck` on right and wrong derivatives."""

import gc
import weakref

import pytest

import wherry
from wherry.autograd import Function, GradcheckError, gradcheck, gradgradcheck


def leaf(values):
    return wherry.tensor(values, dtype=wherry.float64, requires_grad=True)


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), methods).apply


class ScaledExp(Function):
    @staticmethod
    def forward(ctx, rate, x):
        y = (rate * x).exp()
        ctx.rate = rate
        ctx.save_for_backward(y, None)
        return y, "label"

    @staticmethod
    def backward(ctx, grad, nothing):
        y, absent = ctx.saved_tensors
        assert (absent, nothing, ctx.needs_input_grad) == (None, None, (False, True))
        return None, grad * ctx.rate * y


def test_a_saved_output_carries_the_second_derivative():
    x = leaf([0.0, 0.5])
    y, label = ScaledExp.apply(3, x)
    assert (label, y.grad_fn.name()) == ("label", "ScaledExp")
    assert gradcheck(ScaledExp.apply, (3, x))
    assert gradgradcheck(ScaledExp.apply, (3, x))


def test_setup_context():
    class Square(Function):
        @staticmethod
        def forward(x):
            return x * x

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            return 2 * ctx.saved_tensors[0] * grad

    x = leaf(3.0)
    Square.apply(x).backward()
    assert x.grad.item() == 6


def test_gradcheck_finds_a_wrong_derivative_and_leaves_the_input_as_it_was():
    wrong = function(lambda ctx, x: x * 2, lambda ctx, grad: grad * wherry.tensor([2.0, 3.0]))
    x = leaf([0.1, 0.2])
    with pytest.raises(GradcheckError, match="element 1 of output 0 by element 1 of input 0 is 3"):
        gradcheck(wrong, x)
    assert not gradcheck(wrong, x, raise_exception=False)
    assert (x.tolist(), x.grad) == ([0.1, 0.2], None)


def test_gradgradcheck_finds_a_cut_graph():
    def forward(ctx, x):
        ctx.x = x.detach()
        return x * x

    cut = function(forward, lambda ctx, grad: 2 * ctx.x * grad)
    assert gradcheck(cut, leaf([1.0]))
    assert not gradgradcheck(cut, leaf([1.0]), raise_exception=False)


def test_returning_the_input_reverses_its_gradient_and_refuses_writes():
    x = leaf([1.0])
    y = function(lambda ctx, x: x, lambda ctx, grad: -grad)(x)
    with pytest.raises(RuntimeError, match="custom function"):
        y.add_(1)
    y.backward()
    assert (x.is_leaf, x.grad.item()) == (True, -1)


def test_a_dirty_view_rewrites_the_history_of_its_root():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(3)

    x = leaf([1.0, 1.0])
    root = x * 1
    function(forward, lambda ctx, grad: grad * 3)(root.narrow(0, 1, 1))
    root.sum().backward()
    assert (root.tolist(), x.grad.tolist()) == ([1, 3], [1, 3])


@pytest.mark.parametrize("materializes", [True, False])
def test_outputs_that_no_gradient_reached(materializes):
    def forward(ctx, x):
        outputs = x * 2, x * 3, x * 4
        ctx.set_materialize_grads(materializes)
        ctx.mark_non_differentiable(outputs[2])
        return outputs

    seen = []
    outputs = function(forward, lambda ctx, *grads: seen.extend(grads))(leaf([1.0]))
    outputs[0].backward()
    assert [output.requires_grad for output in outputs] == [True, True, False]
    missing = [0] if materializes else None
    assert [grad if grad is None else grad.tolist() for grad in seen] == [[1], missing, missing]


def test_backward_may_run_a_pass_of_its_own():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    def backward(ctx, grad):
        again = ctx.saved_tensors[0].detach().requires_grad_()
        with wherry.enable_grad():
            (again * again).backward(grad)
        return again.grad

    x = leaf(3.0)
    function(forward, backward)(x).backward()
    assert x.grad.item() == 6


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, grad: (grad, grad), RuntimeError, "2 gradients for 1 inputs"),
        (lambda ctx, grad: wherry.ones(3), RuntimeError, r"Custom gave a gradient of shape \[3\]"),
        (lambda ctx, grad: 1.0, TypeError, "not float"),
        (Function.backward, NotImplementedError, "Custom defines no backward"),
    ],
)
def test_a_bad_backward_is_named(backward, error, message):
    with pytest.raises(error, match=message):
        function(lambda ctx, x: x * 2, backward)(leaf([1.0, 2.0])).sum().backward()


def test_a_context_that_holds_its_output_is_collected():
    contexts = []

    def forward(ctx, x):
        contexts.append(weakref.ref(ctx))
        return x * 2

    y = function(forward, lambda ctx, grad: grad)(leaf(1.0))
    contexts[0]().result = y
    del y
    gc.collect()
    assert contexts[0]() is None
