"""What the built-in optimizers share, and some of their rules against NumPy."""

import copy
import pickle

import numpy as np
import pytest

import wherry
from wherry import optim

NAMES = [
    "SGD",
    "Momentum",
    "Adam",
    "AdamW",
    "LAMB",
    "LARS",
    "RMSprop",
    "Adagrad",
    "Adadelta",
    "Adamax",
    "NAdam",
    "RAdam",
    "ASGD",
    "Rprop",
    "Adafactor",
]


def leaf(values, grad=None, dtype=wherry.float64):
    result = wherry.tensor(values, dtype=dtype, requires_grad=True)
    if grad is not None:
        result.grad = wherry.tensor(grad, dtype=dtype)
    return result


def stateful(name, params):
    """An optimizer that keeps state, and whose decay is not zero."""
    extra = {"momentum": 0.9} if name == "SGD" else {}
    decay = {} if name == "Rprop" else {"weight_decay": 0.1}
    return getattr(optim, name)(params, lr=0.1, **decay, **extra)


def sgd(p, g, s, t, o, _norm):
    g = (-g if o["maximize"] else g) + o["weight_decay"] * p
    if not o["momentum"]:
        return p - o["lr"] * g
    s["v"] = g if t == 1 else o["momentum"] * s["v"] + (1 - o["dampening"]) * g
    return p - o["lr"] * (g + o["momentum"] * s["v"] if o["nesterov"] else s["v"])


def momentum(p, g, s, _t, o, _norm):
    g = o["rescale_grad"] * g + o["weight_decay"] * p
    s["v"] = o["momentum"] * s.get("v", 0) + g
    return p - o["lr"] * (g + o["momentum"] * s["v"] if o["nesterov"] else s["v"])


def adam(p, g, s, t, o, _norm):
    (b1, b2), g = o["betas"], -g if o["maximize"] else g
    if o["decoupled_weight_decay"]:
        p = p * (1 - o["lr"] * o["weight_decay"])
    else:
        g = g + o["weight_decay"] * p
    s["m"] = b1 * s.get("m", 0) + (1 - b1) * g
    s["v"] = b2 * s.get("v", 0) + (1 - b2) * g * g
    s["top"] = np.maximum(s.get("top", 0), s["v"]) if o["amsgrad"] else s["v"]
    return p - o["lr"] * s["m"] / (1 - b1**t) / (np.sqrt(s["top"] / (1 - b2**t)) + o["eps"])


def lamb(p, g, s, t, o, norm):
    (b1, b2), g = o["betas"], g / max(1, norm / (o["max_grad_norm"] or np.inf))
    s["m"] = b1 * s.get("m", 0) + (1 - b1 if o["grad_averaging"] else 1) * g
    s["v"] = b2 * s.get("v", 0) + (1 - b2) * g * g
    c1, c2 = (1 - b1**t, 1 - b2**t) if o["bias_correction"] else (1, 1)
    u = s["m"] / c1 / (np.sqrt(s["v"] / c2) + o["eps"]) + o["weight_decay"] * p
    adapts = (o["weight_decay"] or o["always_adapt"]) and np.any(p) and np.any(u)
    trust = np.linalg.norm(p) / np.linalg.norm(u) if adapts else 1
    return p - o["lr"] * (min(trust, 1) if o["trust_clip"] else trust) * u


def lars(p, g, s, _t, o, _norm):
    wd, size, slope = o["weight_decay"], np.linalg.norm(p), np.linalg.norm(g)
    trust = o["lars_coeff"] * size / (slope + wd * size + o["eps"]) if wd * size * slope else 1
    s["v"] = o["momentum"] * s.get("v", 0) + o["lr"] * trust * (g + wd * p)
    return p - s["v"]


