"""The examples' published models give the bits of eager mode as programs, at any size."""

from published import pretrained

import wherry
from wherry.static import InputSpec, capture


@wherry.no_grad()
def test_gpt2():
    model, _ = pretrained("gpt2")
    program = capture(model, [InputSpec([None, None], wherry.int64)])
    for shape in ((1, 1), (2, 9), (3, 33)):
        tokens = wherry.randint(50257, shape)
        assert wherry.equal(program(tokens), model(tokens))


@wherry.no_grad()
def test_resnet18():
    model = pretrained("resnet")
    program = capture(model, [InputSpec([None, 3, None, None])])
    for shape in ((1, 3, 224, 224), (3, 3, 97, 130)):
        images = wherry.randn(shape)
        assert wherry.equal(program(images), model(images))
