"""How a step's time and memory grow with the job, and whether memory stays flat over a long run."""

import functools
import random
import statistics

from comparison import in_turns
from contender import contender, resident_mib
from training import Trainer

FACTOR = 10
STEPS = 10_000
# What is enlarged, and by what factor that multiplies the arithmetic at most.
JOBS = {
    "batch": FACTOR,
    "depth": FACTOR,
    "LSTM's sequence": FACTOR,
    "attention's sequence": FACTOR**2,
    "parameter tensors": FACTOR,
}


def model_for(job, scale):
    # Not at the top, since the contenders of other benchmarks import this module again.
    from models import GPT, RecurrentModel, on_text, perceptron

    from wherry import nn

    def gpt(batch=6, length=64, depth=2):
        return on_text(GPT(65, length, width=128, heads=4, depth=depth), (batch, length))

    return {
        "batch": lambda: gpt(batch=6 * scale),
        "depth": lambda: gpt(depth=2 * scale),
        "LSTM's sequence": lambda: on_text(RecurrentModel(100, 64, 128, 1), (32, 32 * scale)),
        "attention's sequence": lambda: gpt(batch=2, length=128 * scale),
        # With fewer the small job stays in the caches, where a tensor takes a third of the time.
        "parameter tensors": lambda: perceptron([32] * 2000 * scale, nn.Tanh, batch=8),
    }[job]()


def compare_sizes(rounds):
    for job, arithmetic in JOBS.items():
        makes = (functools.partial(model_for, job, scale) for scale in (1, FACTOR))
        with (
            contender("wherry", Trainer, next(makes)) as small,
            contender("wherry", Trainer, next(makes)) as large,
        ):
            times = in_turns([functools.partial(ask, "seconds") for ask in (small, large)], rounds)
            time = statistics.median(b / a for a, b in zip(*times))
            memory = large("memory") / small("memory")
        yield (
            f"scaling: {FACTOR} times the {job} is up to {arithmetic} times the work, "
            f"in {time:.1f} times the time and {memory:.1f} times the memory"
        )


class ChangingShapes:
    """Trains a transformer and an LSTM on batches of random size and length."""

    def __init__(self, library):
        from models import GPT, RecurrentModel

        self.library, self.random = library, random.Random(0)
        self.models = library.nn.ModuleList([GPT(50, 48, 32, 2, 1), RecurrentModel(50, 16, 32, 1)])
        self.optimizer = library.optim.AdamW(self.models.parameters())

    def memory_after_tenth(self):
        for _ in range(STEPS // 10):
            shape = self.random.randint(1, 16), self.random.randint(1, 48)
            tokens = self.library.randint(50, shape)
            logits = self.random.choice(self.models)(tokens).flatten(0, 1)
            self.optimizer.zero_grad()
            self.library.nn.functional.cross_entropy(logits, tokens.flatten()).backward()
            self.optimizer.step()
        return resident_mib("VmRSS")


def watch_memory(_rounds):
    with contender("wherry", ChangingShapes) as ask:
        sizes = ", ".join(f"{ask('memory_after_tenth'):.1f}" for _ in range(10))
    yield f"drift: MiB after each tenth of {STEPS:,} steps of changing shapes: {sizes}"
