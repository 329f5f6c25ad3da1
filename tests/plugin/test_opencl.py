"""Models, files and the rest of the library on the OpenCL plug-in."""

import copy
import functools
import json
import math
import pickle
import re
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import wherry
from fresh_process import output_of
from ranks import run_on_ranks
from runs import toy
from wherry import nn, optim, plugins, static
from wherry.nn import functional as F
from wherry.testing import assert_close

ROOT = Path(__file__).resolve().parents[2]
OPENCL = wherry.device("opencl:0")
SGD = functools.partial(optim.SGD, lr=0.1)


def network():
    wherry.manual_seed(0)
    layers = nn.Linear(6, 16), nn.LayerNorm(16), nn.ReLU(), nn.Linear(16, 8), nn.Tanh()
    return nn.Sequential(*layers, nn.Linear(8, 3))


def trained(model, device, make_optimizer, loss="cross_entropy", shape=(32, 6), steps=20):
    """The losses, and then the parameters."""
    x = wherry.randn(shape, generator=wherry.Generator().manual_seed(1))
    y = x.flatten(1)[:, :3]
    x, y = x.to(device), (y.argmax(1) if loss == "cross_entropy" else y).to(device)
    model = copy.deepcopy(model).to(device)
    optimizer = make_optimizer(model.parameters())
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        value = getattr(F, loss)(model(x), y)
        value.backward()
        optimizer.step()
        losses.append(value.item())
    assert {each.grad.device.type for each in model.parameters()} == {wherry.device(device).type}
    assert losses[-1] < losses[0]
    return [wherry.tensor(losses), *(each.detach().cpu() for each in model.parameters())]


@pytest.mark.parametrize("loss", ["cross_entropy", "mse_loss"])
@pytest.mark.parametrize(
    "make_optimizer",
    [
        SGD,
        functools.partial(SGD, momentum=0.9, nesterov=True, weight_decay=0.01),
        functools.partial(optim.AdamW, lr=0.01),
        functools.partial(optim.Adam, lr=0.01, amsgrad=True, weight_decay=0.01),
    ],
    ids=["sgd", "nesterov", "adamw", "amsgrad"],
)
def test_a_model_trains_with_no_fallback_as_on_the_cpu(make_optimizer, loss, without_fallback):
    there, here = (trained(network(), each, make_optimizer, loss) for each in (OPENCL, "cpu"))
    assert_close(there, here, rtol=1e-4, atol=1e-5)


def test_the_example_trains(capsys):
    runpy.run_path(str(ROOT / "examples/opencl/train.py"))
    first, *_, last = map(float, re.findall(r"loss (\S+)", capsys.readouterr().out))
    assert first == pytest.approx(math.log(2), abs=0.2)
    assert last < 0.1


def test_a_model_that_needs_the_fallback_trains_as_on_the_cpu():
    def run(device):
        wherry.manual_seed(0)
        layers = nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.GELU(), nn.MaxPool2d(2)
        model = nn.Sequential(*layers, nn.Dropout(0.1), nn.Flatten(), nn.Linear(16, 3))
        return trained(model, device, optim.RMSprop, shape=(16, 2, 6, 6), steps=5)

    plugins.reset_fallback_counts()
    assert_close(run(OPENCL), run("cpu"), rtol=1e-4, atol=1e-5)
    counts = plugins.fallback_counts(OPENCL)
    assert (counts["convolution"], counts["dropout"]) == (5, 10)
    assert "matmul" not in counts and "channel_norm" not in counts


def test_threads_train_separate_models_on_both_devices(without_fallback):
    model = network()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda at: trained(model, f"opencl:{at % 2}", SGD), range(4)))
    assert_close(results, [trained(model, "cpu", SGD)] * 4, rtol=1e-4, atol=1e-5)


def test_the_devices_are_listed_and_named():
    assert plugins.devices()[:2] == [OPENCL, wherry.device("opencl", 1)]
    assert plugins.device_name("opencl:0") != plugins.device_name("opencl:1")
    assert {"copy", "matmul", "tanh"} <= set(plugins.kernels("opencl"))
    with pytest.raises(RuntimeError, match="opencl:99 does not exist: there are"):
        wherry.ones(1, device="opencl:99")


def test_gradients_cross_between_devices(without_fallback):
    x = wherry.tensor([1.0, 2.0], requires_grad=True)
    there = x.to("opencl").to("opencl:1")
    (there * there).sum().backward()
    assert x.grad.tolist() == [2, 4]
    with pytest.raises(RuntimeError, match="both opencl:1 and opencl:0"):
        there + there.to(OPENCL)


def test_printing(without_fallback):
    x = wherry.tensor([[1.5, 2], [3, 4]], device="opencl:0").t()
    assert repr(x) == "tensor([[1.5000, 3.0000],\n        [2.0000, 4.0000]], device='opencl:0')"
    assert repr(x.device) == "device(type='opencl', index=0)"


