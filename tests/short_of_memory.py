"""Work that is done with too little memory, in a child process, and then again with enough."""

import contextlib
import os
import resource
import signal
import sys
import traceback

import wherry
from bad_calls.children import cap_memory
from wherry import fft, linalg, nn, optim

MIB = 1 << 20


@contextlib.contextmanager
def only(spare_bytes):
    """In the block, what the allocators held free is taken, and this much more can be had."""
    before, ballast = resource.getrlimit(resource.RLIMIT_AS), []
    cap_memory(0)
    with contextlib.suppress(wherry.OutOfMemoryError, MemoryError):
        while True:
            ballast.append(wherry.empty(MIB // 4, dtype=wherry.uint8))
    cap_memory(spare_bytes)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def training(make_layer, *shape):
    def work():
        layer = make_layer()
        optimizer = optim.Adam(layer.parameters())
        output = layer(wherry.randn(shape))
        (output[0] if isinstance(output, tuple) else output).square().sum().backward()
        optimizer.step()
        return next(layer.parameters())

    return work


WORKS = {
    "images": training(
        lambda: nn.Sequential(nn.Conv2d(32, 32, 3), nn.BatchNorm2d(32), nn.MaxPool2d(2)),
        4,
        32,
        32,
        32,
    ),
    "attention": training(lambda: nn.TransformerEncoderLayer(128, 4, 256), 128, 4, 128),
    "recurrence": training(lambda: nn.LSTM(64, 128), 16, 32, 64),
    "sorting": lambda: wherry.randn(4, 50_000).sort().values,
    "fft": lambda: fft.rfft(wherry.randn(4, 50_021)),
    "lapack": lambda: linalg.svdvals(linalg.inv(wherry.randn(4, 70, 70))),
}


def _seeded(work):
    wherry.manual_seed(0)
    return work()


def _try_twice(work, spare_bytes, warm_up):
    wherry.set_num_threads(2)
    warm_up()
    first = None
    with only(spare_bytes), contextlib.suppress(wherry.OutOfMemoryError, MemoryError):
        first = _seeded(work)
    second = _seeded(work)
    assert first is None or first.equal(second)
    return first is not None


def outcomes(work, warm_up):
    """The set of what happened, with more and more memory to spare."""
    found = set()
    for spare_bytes in (int(MIB * n) for n in (0, 0.5, 1, 2, 3, 5, 9, 18, 40, 70, 110, 400)):
        if (child := os.fork()) == 0:
            signal.alarm(60)
            try:
                os._exit(10 + _try_twice(work, spare_bytes, warm_up))
            finally:
                traceback.print_exc(file=sys.stdout)
                sys.stdout.flush()
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        found.add({10: "raised", 11: "done"}.get(code, f"{code} with {spare_bytes} bytes"))
    return sorted(found)
