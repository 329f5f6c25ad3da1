"""A profile's tables and files, and PyTorch's way of using it under `wherry run`."""

import json
import os
import re
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

import wherry
from chrome_trace import entries, read_trace
from odd_names import ODD_NAMES
from wherry import nn
from wherry.profiler import profile, record_function, schedule, tensorboard_trace_handler


def rows_of(table):
    """Each row as a dict, cut where the rules of dashes say that the columns are."""
    rule, headings, _, *rest = table.splitlines()
    columns = [slice(*dashes.span()) for dashes in re.finditer("-+", rule)]
    lines = rest[: rest.index(rule)]
    return [{headings[at].strip(): line[at].strip() for at in columns} for line in lines]


@pytest.fixture(scope="module")
def profiler():
    model, x = nn.Sequential(nn.Linear(64, 512), nn.Tanh()), wherry.ones(16, 64)
    with profile(
        record_shapes=True, profile_memory=True, with_stack=True, with_flops=True, with_modules=True
    ) as profiler:
        with record_function("step"):
            model(x).sum().backward()
        model(x[:1])
    return profiler


def test_a_table_has_the_figures_of_its_rows(profiler):
    averages = profiler.key_averages(group_by_input_shape=True)
    rows = rows_of(averages.table(sort_by="flops", row_limit=3, time_unit="us"))
    assert len(rows) == 3 and rows[0]["Name"] == rows[2]["Name"] == "linear"
    assert rows[0]["Input Shapes"] == "[[16, 64], [512, 64], [512]]"
    assert (rows[0]["Total FLOPs"], rows[2]["Total FLOPs"]) == ("1.05 M", "65.54 K")
    assert (rows[0]["Self CPU Mem"], rows[0]["# of Calls"]) == ("32.00 KB", "1")
    linear = next(row for row in averages if row.key == "linear")
    assert rows[0]["CPU total"] == f"{linear.cpu_time_total:.3f}us"


def test_shares_are_of_the_whole_profile(profiler):
    rows = rows_of(profiler.key_averages().table(sort_by="self_cpu_time_total", row_limit=-1))
    shares = [float(row["Self CPU %"].rstrip("%")) for row in rows]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(100, abs=0.2)
    footers = {
        each.table(row_limit=1).splitlines()[-1]
        for each in (profiler.events(), profiler.key_averages(), profiler.layer_averages())
    }
    assert len(footers) == 1 and footers.pop().startswith("Self CPU time total: ")


def test_a_table_of_layers_has_both_directions(profiler):
    rows = rows_of(profiler.layer_averages().table())
    assert [(row["Name"], row["# of Calls"]) for row in rows[:4]] == [
        ("Sequential", "2"),
        ("Sequential backward", "1"),
        ("Sequential.0", "2"),
        ("Sequential.0 backward", "1"),
    ]


def test_any_device_names_the_figures_of_devices(profiler):
    averages = profiler.key_averages()
    for name in "cuda_time_total", "self_xpu_time_total", "self_device_memory_usage":
        assert averages.table(sort_by=name) == averages.table()
    with pytest.raises(AttributeError, match=r"no figure 'speed', only .*self_cpu_time_total"):
        averages.table(sort_by="speed")


def test_a_trace_joins_each_derivative_to_its_op(profiler, tmp_path):
    profiler.add_metadata_json("run", '{"rate": 0.5}')
    profiler.export_chrome_trace(tmp_path / "trace.json")
    trace = read_trace(tmp_path / "trace.json")
    slices = {entry["ts"]: entry for entry in entries(trace, "X")}
    arrows = zip(entries(trace, "s"), entries(trace, "f"), strict=True)
    assert [tuple(slices[end["ts"]]["name"] for end in arrow) for arrow in arrows] == [
        (op, f"{op} backward") for op in ("sum", "tanh", "linear")
    ]
    derivative = next(entry for entry in slices.values() if entry["name"] == "linear backward")
    assert derivative["args"]["Layer"] == "Sequential.0"
    assert derivative["args"]["FLOPs"] == 2 * 16 * 64 * 512
    assert entries(trace, "C")[-1]["args"] == {"bytes": 4 * (64 * 512 + 512)}  # The gradients.
    assert trace["run"] == {"rate": 0.5}


def test_a_handler_writes_each_cycle_with_its_threads_and_crossing_blocks(tmp_path):
    handler = tensorboard_trace_handler(tmp_path / "new", "worker", use_gzip=True)
    steps = schedule(wait=0, warmup=1, active=2, repeat=2)
    with profile(schedule=steps, on_trace_ready=handler) as profiler:
        for _ in range(9):
            (thread := threading.Thread(target=wherry.ones, args=[1])).start()
            thread.join()
            with record_function("crosses"):
                profiler.step()
    files = sorted((tmp_path / "new").glob("worker.*.pt.trace.json.gz"))
    for file, first in zip(files, (1, 4), strict=True):
        trace = read_trace(file)
        begun = [entry["name"] for entry in entries(trace, "X") + entries(trace, "b")]
        assert {f"ProfilerStep#{first}", f"ProfilerStep#{first + 1}"} < set(begun)
        assert begun.count("ones") == begun.count("crosses") == 2


