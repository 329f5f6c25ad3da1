"""The examples that download published weights, against transformers and timm.

The float64 form of PyTorch's model gives the true values, and its float32 form shows how far
rounding alone strays from them. Speeds are printed, and never asserted.
"""

import copy
import time

import pytest
import timm
import torch
import transformers
from PIL import Image
from published import TEXT, example

import wherry

gpt2 = example("gpt2")
resnet = example("resnet")


def check_within_rounding(name, ours, theirs, exact):
    ours = torch.from_dlpack(ours)
    our_error, their_error = ((x - exact).abs().max().item() for x in (ours, theirs))
    print(
        f"\n{name}, of up to {exact.abs().max():.0f}, differ from PyTorch's by "
        f"{(ours - theirs).abs().max():.1e}, and from float64 by {our_error:.1e} "
        f"where PyTorch's do by {their_error:.1e}"
    )
    assert our_error < 3 * their_error


@pytest.fixture
def language_models():
    ours, tokenizer = gpt2["pretrained"]()
    theirs = transformers.GPT2LMHeadModel.from_pretrained(gpt2["REPOSITORY"]).eval()
    return ours, theirs, tokenizer


@torch.no_grad()
def test_gpt2_gives_the_same_logits(language_models):
    ours, theirs, tokenizer = language_models
    tokens = torch.tensor([tokenizer.encode(" ".join(TEXT.split())).ids[:128]])
    logits = ours(wherry.from_dlpack(tokens)).detach()
    check_within_rounding(
        "GPT-2's logits", logits, theirs(tokens).logits, theirs.double()(tokens).logits
    )


def test_gpt2_writes_the_same_text(language_models, count=48):
    ours, theirs, tokenizer = language_models
    prompt = [tokenizer.encode("The ferry crossed the river at dawn, and").ids]
    writers = {
        "Wherry": lambda: ours.generate(wherry.tensor(prompt), count),
        "PyTorch": lambda: theirs.generate(
            torch.tensor(prompt), max_new_tokens=count, do_sample=False
        ),
    }
    written, speeds = {}, dict.fromkeys(writers, 0)
    for name, write in [*writers.items()] * 2:
        start = time.perf_counter()
        written[name] = write()[0].tolist()
        speeds[name] = max(speeds[name], round(count / (time.perf_counter() - start), 1))
    print(f"\n{tokenizer.decode(written['Wherry'])!r}\ntokens a second: {speeds}")
    assert written["Wherry"] == written["PyTorch"]


def fine_tune_in_pytorch(model, tokens, steps):
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
    for batch in torch.tensor(tokens).unfold(0, 65, 64).split(2)[:steps]:
        logits = model(batch[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield loss.item()


def test_gpt2_fine_tunes_to_the_same_losses(language_models, steps=4):
    ours, theirs, tokenizer = language_models
    tokens = tokenizer.encode(TEXT).ids
    runs = [
        gpt2["fine_tune"](ours, wherry.tensor(tokens), steps),
        *(fine_tune_in_pytorch(x, tokens, steps) for x in (theirs, copy.deepcopy(theirs).double())),
    ]
    losses = [torch.tensor(list(run), dtype=torch.float64) for run in runs]
    check_within_rounding("GPT-2's losses", *losses)


@torch.no_grad()
def test_resnet_gives_the_same_logits():
    theirs = timm.create_model(f"hf_hub:{resnet['REPOSITORY']}", pretrained=True).eval()
    bands = [Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), depth) for depth in (9, 30, 90)]
    picture = Image.merge("RGB", bands)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs))
    images = transform(picture)[None]
    logits = resnet["pretrained"]()(resnet["prepare"](picture)[None]).detach()
    exact = copy.deepcopy(theirs).double()(images.double())
    check_within_rounding("ResNet-18's logits", logits, theirs(images), exact)
