"""Saved programs on a GPU, and between devices."""

from pathlib import Path

import pytest

import wherry
from wherry import nn, static

pytestmark = pytest.mark.usefixtures("without_tf32")

FOLDER = Path(__file__).parents[1] / "program"


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.head = nn.Linear(4, 3)

    def forward(self, images):
        x = self.features(images).mean((2, 3)) + wherry.arange(4, device=images.device)
        return self.head(x * x.sigmoid()).tanh()


@pytest.mark.parametrize("saved_on", ["cpu", "cuda"])
@pytest.mark.parametrize("location", [None, "cpu", "cuda"])
def test_a_program_runs_where_it_is_loaded(tmp_path, saved_on, location):
    wherry.manual_seed(0)
    model, path, device = Network(), tmp_path / "model.wherry", location or saved_on
    model(wherry.randn(4, 2, 5, 5))
    batches = [wherry.randn(size, 2, 5, 5) for size in (1, 3, 3, 3, 3)]
    with wherry.no_grad():
        expected = list(map(model.eval(), batches))
    spec = static.InputSpec([None, 2, 5, 5], device=saved_on)
    static.save_inference_model(path, static.capture(model.to(saved_on), [spec]))

    program = static.load_inference_model(path, map_location=location)
    assert "batch_norm" not in str(program)
    results = [program(batch.to(device)) for batch in batches]
    assert {result.device.type for result in results} == {device}
    wherry.testing.assert_close([result.cpu() for result in results], expected)


def test_every_kind_of_node_moves_to_the_gpu():
    program = static.load_inference_model(FOLDER / "version_1.wherry", map_location="cuda")
    for run in wherry.load(FOLDER / "version_1_runs.safetensors", "cuda"):
        wherry.testing.assert_close(program(run["images"], run["tokens"]), run["results"])


def test_a_chain_of_elementwise_ops_needs_one_buffer():
    x = wherry.rand(4096, device="cuda")
    plain = static.capture(lambda x: ((x.exp() * 2 + x).tanh() - 1).sigmoid(), [x])
    for program, buffers in (plain, 2), (static.optimize_for_inference(plain), 1):
        before = wherry.cuda.memory_allocated()
        wherry.cuda.reset_peak_memory_stats()
        program(x)
        assert wherry.cuda.max_memory_allocated() - before == buffers * x.numel() * x.element_size()
