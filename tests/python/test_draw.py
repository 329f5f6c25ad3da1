"""`wherry.draw`, as Graphviz's own `dot` reads it."""

import os
from xml.etree import ElementTree

import pytest

import wherry
from odd_names import ODD_NAMES
from wherry import draw, nn, static

SVG = "{http://www.w3.org/2000/svg}"


def groups(picture, kind):
    """By title, the lines of text in each node, edge or cluster."""
    return [
        (group.findtext(f"{SVG}title"), tuple(text.text for text in group.iter(f"{SVG}text")))
        for group in picture.iter(f"{SVG}g")
        if group.get("class") == kind
    ]


def seen(drawing):
    """The boxes, and the arrows between their first lines, in the picture for a notebook."""
    picture = ElementTree.fromstring(drawing._repr_svg_())
    boxes = dict(groups(picture, "node"))
    arrows = [
        (*(boxes[end][0] for end in title.split("->")), *label)
        for title, label in groups(picture, "edge")
    ]
    return sorted(boxes.values()), sorted(arrows)


def test_an_autograd_graph():
    model, x = nn.Linear(3, 4), wherry.ones(2, 3, requires_grad=True)
    y = model(x).tanh()
    boxes, arrows = seen(draw({"loss": (y * y).sum(), "count": wherry.tensor(1)}, model))
    assert boxes == [
        ("bias", "float32[4]"),
        ("count", "int64[]"),
        ("leaf", "float32[2, 3]"),
        ("linear", "float32[2, 4]"),
        ("loss", "float32[]"),
        ("mul", "float32[2, 4]"),
        ("sum", "float32[]"),
        ("tanh", "float32[2, 4]"),
        ("weight", "float32[4, 3]"),
    ]
    assert arrows == [
        ("bias", "linear"),
        ("leaf", "linear"),
        ("linear", "tanh"),
        ("mul", "sum"),
        ("sum", "loss"),
        ("tanh", "mul"),
        ("tanh", "mul"),
        ("weight", "linear"),
    ]


def test_a_graph_can_be_drawn_before_and_after_backward():
    x = wherry.ones(2, requires_grad=True)
    y = (hidden := x.exp()).sum()
    before = draw(y, {"x": x, "hidden": hidden})
    y.backward()
    assert str(draw(y, {"x": x, "hidden": hidden})) == before.source == repr(before)
    assert ("exp", "hidden", "float32[2]") in seen(before)[0]
    assert seen(draw(x)) == (
        [("leaf", "float32[2]"), ("output", "float32[2]")],
        [("leaf", "output")],
    )


def test_a_program_with_branches():
    weight = wherry.ones(3)

    def function(x):
        return static.cond(x.sum() > 0, lambda: x * weight, lambda: -x)

    drawing = draw(static.capture(function, [static.InputSpec(["batch", 3])]))
    boxes, arrows = seen(drawing)
    assert ("x", "float32[batch, 3]") in boxes and ("weight", "float32[3]") in boxes
    line = f"test_draw.py:{function.__code__.co_firstlineno + 1}"
    assert next(box for box in boxes if box[0] == "neg")[2].endswith(line)
    assert arrows == [
        ("cond", "output"),
        ("gt", "cond"),
        ("mul", "cond"),
        ("neg", "cond"),
        ("sum", "gt"),
        ("weight", "mul"),
        ("x", "mul"),
        ("x", "neg"),
        ("x", "sum"),
    ]
    frames = groups(ElementTree.fromstring(drawing._repr_svg_()), "cluster")
    assert [label for _, label in frames] == [("then",), ("else",)]


def test_a_program_with_a_loop_and_free_sizes():
    def function(x):
        (y,) = static.while_loop(lambda y: y.sum() < 9, lambda y: [y * 2], [x])
        return y[: x.shape[0] - 1]

    arrows = seen(draw(static.capture(function, [static.InputSpec([None])])))[1]
    assert set(arrows) >= {
        ("x", "while_loop"),
        ("variable 0", "mul"),
        ("mul", "while_loop"),
        ("x", "size"),
        ("size", "sub"),
        ("sub", "index"),
    }


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items(), ids=ascii)
def test_names_stay_text(name, shown):
    x = wherry.ones(1, requires_grad=True)
    drawing = draw({name: x.neg()}, {name: x})
    assert seen(drawing) == (
        sorted([("neg", "float32[1]"), (shown, "float32[1]"), (shown, "float32[1]")]),
        sorted([(shown, "neg"), ("neg", shown)]),
    )
    assert drawing.source.replace("\n", "").isprintable()


def test_the_names_of_functions_and_of_a_programs_inputs_stay_text():
    name = '"\\<b>&lt;{'
    passes = {"forward": staticmethod(lambda ctx, x: x + 1)}
    function = type(name, (wherry.autograd.Function,), passes)
    y = function.apply(wherry.ones(1, requires_grad=True))
    assert (name, "output") in seen(draw(y))[1]
    program = static.capture(wherry.neg, [static.InputSpec([name], name=name)])
    assert (name, f"float32[{name}]") in seen(draw(program))[0]


def test_a_long_name_is_cut():
    x = wherry.ones(1, requires_grad=True)
    assert seen(draw(x, {"\\" * 100_000: x}))[1] == [("..." + "\\" * 117, "output")]


def test_a_deep_graph_is_written_and_not_laid_out(tmp_path):
    y = wherry.ones(1, requires_grad=True)
    for _ in range(10_000):
        y = y + y
    drawing = draw(y)
    assert drawing._repr_svg_() is None and "10,002 nodes" in repr(drawing)
    drawing.save(tmp_path / "deep.dot")
    assert (tmp_path / "deep.dot").read_text().count("->") == 20_001


def test_pictures_need_dot(tmp_path, monkeypatch):
    drawing = draw(wherry.ones(1, requires_grad=True))
    drawing.save(tmp_path / "graph.PNG")
    assert (tmp_path / "graph.PNG").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(RuntimeError, match=r'dot failed .* "docx"'):
        drawing.save(tmp_path / "graph.docx")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert drawing._repr_svg_() is None
    with pytest.raises(RuntimeError, match="Install Graphviz"):
        drawing.save(tmp_path / "graph.svg")
    assert os.listdir(tmp_path) == ["graph.PNG"]


def test_misuse_is_explained():
    x = wherry.ones(1, requires_grad=True)
    with pytest.raises(TypeError, match=r"as draw\(model\(input\), model\), not ReLU"):
        draw(nn.ReLU())
    with pytest.raises(ValueError, match="has no graph"):
        draw(x.detach())
    with pytest.raises(TypeError, match="names must be a layer, or a mapping"):
        draw(x, [x])
    with pytest.raises(ValueError, match=r"state_dict\(\), give the layer"):
        draw(x, nn.Linear(1, 1).state_dict())
    with pytest.raises(ValueError, match="must end in a format"):
        draw(x).save("graph")