def rmsprop(p, g, s, _t, o, _norm):
    a, g = o["alpha"], g + o["weight_decay"] * p
    s["v"] = a * s.get("v", 0) + (1 - a) * g * g
    s["m"] = a * s.get("m", 0) + (1 - a) * g * o["centered"]
    s["b"] = o["momentum"] * s.get("b", 0) + g / (np.sqrt(s["v"] - s["m"] ** 2) + o["eps"])
    return p - o["lr"] * s["b"]


def adagrad(p, g, s, t, o, _norm):
    s["v"] = s.get("v", o["initial_accumulator_value"]) + g * g
    return p - o["lr"] / (1 + (t - 1) * o["lr_decay"]) * g / (np.sqrt(s["v"]) + o["eps"])


RULES = {"LARS": lars, "RMSprop": rmsprop, "Adagrad": adagrad} | {
    "SGD": sgd,
    "Momentum": momentum,
    "Adam": adam,
    "AdamW": adam,
    "LAMB": lamb,
}
VARIANTS = [
    *((name, {}) for name in RULES),
    ("LARS", {"momentum": 0.5, "lars_coeff": 0.3, "weight_decay": 0.1, "eps": 0.2}),
    ("LARS", {"weight_decay": 0}),
    ("RMSprop", {"centered": True, "alpha": 0.8, "weight_decay": 0.1}),
    ("RMSprop", {"centered": True, "momentum": 0.5}),
    ("Adagrad", {"lr_decay": 0.2, "initial_accumulator_value": 3}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Momentum", {"nesterov": True, "weight_decay": 0.1, "rescale_grad": 0.5}),
    ("Momentum", {"momentum": 0}),
    ("Adam", {"betas": (0.5, 0.6), "amsgrad": True, "weight_decay": 0.1}),
    ("Adam", {"betas": (0, 0), "maximize": True, "eps": 0.1}),
    ("AdamW", {"weight_decay": 0.3, "amsgrad": True, "betas": [0.9, 0.5]}),
    ("LAMB", {"bias_correction": False, "grad_averaging": False, "max_grad_norm": None}),
    ("LAMB", {"weight_decay": 0, "max_grad_norm": 1000}),
    ("LAMB", {"weight_decay": 0, "always_adapt": True, "trust_clip": True}),
]


@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_follows_its_rule(name, options):
    rng = np.random.default_rng(0)
    values = [rng.normal(size=s) * 3 for s in [(), (3, 7), (0, 2), (70_001,)]] + [np.zeros(4)]
    params = [leaf(value) for value in values]
    groups = [{"params": params[:2]}, {"params": params[2:], "lr": 0.03}]
    optimizer = getattr(optim, name)(groups, lr=0.01, **options)
    assert groups[0].items() >= options.items()
    states = [{} for _ in params]
    for t in range(1, 7):
        grads = [rng.normal(size=value.shape) for value in values]
        for param, grad in zip(params, grads):
            param.grad = wherry.tensor(grad)
        optimizer.step()
        norm = np.sqrt(sum(np.sum(grad**2) for grad in grads))
        for i, param in enumerate(params):
            values[i] = RULES[name](values[i], grads[i], states[i], t, groups[i >= 2], norm)
            np.testing.assert_allclose(param.detach().numpy(), values[i], rtol=1e-12, atol=1e-13)
            np.testing.assert_array_equal(param.grad.numpy(), grads[i])


LAYOUTS = {
    "contiguous": lambda x: x.clone(),
    "transposed": lambda x: x.t().contiguous().t(),
    "gaps": lambda x: wherry.stack([x, x], dim=2)[..., 1],
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("param_layout", LAYOUTS)
@pytest.mark.parametrize("grad_layout", [*LAYOUTS, "expanded"])
def test_layouts_do_not_matter(name, param_layout, grad_layout):
    values = wherry.linspace(-1, 2, 12, dtype=wherry.float64).view(3, 4)
    grad = wherry.tensor([0.5, -1, 2, 0.1], dtype=wherry.float64).expand(3, 4)
    plain = values.clone().requires_grad_()
    odd = LAYOUTS[param_layout](values).detach().requires_grad_()
    plain.grad = grad.contiguous()
    odd.grad = grad if grad_layout == "expanded" else LAYOUTS[grad_layout](grad)
    strides = odd.stride()
    for param in (plain, odd):
        optimizer = stateful(name, [param])
        optimizer.step()
        optimizer.step()
    np.testing.assert_allclose(odd.tolist(), plain.tolist(), rtol=1e-14)
    assert odd.stride() == strides


@pytest.mark.parametrize("name", [name for name in NAMES if name != "Adafactor"])
def test_a_complex_parameter_moves_as_its_parts_do(name):
    parts = leaf([[1, 2], [-3, 4]], [[0.5, -1], [2, 0.1]])
    whole = leaf([1 + 2j, -3 + 4j], [0.5 - 1j, 2 + 0.1j], wherry.complex128)
    for param in (parts, whole):
        optimizer = stateful(name, [param])
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
        optimizer.step()
    assert wherry.view_as_real(whole).tolist() == parts.tolist()


def test_muon_takes_every_singular_value_to_about_one():
    p = leaf([[0, 0, 0], [0, 0, 0]], [[5, 0, 0], [0, 0, -0.5]])
    optim.Muon([p], lr=1, ns_coefficients=(1.5, -0.5, 0), ns_steps=15).step()
    np.testing.assert_allclose(p.tolist(), [[-1, 0, 0], [0, 0, 1]], atol=0.01)


def test_adafactor_keeps_rows_and_columns():
    p = leaf([[2, 2, 2], [2, 2, 2]], [[1, -2, 2], [2, 4, -4]])
    optimizer = optim.Adafactor([p], lr=0.25)
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.state[p]["row_var"].tolist() == [[3], [12]]
    assert optimizer.state[p]["col_var"].tolist() == [[2.5, 10, 10]]
    np.testing.assert_allclose(p.tolist(), [[1.5, 2.5, 1.5], [1.5, 1.5, 2.5]])


def test_state_follows_a_parameter_whose_layout_changes():
    p = leaf([[0, 0], [0, 0]], [[1, 2], [3, 4]])
    optimizer = optim.SGD([p], lr=1, momentum=1)
    optimizer.step()
    p.data = LAYOUTS["transposed"](p.data)
    optimizer.step()
    assert p.tolist() == [[-3, -6], [-9, -12]]
    assert optimizer.state[p]["momentum_buffer"].tolist() == [[2, 4], [6, 8]]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", [wherry.float16, wherry.bfloat16])
def test_half_parameters_have_float32_state(name, dtype):
    half, full = (leaf([1, -2], [2**-14, 0.5], kind) for kind in (dtype, wherry.float32))
    optimizer = stateful(name, [half, full])
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    assert half.tolist() == full.to(dtype).tolist()
    for key, value in optimizer.state[half].items():
        assert value.dtype == wherry.float32
        assert value.tolist() == optimizer.state[full][key].tolist()


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_with_no_gradient_is_left_alone(name):
    used, unused = leaf([1], [1]), leaf([1])
    optimizer = stateful(name, [used, unused])
    optimizer.step()
    assert (unused.item(), unused._version, list(optimizer.state_dict()["state"])) == (1, 0, [0])


def test_each_parameter_counts_its_own_steps():
    early, late = leaf([0], [1]), leaf([0])
    optimizer = optim.Adam([early, late], lr=0.5, eps=0)
    optimizer.step()
    late.grad = wherry.ones_like(late)
    optimizer.step()
    assert [optimizer.state[p]["step"].item() for p in (early, late)] == [2, 1]
    assert late.item() == pytest.approx(-0.5)


def test_backward_notices_a_step():
    p = leaf([1], [1])
    loss = (p * p).sum()
    optim.SGD([p]).step()
    with pytest.raises(RuntimeError, match="SGD"):
        loss.backward()


def test_parameters_that_share_memory_are_updated_in_turn():
    p = leaf([0], [1])
    with pytest.warns(UserWarning, match="duplicate"):
        optimizer = optim.SGD([p, p], lr=1, momentum=0.5)
    optimizer.step()
    assert p.item() == -2.5

    memory = wherry.zeros(200_000)
    views = [memory[:150_000].detach(), memory[50_000:].detach()]
    for view in views:
        view.grad = wherry.ones_like(view)
    optim.SGD(views, lr=1).step()
    assert memory.tolist() == [-1] * 50_000 + [-2] * 100_000 + [-1] * 50_000


def test_more_parameters_than_one_launch_takes():
    parameters = [leaf([0], [size]) for size in range(1, 1001)]
    with pytest.warns(UserWarning, match="duplicate"):
        optimizer = optim.SGD([*parameters, parameters[0]], lr=1, momentum=0.5)
    optimizer.step()
    assert [p.item() for p in parameters] == [-2.5, *range(-2, -1001, -1)]
    assert len(optimizer.state) == 1000


def read_only(optimizer, p):
    p.data = wherry.from_numpy(np.broadcast_to(np.ones(2), (2,)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda o, p: o.param_groups[1].update(lr=float("nan")), "lr must be finite"),
        (lambda o, p: o.param_groups[1].update(lr="1e-3"), "lr must be a number"),
        (lambda o, p: o.param_groups[1].update(betas=(0.9,)), "two numbers"),
        (lambda o, p: o.param_groups[1].update(amsgrad=True), "no 'max_exp_avg_sq'"),
        (lambda o, p: o.param_groups[1].pop("eps"), "eps"),
        (lambda o, p: o.param_groups[1]["params"].append(3), "must be a tensor"),
        (lambda o, p: o.param_groups.append(None), "must be dicts"),
        (lambda o, p: o.state[p].update(exp_avg=wherry.zeros(2)), "exp_avg is float32"),
        (lambda o, p: o.state[p].update(step=1), "'step' must be a tensor"),
        (lambda o, p: o.state[p].update(step=wherry.zeros(0)), "'step' must be one"),
        (lambda o, p: setattr(p, "data", p.data[:1]), r"of shape \[1\]"),
        (lambda o, p: setattr(p, "data", p.data[:1].expand(2)), "share memory"),
        (read_only, "read-only"),
    ],
)
def test_a_refused_step_changes_nothing(spoil, message):
    good, bad = leaf([1], [1]), leaf([1, 2], [1, 1])
    optimizer = optim.Adam([{"params": good}, {"params": bad}])
    optimizer.step()
    before = good.item()
    spoil(optimizer, bad)
    with pytest.raises((KeyError, RuntimeError, TypeError, ValueError), match=message):
        optimizer.step()
    assert (good.item(), optimizer.state[good]["step"].item()) == (before, 1)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda p: optim.SGD([]), ValueError, "empty"),
        (optim.SGD, TypeError, "not one tensor"),
        (lambda p: optim.SGD({p}), TypeError, "set"),
        (lambda p: optim.SGD([1.0]), TypeError, "not float"),
        (lambda p: optim.SGD([p * 2]), ValueError, "non-leaf"),
        (lambda p: optim.SGD([{"params": p}, {"params": p}]), ValueError, "more than one"),
        (lambda p: optim.SGD([("p", p), leaf([1])]), ValueError, "names"),
        (lambda p: optim.SGD([p], lr=-1), ValueError, "SGD: lr"),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "nesterov"),
        (lambda p: optim.Momentum([p], momentum=-1), ValueError, "momentum"),
        (lambda p: optim.Adam([p], betas=(0.9, 1)), ValueError, "betas"),
        (lambda p: optim.Adam([p], differentiable=True), NotImplementedError, "differentiable"),
        (lambda p: optim.AdamW([p], weight_decay=-1), ValueError, "weight_decay"),
        (lambda p: optim.LAMB([p], max_grad_norm=0), ValueError, "max_grad_norm"),
        (lambda p: optim.RMSprop([p], alpha=-1), ValueError, "alpha"),
        (lambda p: optim.Adadelta([p], rho=2), ValueError, "rho"),
        (lambda p: optim.Rprop([p], etas=(1.2, 0.5)), ValueError, "etas"),
        (lambda p: optim.Adafactor([p], d=0.5), ValueError, "d must be"),
        (lambda p: optim.Muon([p]), ValueError, "must be a matrix"),
        (lambda p: optim.Muon([p], adjust_lr_fn="other"), ValueError, "adjust_lr_fn"),
        (lambda p: optim.Muon([p], ns_coefficients=(1, 2)), ValueError, "three numbers"),
        (lambda p: optim.Optimizer([p], {"lr": optim.optimizer.required}), ValueError, "required"),
    ],
)
def test_bad_arguments_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make(leaf([1]))


