"""The published GPT-2 and ResNet-18 after a save and a load, at other sizes than the example's."""

from published import TEXT, pretrained

import wherry
from wherry import static


@wherry.no_grad()
def check_served(model, spec, batches, path):
    """The plain program keeps the bits, and the optimised one strays no more than eager mode."""
    static.save_inference_model(path, static.capture(model, [spec]))
    eager = [model(batch) for batch in batches]
    assert all(
        map(wherry.equal, map(static.load_inference_model(path, optimize=False), batches), eager)
    )

    served = list(map(static.load_inference_model(path), batches))
    path.unlink()
    model.double()
    exact = [model(x.double() if x.is_floating_point() else x) for x in batches]
    served_error, eager_error = (
        max((a - b).abs().max().item() for a, b in zip(results, exact))
        for results in (served, eager)
    )
    print(
        f"\nLoaded, it differs from float64 by {served_error:.1e}, and eager by {eager_error:.1e}"
    )
    assert served_error < 3 * eager_error


def test_gpt2(tmp_path):
    model, tokenizer = pretrained("gpt2")
    tokens = wherry.tensor(tokenizer.encode(" ".join(TEXT.split())).ids)
    shapes = (2, 8), (1, 1), (1, 40), (3, 5)
    batches = [tokens[: batch * length].view(batch, length) for batch, length in shapes]
    check_served(model, static.InputSpec([None, None], wherry.int64), batches, tmp_path / "model")


def test_resnet(tmp_path):
    wherry.manual_seed(0)
    batches = [wherry.randn(shape) for shape in ((1, 3, 224, 224), (3, 3, 97, 160))]
    spec = static.InputSpec([None, 3, None, None])
    check_served(pretrained("resnet"), spec, batches, tmp_path / "model")
