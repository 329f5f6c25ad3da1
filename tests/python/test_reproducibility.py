"""A seed decides every bit of a training run."""

import pytest

import wherry
from wherry import nn
from wherry._command.gpt import GPT


@pytest.fixture(autouse=True)
def keep_thread_count():
    before = wherry.get_num_threads()
    yield
    wherry.set_num_threads(before)


def train(threads, seed=0, resume_through=None):
    """The bytes of the weights. The sizes are odd, and large enough for every kernel to split."""

    def start():
        model = nn.Sequential(GPT(301, 150, 120, 3, 2), nn.Dropout(0.1))
        optimizer = wherry.optim.AdamW(model.parameters())
        return model, optimizer, wherry.optim.lr_scheduler.CosineWarmupLR(optimizer, 2, 8)

    wherry.set_num_threads(threads)
    wherry.manual_seed(seed)
    model, optimizer, schedule = parts = start()
    for step in range(8):
        if step == 4 and resume_through:
            states = [part.state_dict() for part in parts]
            wherry.save([states, wherry.get_rng_state()], resume_through)
            model, optimizer, schedule = parts = start()
            states, random_state = wherry.load(resume_through)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
            wherry.set_rng_state(random_state)
        tokens = wherry.randint(301, (7, 151))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(tokens[:, :-1]).mT, tokens[:, 1:]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        schedule.step()
    return b"".join(weight.numpy().tobytes() for weight in model.state_dict().values())


def test_a_gpt_trains_to_the_same_bits_on_one_two_and_three_threads():
    assert train(1) == train(2) == train(3) != train(3, seed=1)


def test_a_run_resumes_to_the_same_bits(tmp_path):
    assert train(2, resume_through=tmp_path / "run.safetensors") == train(2)
