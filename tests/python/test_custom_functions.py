"""`autograd.Function`, and `gradcheck` on right and wrong derivatives."""

import gc
import weakref

import pytest

import wherry
from wherry.autograd import Function, GradcheckError, gradcheck, gradgradcheck
from wherry.autograd.function import once_differentiable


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


def test_a_write_to_an_input_spoils_an_output_on_its_memory_from_then_on():
    reverse = function(lambda ctx, x: x, lambda ctx, grad: -grad)
    x = leaf([1.0, 2.0])
    hidden = x * 2
    reversed_ = reverse(hidden)
    earlier, part = reversed_.sum(), reversed_[:1]
    with pytest.raises(RuntimeError, match="by a custom function"):
        part.mul_(3)
    hidden.mul_(3)
    earlier.backward(retain_graph=True)
    assert x.grad.tolist() == [-2, -2]
    for late in reversed_, part:
        with pytest.raises(RuntimeError, match="returned a view of its input"):
            late.sum().backward()


def test_outputs_that_share_memory_cannot_be_written():
    whole_and_part = function(lambda ctx, x: (y := x * 2, y[:1]), None)
    for output in whole_and_part(leaf([1.0, 2.0])):
        with pytest.raises(RuntimeError, match="by a custom function"):
            output.mul_(3)


def test_a_call_that_is_not_recorded_gives_nothing_that_requires_grad():
    weight = leaf(2.0)
    scale = function(wherry.enable_grad()(lambda ctx, x: x * weight), None)
    assert not scale(wherry.ones(1)).requires_grad
    with wherry.no_grad():
        assert not function(lambda ctx, x: x, None)(weight).requires_grad


def test_a_dirty_output_may_be_constant():
    def forward(ctx, x):
        ctx.mark_dirty(x)
        ctx.mark_non_differentiable(x)
        return x.round_()

    assert not function(forward, None)(leaf(1.2) * 2).requires_grad


def test_a_saved_leaf_comes_back_as_itself():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    x = leaf(1.0)
    x.factor = 5
    function(forward, lambda ctx, grad: grad * ctx.saved_tensors[0].factor)(x).backward()
    assert x.grad.item() == 5


def test_setup_context_gets_keywords_and_defaults_and_vjp_stands_for_backward():
    class Scale(Function):
        forward = staticmethod(lambda x, factor=2: x * factor)
        setup_context = staticmethod(lambda ctx, inputs, output: setattr(ctx, "factor", inputs[1]))
        vjp = staticmethod(lambda ctx, grad: (grad * ctx.factor, None))

    x = leaf(1.0)
    (Scale.apply(x) + Scale.apply(x, factor=3)).backward()
    assert x.grad.item() == 5


def test_once_differentiable_refuses_a_second_derivative():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    square = function(forward, once_differentiable(lambda ctx, g: 2 * g * ctx.saved_tensors[0]))
    x = leaf(3.0)
    (slope,) = wherry.autograd.grad(square(x), x, create_graph=True)
    assert slope.item() == 6
    with pytest.raises(RuntimeError, match="no second derivative"):
        (slope * x).backward()


def test_gradcheck_refuses_an_input_whose_elements_share_memory():
    with pytest.raises(RuntimeError, match="elements of input 0 share memory"):
        gradcheck(wherry.square, leaf([1.0]).expand(3))


def test_gradgradcheck_takes_weights_for_the_differentiable_outputs_alone():
    assert gradgradcheck(lambda x: (x > 0, x**3), leaf([1.0, 2.0]), leaf([0.5, 0.25]))
