"""The published GPT-2 and ResNet-18 in ONNX Runtime, at other sizes than the example's."""

from published import TEXT, pretrained

import wherry
from onnx_runs import Session, check_matches


def exported(model, example, axes, folder):
    path = str(folder / "model.onnx")
    wherry.onnx.export(model, example, path, input_names=["x"], dynamic_axes={"x": axes})
    return Session(path)


def test_gpt2(tmp_path):
    model, tokenizer = pretrained("gpt2")
    tokens = wherry.tensor(tokenizer.encode(TEXT).ids)
    session = exported(model, tokens[:16].view(2, 8), {0: "batch", 1: "length"}, tmp_path)
    for batch, length in ((2, 8), (1, 40), (3, 1)):
        inputs = tokens[100 : 100 + batch * length].view(batch, length)
        check_matches(session, model, inputs, tolerance=1e-4)


def test_resnet(tmp_path):
    model, axes = pretrained("resnet"), {0: "batch", 2: "height", 3: "width"}
    session = exported(model, wherry.zeros(1, 3, 224, 224), axes, tmp_path)
    wherry.manual_seed(0)
    for shape in ((1, 3, 224, 224), (3, 3, 97, 160)):
        check_matches(session, model, wherry.randn(shape), tolerance=1e-4)
