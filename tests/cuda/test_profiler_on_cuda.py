"""Profiles of work on a GPU, which is done long after the host has asked for it."""

import contextlib

import pytest

import emulator
import wherry
from chrome_trace import entries, read_trace
from wherry import nn, static
from wherry.profiler import DeviceType, ProfilerActivity, profile


def by_key(rows):
    return {row.key: row for row in rows}


def kernels_of(profiler):
    return [event for event in profiler.events() if event.device_type == DeviceType.CUDA]


def test_a_kernel_lies_between_events_that_the_device_timed():
    x = wherry.ones(1 << 16, device="cuda")
    before, after = (wherry.cuda.Event(enable_timing=True) for _ in range(2))
    with profile() as profiler:
        before.record()
        x.exp().neg()
        after.record()
    exp, neg = kernels_of(profiler)
    sums = by_key(profiler.key_averages())
    assert (exp.name, neg.name) == ("[cuda] exp", "[cuda] neg")
    assert sums["exp"].self_cuda_time_total == exp.device_time_total > 0
    assert exp.device_time_total + neg.device_time_total <= before.elapsed_time(after) * 1e3 + 2
    assert profiler.events()[0].time_range.start < exp.time_range.start < neg.time_range.start


@pytest.mark.emulator
def test_the_host_does_not_wait_and_times_are_those_of_the_work():
    x = wherry.ones(1 << 12, device="cuda")
    x.exp()
    with profile() as profiler, emulator.counting() as counts:
        x.exp()
        x.neg()
    assert counts.waits == 0
    # The simulated GPU works only once it is waited for, which here is when the profile stops.
    last_op = [event for event in profiler.events() if event.name == "neg"][-1]
    assert all(kernel.time_range.start > last_op.time_range.end for kernel in kernels_of(profiler))


def test_layers_have_device_time_memory_and_the_flops_of_the_cpu(tmp_path):
    def profiled(device):
        model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Flatten(2), nn.Linear(16, 5)).to(device)
        with profile(with_flops=True, with_modules=True, profile_memory=True) as profiler:
            model(wherry.ones(3, 2, 6, 6).to(device)).sum().backward()
        return profiler

    profiler = profiled("cuda")
    layers, on_cpu = by_key(profiler.layer_averages()), by_key(profiled("cpu").layer_averages())
    for key, row in layers.items():
        assert row.total_flops == on_cpu[key].total_flops
        assert (row.device_time_total > 0) == ("Sequential.1" not in key)
    head = layers["Sequential.2"]
    assert head.flops_per_second == pytest.approx(head.total_flops / head.device_time_total * 1e6)
    assert (head.device_memory_usage, head.cpu_memory_usage) == (3 * 4 * 5 * 4, 0)
    table = profiler.key_averages().table(sort_by="cuda_time_total")
    assert "Self CUDA Mem" in table and "[cuda] upload" in table and "Self CUDA time total" in table

    profiler.export_chrome_trace(tmp_path / "trace.json")
    trace = read_trace(tmp_path / "trace.json")
    arrows = [entry for entry in entries(trace, "f") if entry["cat"] == "ac2g"]
    assert len(arrows) == len(kernels_of(profiler))


def test_each_stream_and_device_has_a_track(tmp_path):
    xs = [wherry.ones(8, device=f"cuda:{at}") for at in range(wherry.cuda.device_count())]
    wherry.cuda.synchronize()
    with profile() as profiler:
        for x in xs:
            x.neg()
        with wherry.cuda.stream(wherry.cuda.Stream()):
            xs[0].neg()
    assert [kernel.device_index for kernel in kernels_of(profiler)] == [*range(len(xs)), 0]
    profiler.export_chrome_trace(tmp_path / "trace.json")
    kernels = [x for x in entries(read_trace(tmp_path / "trace.json"), "X") if x["cat"] == "kernel"]
    assert len({x["pid"] for x in kernels}) == len(xs) == len({x["tid"] for x in kernels}) - 1


def test_kernels_are_toggled_by_when_they_were_launched():
    x = wherry.ones(1 << 12, device="cuda")
    with profile() as profiler:
        x.sin()
        profiler.toggle_collection_dynamic(False, [ProfilerActivity.CUDA])
        x.cos()
        profiler.toggle_collection_dynamic(True, [ProfilerActivity.CUDA])
        profiler.toggle_collection_dynamic(False, [ProfilerActivity.CPU])
        x.tan()
    found = [event.name for event in profiler.events()]
    assert found == ["sin", "[cuda] sin", "cos", "[cuda] tan"]


def test_a_device_that_is_not_timed_has_no_rate():
    x = wherry.ones(4, 4, device="cuda")
    with profile(activities=[ProfilerActivity.CPU], with_flops=True) as profiler:
        x @ x
    (product,) = profiler.events()
    assert (product.flops, product.flops_per_second, product.device_time_total) == (128, 0, 0)


def test_a_program_shows_its_ops_in_place_of_its_graph():
    wherry.cuda.empty_cache()
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 2)).cuda()
    program = static.capture(model, [static.InputSpec([4, 8], device="cuda")])
    x = wherry.randn(4, 8, device="cuda")
    with wherry.no_grad():
        results = [program(x) for _ in range(3)]
        with profile(with_flops=True) as profiler:
            results += [program(x) for _ in range(3)]
    assert all(wherry.equal(result, results[0]) for result in results)
    assert by_key(profiler.key_averages())["linear"].flops == 3 * 2 * 4 * 8 * (8 + 2)


def test_stopping_raises_what_a_kernel_found():
    x, beyond = wherry.ones(3, device="cuda"), wherry.tensor([5], device="cuda")
    with pytest.raises(IndexError), profile(with_modules=True):
        x[beyond]
    assert not wherry._core.is_profiling() and x.sum().item() == 3


def test_a_summary_restores_buffers_on_the_device():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)).cuda()
    assert wherry.summary(model, wherry.randn(5, 3, device="cuda"), train=True).flops == 120
    assert model[1].running_mean.tolist() == [0] * 4 and model[1].num_batches_tracked.item() == 0


@pytest.mark.parametrize("pin_memory", [False, True])
def test_saved_tensors_wait_on_the_host(pin_memory):
    def held_and_gradient(block):
        x = wherry.linspace(0, 1, 1024, device="cuda").requires_grad_()
        before = wherry.cuda.memory_allocated()
        with block:
            y = x.sin().sin().sin().sum()
        return wherry.cuda.memory_allocated() - before, wherry.autograd.grad(y, x)[0].tolist()

    held, expected = held_and_gradient(contextlib.nullcontext())
    saver = wherry.autograd.graph.save_on_cpu(pin_memory)
    assert held_and_gradient(saver) == (held - 2 * 4096, expected)