def test_stacks_are_folded(profiler, tmp_path):
    profiler.export_stacks(tmp_path / "stacks")
    lines = [line.split(" ") for line in (tmp_path / "stacks").read_text().splitlines()]
    total = sum(int(time) for _, time in lines)
    assert total == pytest.approx(profiler.events().self_cpu_time_total, abs=len(profiler.events()))
    assert any(re.search(r"\):_profiler;.*;backward;linear_backward;", calls) for calls, _ in lines)


def test_memory_over_time(tmp_path):
    with profile(profile_memory=True) as profiler:
        wherry.ones(512).neg()
    profiler.export_memory_timeline(tmp_path / "memory.json")
    profiler.export_memory_timeline(tmp_path / "memory.html", "cpu")
    times, sizes = json.loads((tmp_path / "memory.json").read_text())
    assert times == sorted(times) and sizes == [0, 2048, 4096, 2048, 0]
    page = (tmp_path / "memory.html").read_text()
    chart = ElementTree.fromstring(page[page.index("<svg") :])[0].get("d")
    assert "4.00 KB" in page and re.findall(r"V(\d+)", chart) == ["300", "150", "0", "150", "300"]


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items(), ids=ascii)
def test_names_stay_text(name, shown, tmp_path):
    model = nn.ModuleDict({name: nn.ReLU()})
    model.forward = model[name]
    with profile(with_modules=True, with_stack=True) as profiler, record_function(name):
        model(wherry.ones(1))
    for rows in profiler.key_averages(group_by_layer=True), profiler.layer_averages():
        table = rows.table(header=name, max_name_column_width=None)
        assert f"ModuleDict.{shown} " in table and table.replace("\n", "").isprintable()
        assert len(table.splitlines()) == len(rows) + 6 and table.startswith(shown)
    profiler.add_metadata(name, name)
    profiler.export_chrome_trace(tmp_path / "trace.json")
    trace = read_trace(tmp_path / "trace.json")
    mark, *_, relu = entries(trace, "X")
    assert mark["name"] in (name, shown) and relu["args"]["Layer"] == f"ModuleDict.{name}"
    assert trace[name] == name and b"\\u5c64" not in (tmp_path / "trace.json").read_bytes()
    profiler.export_stacks(tmp_path / "stacks")
    for line in (tmp_path / "stacks").read_text("utf-8").splitlines():
        assert line.isprintable() and line.split(" ")[1].isdigit()


def test_exports_that_cannot_be_made_are_explained(profiler, tmp_path):
    with pytest.raises(FileNotFoundError):
        profiler.export_chrome_trace(tmp_path / "absent" / "trace.json")
    with pytest.raises(TypeError, match="needs single events"):
        profiler.key_averages().export_chrome_trace(tmp_path / "trace.json")
    with pytest.raises(ValueError, match="metric must be self_cpu_time_total"):
        profiler.export_stacks(tmp_path / "stacks", "cpu_time_total")
    with profile() as empty:
        pass
    with pytest.raises(AssertionError, match="with_stack=True"):
        empty.export_stacks(tmp_path / "stacks")
    with pytest.raises(ValueError, match="profile_memory=True"):
        empty.export_memory_timeline(tmp_path / "memory.html")
    assert os.listdir(tmp_path) == [] and empty.key_averages().table() == ""
    empty.export_chrome_trace(tmp_path / "trace.json")
    assert entries(read_trace(tmp_path / "trace.json"), "X") == []


PYTORCH_PROGRAM = """
import sys
import torch
assert not {"wherry.profiler", "wherry._summary", "wherry._drawing"} & set(sys.modules)
from torch.profiler import ProfilerActivity, profile, record_function
from torchvision import models

model, images = models.resnet18(), torch.randn(2, 3, 32, 32)
with profile(
    activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
    schedule=torch.profiler.schedule(wait=0, warmup=1, active=1),
    on_trace_ready=torch.profiler.tensorboard_trace_handler("log"),
    record_shapes=True,
    profile_memory=True,
    with_stack=True,
    experimental_config=torch._C._profiler._ExperimentalConfig(verbose=True),
) as prof:
    for _ in range(2):
        with record_function("inference"):
            model(images)
        prof.step()
print(prof.key_averages().table(sort_by="cpu_time_total", row_limit=10))
prof.key_averages(group_by_stack_n=5).table(sort_by="self_cuda_time_total", row_limit=2)
assert all(event.device_type == torch.autograd.DeviceType.CPU for event in prof.events())
"""


def test_a_pytorch_program_profiles_itself(tmp_path):
    (tmp_path / "program.py").write_text(PYTORCH_PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "wherry", "run", "program.py"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.path.dirname(wherry.__path__[0])},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    calls = {row["Name"]: row["# of Calls"] for row in rows_of(done.stdout)}
    assert list(calls)[:2] == ["ProfilerStep*", "inference"] and calls["conv2d"] == "20"
    (file,) = (tmp_path / "log").iterdir()
    assert entries(read_trace(file), "X")[0]["name"] == "ProfilerStep#1"
