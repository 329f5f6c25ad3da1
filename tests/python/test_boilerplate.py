"""What PyTorch programs carry for GPUs, compilers and clusters, on a machine with none."""

import copy
import importlib
import pickle
from typing import Optional

import pytest

import wherry
from fresh_process import output_of, output_without_gpu
from wherry import Tensor, jit, nn
from wherry.backends import cuda, cudnn, mkldnn
from wherry.nn.attention import SDPBackend, sdpa_kernel

MODULES = """
    accelerator amp backends.cudnn backends.mps compiler cpu cuda.nvtx distributed jit mps
    nn.attention nn.parallel onnx overrides types utils.checkpoint utils.tensorboard version xpu
    _dynamo.config _inductor.config
""".split()  # noqa: SIM905


def test_modules_load_on_first_use_and_are_attributes():
    output_without_gpu(f"""
        import functools, sys

        assert not [name for name in {MODULES} if "wherry." + name in sys.modules]
        for name in {MODULES}:
            module = functools.reduce(getattr, name.split("."), wherry)
            assert module is sys.modules["wherry." + name]
        assert "numpy" not in sys.modules
    """)


def test_no_device_is_found():
    output_without_gpu("""
        for kind in wherry.accelerator, wherry.mps, wherry.xpu:
            assert kind.is_available() is False and kind.device_count() == 0
            kind.empty_cache()
        assert wherry.accelerator.current_accelerator(check_available=True) is None
        assert wherry.version.cuda is wherry.version.hip is None
        assert not (wherry.backends.mps.is_built() or wherry.backends.cuda.is_built())
        assert wherry.get_device_module() is wherry.get_device_module("cpu") is wherry.cpu
        assert wherry.cpu.is_available() and wherry.cpu.device_count() == 1

        x = wherry.ones(1)
        assert wherry.cuda.FloatTensor.is_cuda and not isinstance(x, wherry.cuda.FloatTensor)
        for use in (
            wherry.accelerator.synchronize, wherry.cuda.LongTensor,
            lambda: x.type(wherry.cuda.FloatTensor), lambda: x.type("torch.cuda.FloatTensor"),
        ):
            try:
                use()
            except RuntimeError as error:
                assert "no back end" in str(error)
            else:
                raise AssertionError(use)
    """)


def test_data_parallel_passes_through():
    output_without_gpu("""
        nn, x = wherry.nn, wherry.randn(4, 3)
        layer = nn.Bilinear(3, 3, 2)
        wrapped = nn.DataParallel(layer, device_ids=[0, 1])
        assert wrapped.module is layer and wrapped.device_ids == []
        assert list(wrapped.state_dict()) == ["module.weight", "module.bias"]
        state = wrapped.state_dict()
        nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
        assert list(state) == ["weight", "bias"]
        assert wherry.equal(wrapped(x, input2=x), layer(x, x))
        result = nn.parallel.data_parallel(layer, x, range(2), module_kwargs={"input2": x})
        assert wherry.equal(result, layer(x, x)) and result.requires_grad
    """)


def test_the_capability_is_that_of_the_code_that_runs():
    program = "print(wherry.backends.cpu.get_cpu_capability())"
    assert output_of(program, WHERRY_CPU_TARGET="portable") == "DEFAULT"


@pytest.mark.parametrize("target", ["amx", "avx512_bf16", "avx512"])
def test_the_extensions_of_avx512_count_as_it(target, monkeypatch):
    monkeypatch.setattr(wherry._core, "device_name", lambda device: target)
    assert wherry.backends.cpu.get_cpu_capability() == "AVX512"


def test_hints_are_read_back():
    output_of("""
        assert not wherry.are_deterministic_algorithms_enabled()
        wherry.use_deterministic_algorithms(True, warn_only=True)
        assert wherry.get_deterministic_debug_mode() == 1
        wherry.set_deterministic_debug_mode("error")
        assert wherry.are_deterministic_algorithms_enabled()
        assert not wherry.is_deterministic_algorithms_warn_only_enabled()
        wherry.set_num_interop_threads(3)
        assert wherry.get_num_interop_threads() == 3

        assert wherry.set_flush_denormal(True) is False
        assert (wherry.tensor(1e-40) * 1).item() > 0

        matmul, cudnn = wherry.backends.cuda.matmul, wherry.backends.cudnn
        matmul.allow_fp16_reduced_precision_reduction = False
        matmul.fp32_precision, cudnn.conv.fp32_precision = "tf32", "ieee"
        assert (matmul.allow_tf32, cudnn.allow_tf32, cudnn.fp32_precision) == (True, False, "ieee")

        wherry.backends.fp32_precision = "ieee"
        assert not matmul.allow_tf32 and wherry.backends.fp32_precision == "ieee"
        with wherry.cpu.amp.autocast():
            assert (wherry.eye(2) @ wherry.eye(2)).dtype is wherry.bfloat16

        wherry._dynamo.config.suppress_errors = True
        wherry._dynamo.config.cache_size_limit *= 2
        wherry._inductor.config.triton.cudagraphs = False
    """)


