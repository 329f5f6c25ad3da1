"""`wherry doctor` on a sound installation, and on ones that are really broken."""

import os
import subprocess

import wherry
from doctor_reports import faults_in, report_of


def library(path, code):
    subprocess.run(
        ["cc", "-xc", "-shared", "-fPIC", "-", "-o", path], input=code.encode(), check=True
    )
    return path


def test_a_sound_installation_has_no_fault():
    report = report_of(WHERRY_NUM_THREADS=3, WHERRY_CPU_TARGET="portable")
    assert faults_in(report) == {}
    assert f"Wherry {wherry.__version__}" in report["Version"][1]
    assert report["Vector target"][1].startswith("portable")
    assert report["Threads"][1].startswith("3,")
    assert "OpenBLAS" in report["BLAS"][1]
    assert report["CUDA"][0] == ("ok" if wherry.cuda.is_available() else "absent")
    assert "Two ranks" in report["MPI"][1]
    assert "the loss fell" in report["Train cpu"][1]


def test_each_bad_setting_is_a_fault_with_its_remedy(tmp_path):
    libraries = {f"WHERRY_{part}_LIBRARY": tmp_path / "none" for part in ("CUDA", "LAPACK", "MPI")}
    others = {"WHERRY_NUM_THREADS": "many", "WHERRY_PLUGINS": "libm.so.6", "CXX": "no-compiler"}
    report = report_of(**libraries, **others)
    faults = faults_in(report)
    assert faults.keys() == {"Threads", "BLAS", "CUDA", "MPI", "Plug-ins", "Compiler"}
    for variable in *libraries, *others:
        assert any(variable in text.partition("Remedy")[2] for text in faults.values())
    assert report["Train cpu"][0] == "ok"


def test_a_target_that_the_processor_lacks_is_one_fault():
    faults = faults_in(report_of(WHERRY_CPU_TARGET="avx9"))
    assert list(faults) == ["Vector target"]
    assert "'avx9', but this processor runs only" in faults["Vector target"]


def test_a_part_that_crashes_or_lies_is_a_fault(tmp_path):
    crashing = "__attribute__((constructor)) void start(void) { *(volatile int*)0 = 0; }"
    exiting = "void _exit(int); __attribute__((constructor)) void start(void) { _exit(0); }"
    idle = "void dgetrf_(void) {} void dgetrs_(void) {} void dgetri_(void) {} void dgesv_(void) {}"
    report = report_of(
        WHERRY_CUDA_LIBRARY=library(tmp_path / "crashing.so", crashing),
        WHERRY_MPI_LIBRARY=library(tmp_path / "exiting.so", exiting),
        WHERRY_LAPACK_LIBRARY=library(tmp_path / "idle.so", idle),
        CXX="c++ -nostdinc++",
    )
    faults = faults_in(report)
    assert faults.keys() == {"BLAS", "CUDA", "MPI", "Compiler"} and report["Train cpu"][0] == "ok"
    assert "cannot compile C++20" in faults["Compiler"]
    assert "crashed (Segmentation fault)" in faults["CUDA"]
    assert "ended with status 0" in faults["MPI"]


def with_numpy_as(folder, source):
    (folder / "numpy.py").write_text(source)
    return os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])


def test_a_package_that_cannot_be_imported_is_a_fault(tmp_path):
    report = report_of(PYTHONPATH=with_numpy_as(tmp_path, "raise ImportError('it is broken')"))
    assert list(report) == ["Version"] and "it is broken" in faults_in(report)["Version"]


def test_a_check_that_hangs_is_ended(tmp_path):
    path = with_numpy_as(tmp_path, "import signal; signal.pause()")
    faults = faults_in(report_of("--timeout", "0.5", PYTHONPATH=path))
    assert "did not finish in 0.5 s" in faults["Version"]
