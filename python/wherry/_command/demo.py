"""`wherry demo`: train a small character-level GPT, and let it write."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy
from tqdm import tqdm

import wherry
from wherry import Tensor, nn, optim
from wherry._command import CommandError
from wherry._command.chart import draw_chart
from wherry._command.gpt import GPT
from wherry._command.text import read_text

CONTEXT = 64
BATCH = 16
SIZES = {"context": CONTEXT, "width": 128, "heads": 4, "depth": 3}
LEARNING_RATE = 2e-3
SAMPLE_LENGTH = 400
TEMPERATURE = 0.7


def _integer_from(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**63:
            raise argparse.ArgumentTypeError(f"{text!r} is not a 64-bit integer of {least} or more")
        return int(text)

    return parse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommand's flags."""
    add = parser.add_argument
    add("text", nargs="?", type=Path, metavar="TEXT_FILE", help="default: Python's own help topics")
    add("--steps", type=_integer_from(1), default=1200, metavar="N", help="default: %(default)s")
    add("--out", type=Path, default="runs/demo", metavar="DIR", help="default: %(default)s")
    add("--device", default="cpu", metavar="D", help="default: %(default)s")
    add("--seed", type=_integer_from(0), default=0, metavar="S", help="default: %(default)s")


def _load_text(path: Path | None) -> str:
    if path is None:
        from pydoc_data.topics import topics

        # Without the tables and rules, or a sample would be mostly their padding.
        return re.sub(r"(?m)^ *(\||[-+=*~]{4}).*\n", "", "\n".join(topics.values()))
    text = read_text(path)
    if len(text) <= CONTEXT:
        raise CommandError(
            f"{path} is too short: it has {len(text)} characters, and training needs {CONTEXT + 1}"
        )
    return text


def _check_device(name: str) -> None:
    try:
        wherry.ones(1, device=name).sum().item()
    except (RuntimeError, ValueError) as error:
        raise CommandError(f"cannot use --device {name!r}: {error}") from error


def _prepare_output(path: Path) -> None:
    """Find out now, rather than after training, whether the checkpoint can be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise CommandError(f"cannot write to {path.parent}: {cause}") from error
    if path.is_dir():
        raise CommandError(f"cannot write {path}: it is a folder")


def _encode(text: str, alphabet: str) -> Tensor:
    """Each character's position in the sorted alphabet."""
    known, codes = (numpy.frombuffer(part.encode("utf-32-le"), "<u4") for part in (alphabet, text))
    return wherry.from_numpy(numpy.searchsorted(known, codes))


def _train(model: GPT, tokens: Tensor, steps: int) -> list[float]:
    """Returns the loss at each step."""
    matrices = [parameter for parameter in model.parameters() if parameter.dim() == 2]
    vectors = [parameter for parameter in model.parameters() if parameter.dim() < 2]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0.0}]
    optimizer = optim.AdamW(groups, lr=LEARNING_RATE, betas=(0.9, 0.99))
    schedule = optim.lr_scheduler.CosineWarmupLR(
        optimizer, steps // 10, steps, min_lr=LEARNING_RATE / 20
    )
    offsets = wherry.arange(CONTEXT + 1, device=tokens.device)

    losses = []
    # A log keeps every redrawing of the bar.
    with tqdm(range(steps), unit="step", mininterval=0.1 if sys.stderr.isatty() else 5) as bar:
        for _ in bar:
            starts = wherry.randint(0, len(tokens) - CONTEXT, (BATCH, 1), device=tokens.device)
            windows = tokens[starts + offsets]
            logits = model(windows[:, :-1])
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
            bar.set_postfix_str(f"loss {losses[-1]:.3f}", refresh=False)
    return losses


@wherry.no_grad()
def _sample(model: GPT, tokens: Tensor) -> list[int]:
    """Returns what the model writes after `tokens`."""
    for _ in range(SAMPLE_LENGTH):
        logits = model(tokens[None, -CONTEXT:])[0, -1]
        tokens = wherry.cat([tokens, wherry.multinomial((logits / TEMPERATURE).softmax(0), 1)])
    return tokens[-SAMPLE_LENGTH:].tolist()


def run(options: argparse.Namespace) -> None:
    """Check all the options, then train, save and report."""
    text = _load_text(options.text)
    _check_device(options.device)
    checkpoint = options.out / "model.safetensors"
    _prepare_output(checkpoint)

    wherry.manual_seed(options.seed)
    alphabet = "".join(sorted(set(text)))
    tokens = _encode(text, alphabet).to(options.device)
    sizes = {"vocabulary": len(alphabet), **SIZES}
    model = GPT(**sizes).to(options.device)
    count = sum(parameter.numel() for parameter in model.parameters())
    print(f"Training a GPT of {count:,} parameters on {len(text):,} characters")
    losses = _train(model, tokens, options.steps)

    # Before anything more is printed, so that a closed pipe cannot cost the model.
    wherry.save({"model": model.state_dict(), "alphabet": alphabet, "sizes": sizes}, checkpoint)

    recent = losses[-max(len(losses) // 50, 1) :]
    print(f"\nLoss: {losses[0]:.3f} at first, {sum(recent) / len(recent):.3f} at last\n")
    print(draw_chart(losses, min(shutil.get_terminal_size().columns, 80), sys.stdout.encoding))
    sample = "".join(alphabet[token] for token in _sample(model, tokens[:CONTEXT]))
    print(f"\nSample:\n\n{sample}\n\nSaved {checkpoint}")
