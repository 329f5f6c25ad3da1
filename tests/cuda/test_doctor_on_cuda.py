"""What `wherry doctor` makes of a GPU, and of each thing that can be missing from one."""

import pytest

import wherry
from doctor_reports import faults_in, report_of


def test_a_model_is_trained_on_each_card():
    report = report_of()
    assert faults_in(report) == {} and wherry.cuda.get_device_name(0) in report["CUDA"][1]
    for index in range(wherry.cuda.device_count()):
        assert "with fallback off" in report[f"Train cuda:{index}"][1]


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("variable", "value", "check", "state", "words"),
    [
        ("DRIVER", "0", "CUDA", "absent", "no NVIDIA driver"),
        ("DEVICES", "0", "CUDA", "absent", "finds no card"),
        ("DRIVER", "12040", "CUDA", "FAULT", "Install version 580"),
        ("MISSING", "libcublas,libcublasLt", "Train cuda:0", "FAULT", "pip install 'wherry[cuda]'"),
    ],
)
def test_only_a_broken_gpu_is_a_fault(variable, value, check, state, words):
    report = report_of(**{f"WHERRY_EMULATOR_{variable}": value})
    assert report[check][0] == state and words in report[check][1]
    assert bool(faults_in(report)) == (state == "FAULT")