def test_groups_are_live_and_take_tensors_and_keys_of_their_own():
    p, q = leaf([0], [1]), leaf([0], [1])
    optimizer = optim.SGD([("p", p)], lr=wherry.tensor(1.0))
    optimizer.add_param_group({"params": [("q", q)], "lr": 2, "note": "mine"})
    optimizer.param_groups[0]["lr"].fill_(3)
    optimizer.step()
    assert (p.item(), q.item()) == (-3, -2)
    saved = optimizer.state_dict()["param_groups"][1]
    assert (saved["params"], saved["param_names"], saved["note"]) == ([1], ["q"], "mine")
    assert "Parameter Group 1\n    dampening: 0" in repr(optimizer)


def test_a_closure_records_even_under_no_grad():
    p = leaf([3])

    def closure():
        loss = (p * p).sum()
        loss.backward()
        return loss

    with wherry.no_grad():
        assert optim.SGD([p], lr=0.25).step(closure).item() == 9
    assert p.item() == 1.5


def test_zero_grad_drops_or_zeroes():
    p = leaf([3])
    optimizer = optim.SGD([p, leaf([1])])
    (p * p).sum().backward(create_graph=True)
    optimizer.zero_grad(set_to_none=False)
    assert (p.grad.item(), p.grad.requires_grad) == (0, False)
    optimizer.zero_grad()
    assert p.grad is None