@pytest.mark.parametrize("draw", [wherry.rand, wherry.randn, wherry.randperm])
def test_random_numbers_are_those_of_the_cpu(draw):
    there = draw(9, generator=wherry.Generator("opencl").manual_seed(3), device="opencl")
    assert there.device == OPENCL
    assert there.tolist() == draw(9, generator=wherry.Generator().manual_seed(3)).tolist()


def test_a_checkpoint_returns_to_the_device_or_says_what_it_needs(tmp_path):
    state = network().to("opencl:1").state_dict()
    path = str(tmp_path / "model.safetensors")
    wherry.save(state, path)
    assert_close(wherry.load(path), state, rtol=0, atol=0)
    assert_close(pickle.loads(pickle.dumps(state)), state, rtol=0, atol=0)
    assert output_of(f"print(wherry.load({path!r})['0.bias'].device)") == "opencl:1"
    program = f"""
        print(wherry.load({path!r}, map_location="cpu")["0.bias"].tolist())
        try:
            wherry.load({path!r})
        except RuntimeError as error:
            print(error)
    """
    printed = output_of(program, WHERRY_PLUGINS="")
    assert printed.startswith(str(state["0.bias"].tolist()))
    assert "'opencl:1' is not a device" in printed and "map_location" in printed


def test_a_program_is_captured_there_and_served_without_the_plugin(tmp_path):
    model, x, path = network().eval(), wherry.ones(2, 6), str(tmp_path / "model.wherry")
    expected = model(x).detach()
    program = static.capture(model.to(OPENCL), [static.InputSpec([None, 6], device=OPENCL)])
    static.save_inference_model(path, program)
    assert_close(static.load_inference_model(path)(x.to(OPENCL)), expected.to(OPENCL))
    served = f"wherry.static.load_inference_model({path!r}, map_location='cpu')(wherry.ones(2, 6))"
    printed = output_of(f"print({served}.tolist())", WHERRY_PLUGINS="")
    assert_close(wherry.tensor(json.loads(printed)), expected)


def test_the_runner_trains_as_on_the_cpu(tmp_path):
    # Adam would magnify the rounding in the gradient of a bias that a batch norm cancels.
    descent = {"class": "SGD", "lr": 0.1}
    for device in "cpu", "opencl":
        toy.Toy(toy.config(tmp_path / device, device=device, epochs=1, optimizer=descent)).fit()
    expected = [pytest.approx(record, rel=1e-5) for record in toy.records(tmp_path / "cpu")]
    assert toy.records(tmp_path / "opencl") == expected


def test_the_profiler_counts_a_fallback_once():
    x = wherry.ones(4, 4, dtype=wherry.float64).to(OPENCL)
    with wherry.profiler.profile(with_flops=True) as profile:
        x @ x
    assert sum(event.flops for event in profile.key_averages()) == 2 * 4**3


def test_a_kernel_declines_what_it_cannot_do(without_fallback):
    x = wherry.ones(2, 2, dtype=wherry.float64).to(OPENCL)
    with pytest.raises(NotImplementedError, match=r"matmul on these operands \(it takes only"):
        x @ x
    with plugins.fallback("allow"):
        assert (x @ x).tolist() == [[2, 2], [2, 2]]


def test_errors_of_the_device_have_their_types():
    with pytest.raises(IndexError, match="target 3 is out of bounds for 3 classes"):
        F.cross_entropy(wherry.ones(1, 3, device=OPENCL), wherry.tensor([3], device=OPENCL))
    with pytest.raises(wherry.OutOfMemoryError, match="OpenCL could not allocate"):
        wherry.empty(2**45, device=OPENCL)


def test_a_long_sum_loses_little(without_fallback):
    x = wherry.full((2**20 + 3,), 0.1, device=OPENCL)
    assert x.sum().item() == pytest.approx(float(np.float32(0.1)) * (2**20 + 3), rel=1e-6)


def test_a_machine_with_no_driver_is_told_so(tmp_path):
    printed = output_of("print(*wherry.plugins.discover())", OCL_ICD_VENDORS=str(tmp_path))
    assert "OpenCL finds no device. Install a driver" in printed


def test_a_forked_child_is_refused_and_the_parent_goes_on():
    message = output_of("""
        import os
        x, doomed = (wherry.ones(3, device="opencl:1") for _ in range(2))
        if os.fork() == 0:
            del doomed
            try:
                x + 1
            except RuntimeError as error:
                print(error, flush=True)
            os._exit(0)
        assert os.wait()[1] == 0 and (x + doomed).tolist() == [2, 2, 2]
    """)
    assert "forked child" in message


def gradient_on_a_rank():
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1, bias=False).to(OPENCL))
    model(wherry.full((1, 2), 1.0 + wherry.distributed.get_rank(), device=OPENCL)).sum().backward()
    return model.module.weight.grad.tolist()


def test_ranks_average_their_gradients():
    assert run_on_ranks(2, gradient_on_a_rank) == [[[1.5, 1.5]]] * 2