def test_flags_come_back_after_an_error():
    def state():
        return cudnn.enabled, cudnn.benchmark, mkldnn.enabled, cuda.flash_sdp_enabled()

    before = state()
    with pytest.raises(KeyError), cudnn.flags(benchmark=True), mkldnn.flags():  # noqa: SIM117
        with sdpa_kernel([SDPBackend.MATH]):
            assert state() == (False, True, False, False) and cuda.math_sdp_enabled()
            raise KeyError
    assert state() == before


@pytest.mark.parametrize(
    "change",
    [
        wherry.compile,
        wherry.compile(mode="max-autotune", dynamic=False),
        wherry.compiler.disable,
        wherry.compiler.disable(recursive=False),
        wherry._dynamo.optimize("inductor"),
        jit.script,
        jit.export,
        jit.ignore,
        jit.ignore(drop=True),
        jit.unused,
        jit.freeze,
        lambda target: jit.trace(target, (wherry.ones(1),), check_trace=False),
    ],
)
def test_compilers_return_their_argument(change):
    for target in nn.Linear(2, 2), lambda x: x:
        assert change(target) is target


def test_a_layer_written_for_torchscript_runs():
    class Scaled(jit.ScriptModule):
        factor: jit.Final[int] = 3

        @jit.script_method
        def forward(self, x):
            assert not (jit.is_scripting() or jit.is_tracing() or wherry.compiler.is_compiling())
            wherry._assert(x.ndim == 1, "a vector is needed")
            return jit.wait(jit.fork(wherry.mul, jit.annotate(Tensor, x), self.factor))

    layer = Scaled()
    assert layer.compile(mode="default") is None
    assert layer(wherry.ones(1)).tolist() == [3]
    with pytest.raises(AssertionError, match="a vector is needed"):
        layer(wherry.ones(1, 1))


def test_jit_isinstance_looks_inside():
    x = wherry.ones(1)
    assert jit.isinstance({"a": [x]}, dict[str, list[Tensor]])
    assert jit.isinstance((x, None), tuple[Tensor, Optional[int]])  # noqa: UP045
    assert not jit.isinstance([x, 1], list[Tensor])
    assert not jit.isinstance((x,), tuple[Tensor, int])


def test_there_is_no_process_group_and_no_export():
    assert not (wherry.distributed.is_initialized() or wherry.onnx.is_in_onnx_export())
    with pytest.raises(ValueError, match="no process group"):
        wherry.distributed.get_rank()


def test_ranges_nest():
    nvtx = importlib.import_module("wherry.cuda.nvtx")
    with nvtx.range("step {}", 1):
        assert (nvtx.range_push("forward"), nvtx.range_pop()) == (1, 1)
    assert nvtx.range_pop() == -1


def test_a_library_can_dispatch_by_torch_function():
    class Base:
        @classmethod
        def __torch_function__(cls, function, kinds, args, kwargs):
            return cls, function, args, kwargs

    class Derived(Base):
        pass

    overrides, values = wherry.overrides, (wherry.ones(1), Base(), Derived())
    assert overrides.has_torch_function(values) and not overrides.has_torch_function(values[:1])
    assert overrides.handle_torch_function(abs, values, 1, b=2) == (Derived, abs, (1,), {"b": 2})


def test_a_layers_getattr_reaches_its_members_and_can_be_replaced_later():
    class Own(nn.Linear):
        pass

    layer = Own(1, 1)
    assert nn.Module.__getattr__(layer, "weight") is layer.weight
    assert list(pickle.loads(pickle.dumps(copy.deepcopy(nn.Linear(1, 1)))).state_dict())
    Own.__getattr__ = lambda self, name: name
    assert layer.absent == "absent"


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda: wherry.compile("model"), TypeError),
        (lambda: wherry.use_deterministic_algorithms("yes"), TypeError),
        (lambda: wherry.set_deterministic_debug_mode("loud"), RuntimeError),
        (lambda: wherry.set_num_interop_threads(0), RuntimeError),
        (lambda: sdpa_kernel("flash").__enter__(), TypeError),
        (lambda: setattr(cudnn, "fp32_precision", "fp8"), RuntimeError),
    ],
)
def test_bad_arguments_are_refused(mistake, kind):
    with pytest.raises(kind):
        mistake()


def test_older_import_paths_lead_to_the_same_things():
    assert wherry.functional.einsum is wherry.einsum and wherry.functional.F is nn.functional
    assert wherry.cuda.amp.autocast_mode.autocast is wherry.cuda.amp.autocast
    assert wherry.cuda.amp.grad_scaler.GradScaler is wherry.cuda.amp.GradScaler
    assert wherry.utils.dlpack.from_dlpack is wherry.from_dlpack
    assert wherry.utils.model_zoo.load_url is wherry.hub.load_state_dict_from_url
    handle = nn.ReLU().register_forward_hook(print)
    assert isinstance(handle, wherry.utils.hooks.RemovableHandle)