@pytest.mark.parametrize("name", NAMES)
def test_a_resumed_run_has_the_same_bits(name, tmp_path):
    p = leaf([1, -2], [0.3, 0.1], wherry.float32)
    optimizer = stateful(name, [p])
    optimizer.step()
    wherry.save(optimizer.state_dict(), tmp_path / "state")
    copies = [copy.deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer))]
    for saved in (optimizer.state_dict(), wherry.load(tmp_path / "state")):
        copies.append(getattr(optim, name)([copy.deepcopy(p)], lr=7))
        copies[-1].load_state_dict(saved)
    optimizer.step()
    for other in copies:
        (q,) = other.param_groups[0]["params"]
        q.grad = p.grad
        other.step()
        assert q.tolist() == p.tolist()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: optim.Adam([leaf([1]), leaf([1])]), r"\[2\] parameters"),
        (lambda: optim.Adam([leaf([1, 2], [1, 2])]), r"exp_avg has shape \[2\]"),
        (lambda: optim.SGD([leaf([1])]), "not from Adam"),
    ],
)
def test_state_that_does_not_fit_changes_nothing(source, message):
    other, optimizer = source(), optim.Adam([leaf([1])], lr=7)
    other.step()
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(other.state_dict())
    assert (optimizer.param_groups[0]["lr"], len(optimizer.state)) == (7, 0)


def test_adagrad_shares_its_sums_before_the_first_step():
    p = leaf([0], [3])
    optimizer = optim.Adagrad([p], lr=1, initial_accumulator_value=16, eps=0)
    optimizer.share_memory()
    optimizer.step()
    sums = optimizer.state[p]["sum"]
    assert (sums.is_shared(), sums.item(), p.item()) == (True, 25, -0.6)
