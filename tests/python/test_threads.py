"""What threads may do at once gives the bits that one thread gives."""

import copy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import wherry
from wherry import nn, static

THREADS = range(4)


class Model(nn.Module):
    """Its first kernels are long enough to give up the interpreter's lock."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU())
        self.block = nn.TransformerEncoderLayer(16, 2, 32, dropout=0)
        self.memory = nn.LSTM(16, 8)
        self.head = nn.Linear(8, 5)

    def forward(self, images):
        steps = self.features(images).mean(3).permute(2, 0, 1)
        return self.head(self.memory(self.block(steps))[0][-1])


@pytest.fixture
def model():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    wherry.manual_seed(0)
    yield Model().eval()
    sys.setswitchinterval(usual)


def images_of(thread):
    return wherry.randn(8, 3, 32, 32, generator=wherry.Generator().manual_seed(thread))


def check_same_bits(shared, alone=None):
    """The threads go first, so that whatever is made on first use is raced for."""
    start = threading.Barrier(len(THREADS))

    def together(thread):
        start.wait()
        return shared(thread)

    with ThreadPoolExecutor(len(THREADS)) as pool:
        found = list(pool.map(together, THREADS))
    wherry.testing.assert_close(found, list(map(alone or shared, THREADS)), rtol=0, atol=0)


def test_threads_train_separate_models(model):
    def train(thread):
        own = copy.deepcopy(model).train()
        optimizer = wherry.optim.AdamW(own.parameters(), lr=0.01)
        for _ in range(5):
            optimizer.zero_grad()
            nn.functional.cross_entropy(own(images_of(thread)), wherry.arange(8) % 5).backward()
            nn.utils.clip_grad_norm_(own.parameters(), 1.0)
            optimizer.step()
        assert not wherry.equal(own.head.weight, model.head.weight)
        return own.state_dict()

    check_same_bits(train)


def test_threads_share_a_model_each_in_its_own_modes(model):
    def infer(thread):
        with wherry.set_grad_enabled(thread % 2 == 0), wherry.autocast("cpu", enabled=thread >= 2):
            results = [model(images_of(thread)) for _ in range(5)]
        assert results[-1].requires_grad == (thread % 2 == 0)
        assert results[-1].dtype == (wherry.bfloat16 if thread >= 2 else wherry.float32)
        return results

    check_same_bits(infer)


def test_threads_take_gradients_of_one_model(model):
    check_same_bits(
        lambda thread: wherry.autograd.grad(model(images_of(thread)).sum(), [*model.parameters()])
    )


def test_threads_share_a_loaded_program(model, tmp_path):
    static.save_inference_model(tmp_path / "model", static.capture(model, [images_of(9)]))

    def runs_of(program):
        return lambda thread: [program(images_of(thread)) for _ in range(5)]

    check_same_bits(*(runs_of(static.load_inference_model(tmp_path / "model")) for _ in range(2)))
