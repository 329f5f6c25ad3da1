"""Loading plug-ins and falling back to the CPU, with one that has no kernels at all.

Loading is for good, so each test does it in a process of its own. tests/plugin has a real device.
"""

import itertools
import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from fresh_process import output_of
from wherry import plugins

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WHERRY_BUILD_DIR", ROOT / "build"))
BARE = Path(__file__).with_name("bare_plugin.c")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Compiles a plug-in as strict C, against the public headers alone."""
    folder, numbers = tmp_path_factory.mktemp("plugins"), itertools.count()

    def build(change="", *flags, source=BARE):
        library = str(folder / f"lib{next(numbers)}.so")
        strict = "-xc", "-std=c99", "-Wall", "-Werror", "-fvisibility=hidden", f"-I{ROOT}/include"
        command = "cc", *strict, "-shared", "-fPIC", f"-DCHANGE={change}", *flags, source
        subprocess.run([*command, "-o", library], check=True)
        return library

    return build


@pytest.fixture(scope="module")
def bare(build):
    return build()


def run(program, library="", fallback="allow", **environment):
    """The lines that it prints. `attempt` prints the error of a call."""
    prelude = """
        from wherry import plugins
        def attempt(function, *arguments):
            try:
                function(*arguments)
            except Exception as error:
                print(f"{type(error).__name__}: {error}")
    """
    program = textwrap.dedent(prelude) + textwrap.dedent(program)
    return output_of(
        program, WHERRY_PLUGINS=library, WHERRY_FALLBACK=fallback, **environment
    ).splitlines()


def test_a_plugin_is_loaded_by_its_path_once(bare):
    assert run(f"""
        import os, pathlib
        print(plugins.devices(), plugins.load({bare!r}))
        os.chdir(os.path.dirname({bare!r}))
        print(plugins.load(pathlib.Path(os.path.basename({bare!r}))), *plugins.devices())
        print(plugins.device_name("bare"), plugins.kernels("bare"), plugins.synchronize("bare"))
        print(wherry.arange(3).to("bare") * 2)
    """) == ["[] bare", "bare bare:0", "bare [] None", "tensor([0, 2, 4], device='bare:0')"]


def test_nothing_is_looked_for_until_an_unknown_device_is_named(bare):
    program = """
        import sys
        wherry.ones(2, device="cpu").sum(), wherry.device("cuda:1"), wherry.device("mps")
        print(plugins.devices(), "importlib.metadata" in sys.modules)
        print(wherry.ones(1, device="bare:0").device)
    """
    assert run(program, bare) == ["[] False", "bare:0"]


def test_installed_packages_are_found_and_a_broken_one_costs_only_itself(bare, tmp_path):
    (tmp_path / "maker.py").write_text(f"LIBRARY = {bare!r}")
    (tmp_path / "maker-1.dist-info").mkdir()
    (tmp_path / "maker-1.dist-info/METADATA").write_text("Name: maker\nVersion: 1\n")
    (tmp_path / "maker-1.dist-info/entry_points.txt").write_text(
        "[wherry.plugins]\nabsent = nowhere:LIBRARY\nbare = maker:LIBRARY\n"
    )
    program = f"""
        import sys
        sys.path.append({str(tmp_path)!r})
        print(wherry.ones(1).to("bare").device)
        print(*plugins.discover(), sep="\\n")
        attempt(wherry.device, "absent")
    """
    failures = [
        "WHERRY_PLUGINS: the plug-in 'gone.so' cannot be loaded: No such file or directory",
        "the entry point absent = nowhere:LIBRARY: No module named 'nowhere'",
    ]
    assert run(program, ":gone.so:") == [
        "bare:0",
        *failures,
        "RuntimeError: 'absent' is not a device. Write 'cpu', 'cuda' or 'cuda:N'.",
        "  A plug-in also brings 'bare'.",
        *(f"  {failure}" for failure in failures),
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("table->version = 4", r"built for version 4 of .* this Wherry has version 5\. Build it"),
        ("table->version = 6", "built for version 6"),
        ("table->size = 0", r"size as 0\. Set that to sizeof"),
        ('table->device_type = "cpu"', "the name 'cpu' is taken"),
        ('table->device_type = "cuda"', "the name 'cuda' is taken"),
        ('table->device_type = "mps"', "the name 'mps' is taken"),
        ('table->device_type = "My:Card"', "'My:Card' cannot name a device"),
        ("table->device_type = 0", "'' cannot name a device"),
        ("table->device_count = 0", "it has 0 devices"),
        ("table->memory.upload = 0", "lacks one of allocate, release, upload and download"),
        ("table->kernel_count = 2", "does not list 2 named kernels"),
        ("table->streams.set_current_device = fail", "only some of the functions for streams"),
        ('strcpy(message, "Plug the card in."); return 0', r"Plug the card in\.$"),
        ("return 0", "did not say why"),
    ],
)
def test_a_table_that_breaks_a_rule_is_refused(build, change, cause):
    library = build(change)
    with pytest.raises(RuntimeError, match=f"plug-in '{library}' cannot be loaded: .*{cause}"):
        plugins.load(library)
    assert "bare" not in {device.type for device in plugins.devices()}


def test_what_is_no_plugin_is_refused(build, tmp_path):
    with pytest.raises(RuntimeError, match="does not export the function wherry_open_backend"):
        plugins.load(build("", "-Dwherry_open_backend=another_name"))
    for path in (BARE, tmp_path):
        with pytest.raises(RuntimeError, match="it is not a shared library"):
            plugins.load(path)
    with pytest.raises(FileNotFoundError, match="gone.so"):
        plugins.load(tmp_path / "gone.so")
    with pytest.raises(ValueError, match="null byte"):
        plugins.load("a\0b")


def test_a_name_is_given_once_and_there_is_room_for_six(build, bare, tmp_path):
    twin = shutil.copy(bare, tmp_path)
    others = [build(f'table->device_type = "card{number}"') for number in range(6)]
    program = """
        print(*plugins.discover(), sep="\\n")
        print(wherry.ones(2, device="bare").to("card4") + 1)
    """
    taken, full, tensor = run(program, ":".join([bare, twin, *others]))
    assert taken.endswith(f"'{twin}' cannot be loaded: the name 'bare' is taken by another device")
    assert full.endswith(f"'{others[5]}' cannot be loaded: no more than 6 plug-ins can be loaded")
    assert tensor == "tensor([2., 2.], device='card4:0')"


@pytest.mark.parametrize(
    ("size", "printed"),
    [
        ("offsetof(WherryBackend, streams)", []),
        ("sizeof tables", ["RuntimeError: the device reported a failure"]),
    ],
    ids=["older", "newer"],
)
def test_a_table_is_read_as_far_as_both_sides_know_it(build, size, printed):
    library = build(f"table->size = {size}; table->streams.synchronize_device = fail")
    program = """
        attempt(plugins.synchronize, "bare")
        print(wherry.ones(3, device="bare").sum().item())
    """
    assert run(program, library) == [*printed, "3.0"]


def test_the_layout_of_version_5_is_frozen(build):
    """Plug-ins that are already built rely on these numbers, on any 64-bit machine."""
    members = {"memory": 24, "kernels": 104, "last_error": 120, "streams": 128, "controls": 256}
    members |= {"graphs": 280, "collectives": 312}
    facts = [f"offsetof(WherryBackend, {name}) == {offset}" for name, offset in members.items()]
    facts += ["sizeof(WherryTensor) == 40", "offsetof(WherryCall, message) == 48"]
    facts += ["kWherryFloat64 == 9", "kWherryUnsupported == 4", "kWherryMessageSize == 256"]
    build(";".join(f'_Static_assert({fact}, "{fact}")' for fact in facts))


def test_fallbacks_are_counted_and_warned_of_once(bare):
    program = """
        import warnings
        x = wherry.ones(2).to("bare")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with plugins.fallback("allow"):
                x.exp()
            x.tanh().tanh().exp()
        print(plugins.get_fallback(), *map(plugins.fallback_counts, ("bare", "cpu")))
        for warning in caught:
            print(warning.category.__name__, warning.filename, warning.message)
        plugins.reset_fallback_counts()
        print(plugins.fallback_counts("bare"))
        warnings.simplefilter("error")
        attempt(x.tanh)
    """
    slow = "{0}: bare:0 has no kernel for {0}, so it runs on the CPU, which is slow".format
    assert run(program, bare, fallback="") == [
        "warn {'exp': 2, 'tanh': 2} {}",
        f"FallbackWarning <string> {slow('tanh')}",
        f"FallbackWarning <string> {slow('exp')}",
        "{}",
        f"FallbackWarning: {slow('tanh')}",
    ]


def test_a_fallback_can_be_an_error_which_changes_nothing(bare):
    program = """
        x = wherry.ones(2).to("bare")
        attempt(x.add_, 1)
        print(x.tolist(), plugins.fallback_counts("bare"))
        plugins.set_fallback("allow")
        print(x.add_(1).tolist())
    """
    error, *rest = run(program, bare, fallback="error")
    assert error.startswith("NotImplementedError: add_: bare:0 has no kernel for add, and falling")
    assert rest == ["[1.0, 1.0] {}", "[2.0, 2.0]"]


def test_a_mode_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="'warn', 'allow' or 'error', not 'off'"):
        plugins.set_fallback("off")
    assert run("attempt(plugins.get_fallback)", fallback="0") == [
        "ValueError: WHERRY_FALLBACK is '0', not warn, allow or error"
    ]


def test_a_composite_comes_before_the_cpu(bare):
    program = """
        x = wherry.ones(2, 3, device="bare", requires_grad=True)
        x.softmax(1).tanh().sum().backward()
        print(*plugins.fallback_counts("bare"))
    """
    kernels = set(run(program, bare)[0].split())
    assert {"exp", "max", "tanh"} <= kernels
    assert not {"softmax", "softmax_backward", "tanh_backward"} & kernels


def test_a_fallback_keeps_strides_aliases_and_neighbours(build):
    """The plug-in declines the kernels that touch more than they are given, so they fall back."""
    names = "complex_product", "complex_of_parts", "swiglu", "swiglu_backward"
    kernels = ", ".join(f'{{"{name}", decline}}' for name in names)
    library = build(
        f"static WherryNamedKernel all[] = {{{kernels}}};"
        "table->kernels = all; table->kernel_count = 4"
    )
    program = """
        import numpy as np
        def changed(x, flip):
            x[1::2, ::3] *= 2
            x[:, 0] += x[:, 1]
            x.T[2] = flip(x[:, 4])
            x[0, 1:] = x[0, :-1] + 0
            x[[3, 1], [5, 5]] = -1
            return x.tolist()
        array = np.arange(24.0).reshape(4, 6)
        x = wherry.tensor(array, device="bare")
        assert changed(x, lambda v: v.flip(0)) == changed(array, np.flip)
        assert x.view(wherry.int8).view(wherry.int64).tolist() == array.view("int64").tolist()

        z, array = wherry.view_as_complex(x.view(-1, 2)), array.reshape(-1).view("complex128")
        z[::2] *= z[1::2]
        array[::2] *= array[1::2]
        assert z.tolist() == array.tolist()

        attempt(x.index_put_, (wherry.tensor([0, 9], device="bare"),), x[0] * 0)
        assert z.tolist() == array.tolist()

        def gradient(device):
            x = wherry.linspace(-1, 1, 24).view(3, 8).to(device).requires_grad_()
            return wherry.autograd.grad(wherry._core.swiglu(x).sum(), x)[0].tolist()
        assert gradient("bare") == gradient("cpu")
        print(*plugins.fallback_counts("bare"))
    """
    error, counted = run(program, library)
    assert error.startswith("IndexError")
    assert {"complex_product", "swiglu_backward"} <= set(counted.split())


def test_a_plugins_device_is_not_taken_for_cuda(bare):
    program = """
        x = wherry.ones(2, 2, device="bare")
        assert not (x.is_cpu or x.is_cuda or isinstance(x, wherry.FloatTensor))
        assert wherry.ones(1).type(x.type()).device == x.device
        assert x.to("cpu", non_blocking=True).tolist() == [[1, 1], [1, 1]]
        with wherry.autocast("bare"):
            wherry.clear_autocast_cache()
            assert (x @ x).dtype == wherry.float16 and not wherry.is_autocast_enabled("cuda")
        assert wherry.amp.is_autocast_available("bare")
        with wherry.autograd.graph.save_on_cpu(pin_memory=True):
            y = x.clone().requires_grad_()
            assert wherry.autograd.grad((y * y).sum(), y)[0].tolist() == [[2, 2], [2, 2]]
        wherry.set_default_device("bare")
        assert wherry.nn.Linear(1, 1).weight.device == x.device
        attempt(x.__dlpack__)
        attempt(wherry.get_device_module, "bare")
        attempt(wherry.cuda.synchronize, x.device)
        assert not wherry.cuda.is_initialized()
    """
    lent, module, waited = run(program, bare)
    assert lent == "BufferError: __dlpack__: a tensor on bare:0 cannot be lent. Use cpu()."
    assert module.endswith("bare has no module. Use wherry.plugins.")
    assert "CUDA device" in waited


def test_a_cpp_program_loads_and_discovers(build, bare, tmp_path):
    source = """
        #include <wherry/creation.h>
        #include <wherry/plugins.h>
        #include <iostream>
        int main(int, char** words) {
          const wherry::Device loaded = wherry::plugins::load(words[1]);
          const wherry::Tensor x = wherry::ones(2).to("listed").to(loaded).exp().exp().log();
          std::cout << x << " " << wherry::plugins::fallback_counts(loaded).at("exp");
        }
    """
    linking = f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lwherry", "-o", tmp_path / "program"
    compiling = "c++", "-std=c++20", f"-I{ROOT}/include", "-xc++", "-"
    subprocess.run([*compiling, *linking], input=source, text=True, check=True)
    listed = {"WHERRY_PLUGINS": build('table->device_type = "listed"')}
    result = subprocess.run(
        [tmp_path / "program", bare], env=listed, capture_output=True, text=True, check=True
    )
    assert result.stdout == "tensor([2.7183, 2.7183], device='bare:0') 2"
    assert re.findall(r"warning: .* no kernel for (\w+)", result.stderr) == ["exp", "log"]


def test_the_plugin_of_the_manual_works(build, tmp_path):
    (source,) = re.findall("```c\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.S)
    (tmp_path / "toy.c").write_text(source)
    program = """
        x = wherry.tensor([[1.0, -2.0], [3.0, 4.0]], device="toy")
        print((-x).tolist(), plugins.fallback_counts("toy"))
        print((-x[:, 1]).tolist(), plugins.fallback_counts("toy"))
    """
    assert run(program, build(source=tmp_path / "toy.c")) == [
        "[[-1.0, 2.0], [-3.0, -4.0]] {}",
        "[2.0, -4.0] {'neg': 1}",
    ]
