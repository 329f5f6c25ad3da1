"""`wherry.cuda` where there is no back end. The variable hides any that is installed."""

import pickle

import pytest

import wherry
from fresh_process import output_without_gpu


def test_each_use_says_what_to_install():
    messages = output_without_gpu("""
        x, cuda = wherry.ones(2), wherry.cuda
        for use in (
            x.cuda, lambda: x.to(0), lambda: wherry.zeros(1, device="cuda:1"), x.pin_memory,
            wherry.nn.Linear(1, 1).cuda, cuda.init, cuda.synchronize, cuda.Stream,
            cuda.Event().record, cuda.get_device_name, cuda.mem_get_info,
        ):
            try:
                use()
            except RuntimeError as error:
                print(error)
    """).splitlines()
    assert len(messages) == 11
    for message in messages:
        assert "no back end" in message
        assert "pip install 'wherry[cuda]'" in message


def test_what_scripts_call_on_any_machine_works():
    output_without_gpu("""
        cuda = wherry.cuda
        assert not (cuda.is_available() or cuda.is_initialized() or cuda.is_bf16_supported())
        assert cuda.device_count() == cuda.memory_allocated() == cuda.max_memory_reserved() == 0
        assert cuda.memory_stats() == {} and cuda.get_rng_state_all() == []
        assert wherry.backends.cudnn.version() is None and not wherry.backends.cudnn.is_available()
        cuda.manual_seed_all(1)
        cuda.empty_cache()
        cuda.set_device(-1)
        x = wherry.tensor([1.0, 2.0], pin_memory=True) + wherry.arange(2, pin_memory=True)
        with cuda.stream(None), cuda.device(None), cuda.device_of(x):
            assert x.to("cpu", non_blocking=True).tolist() == [1, 3] and not x.is_pinned()
    """)


def test_settings_are_kept():
    output_without_gpu("""
        matmul, cudnn = wherry.backends.cuda.matmul, wherry.backends.cudnn
        assert (matmul.allow_tf32, cudnn.allow_tf32, cudnn.enabled) == (False, True, True)
        assert wherry.get_float32_matmul_precision() == "highest"
        matmul.allow_tf32, cudnn.allow_tf32, cudnn.benchmark = True, False, True
        assert wherry.get_float32_matmul_precision() == "high" and not cudnn.allow_tf32
        wherry.set_float32_matmul_precision("medium")
        assert wherry.get_float32_matmul_precision() == "medium" and matmul.allow_tf32 is True
    """)


def test_bad_arguments_are_refused_before_cuda_is_needed():
    with pytest.raises(ValueError, match="'low' is not in"):
        wherry.set_float32_matmul_precision("low")
    with pytest.raises(TypeError, match="True or False, not 'no'"):
        wherry.backends.cudnn.enabled = "no"
    with pytest.raises(AttributeError):
        wherry.backends.cuda.matmul.allow_tf33 = True
    with pytest.raises(ValueError, match="CUDA device is needed, not cpu"):
        wherry.cuda.synchronize("cpu")
    with pytest.raises(RuntimeError, match="CUDA device is needed, not cpu"):
        wherry.ones(1).cuda("cpu")
    assert wherry.ones(1).get_device() == -1
    assert not hasattr(wherry.ones(1), "__cuda_array_interface__")


@pytest.mark.parametrize("device", ["cpu", "cuda:1"])
def test_a_generator_remembers_its_device(device):
    copy = pickle.loads(pickle.dumps(wherry.Generator(device).manual_seed(7)))
    assert (copy.device, copy.initial_seed()) == (wherry.device(device), 7)
