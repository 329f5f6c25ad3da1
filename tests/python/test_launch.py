"""`wherry launch`: what it starts, and how all the ranks end when one does."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from ranks import environment, launch, launch_command
from wherry._command import CommandError
from wherry._command import launch as command

PREAMBLE = """
import json, os, signal, sys, threading, time, datetime
rank = int(os.environ["PMIX_RANK"])
def say(*values): os.write(1, f"{json.dumps(values)}\\n".encode())
"""
JOIN = "import wherry, wherry.distributed as dist; dist.init_process_group('gloo')\n"


@pytest.fixture
def script(tmp_path):
    def write(body, joins=True):
        path = tmp_path / "program.py"
        path.write_text(PREAMBLE + JOIN * joins + textwrap.dedent(body))
        return path

    return write


def said(text):
    return sorted(map(json.loads, text.splitlines()))


def assert_gone(pids):
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_ranks_get_their_variables_arguments_and_cores(script, monkeypatch):
    for name in "OMP_NUM_THREADS", "WHERRY_NUM_THREADS":
        monkeypatch.delenv(name, raising=False)
    path = script(
        """
        import torch, torch.distributed as dist
        dist.init_process_group("gloo", rank=rank, world_size=int(os.environ["WORLD_SIZE"]))
        names = "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_PORT", "COLOUR"
        say(rank, [os.environ[name] for name in names], sys.argv[1:], torch.__name__,
            list(os.sched_getaffinity(0)), torch.get_num_threads())
        """,
        joins=False,
    )
    flags = "--standalone --nnodes=1 --nproc_per_node 2 --master_port=7 --rdzv-id=1 -x COLOUR=red"
    words = ["-n", ":", "a b", "", "--mca", "-h"]
    result = launch(2, *flags.split(), "run", path, *words)
    assert (result.returncode, result.stderr) == (0, "")
    first, second = said(result.stdout)
    assert first[:4] == [0, ["0", "2", "7", "red"], words, "wherry"]
    assert second[:2] == [1, ["1", "2", "7", "red"]]
    cores = len(os.sched_getaffinity(0))
    assert cores == 1 or not set(first[4]) & set(second[4])
    assert first[5] == second[5] <= max(cores // 2, 1)


# What a task of `srun --mpi=pmix` finds: PMIx, and Slurm's variables in place of mpirun's.
AS_SRUN = """
    export SLURM_PROCID=$OMPI_COMM_WORLD_RANK SLURM_LOCALID=$OMPI_COMM_WORLD_RANK
    export SLURM_STEP_NUM_TASKS=2
    unset OMPI_COMM_WORLD_SIZE OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_LOCAL_RANK
"""


@pytest.mark.parametrize("disguise", ["", AS_SRUN], ids=["mpirun", "srun"])
def test_other_launchers_work_too(script, disguise):
    path = script("""
        dist.all_reduce(x := wherry.ones(()))
        say(os.environ["RANK"], os.environ["LOCAL_RANK"], x.item())
    """)
    words = [command.find_mpirun(), "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    words += ["sh", "-c", f'{disguise} exec "$0" "$1"', sys.executable, path]
    output = subprocess.check_output(words, env=environment(), text=True, timeout=300)
    assert said(output) == [["0", "0", 2], ["1", "1", 2]]


def test_output_can_be_marked_and_kept_and_a_missing_torch_is_explained(script, tmp_path):
    path = script("say(rank); raise ImportError(\"No module named 'torch'\")", joins=False)
    result = launch(1, "--tee", 3, "--log_dir", tmp_path / "logs", path)
    assert result.returncode == 1 and re.fullmatch(r"\[\S+,0\]<stdout>: ?\[0\]\n", result.stdout)
    assert any("ImportError" in file.read_text() for file in tmp_path.glob("logs/**/*err"))
    assert result.stderr.endswith("put `run` before SCRIPT\n")


def test_a_missing_torchvision_is_explained_too():
    program = "--no-python", sys.executable, "-I", "-S", "-c", "import torchvision"
    assert launch(1, *program).stderr.endswith("put `run` before SCRIPT\n")


@pytest.mark.parametrize(
    ("fault", "status", "texts"),
    [
        (
            "threading.Thread(target=time.sleep, args=[600]).start(); 1 / 0",
            1,
            ["[rank1]: ZeroDivisionError", "exited with status 1"],
        ),
        ("os.kill(os.getpid(), signal.SIGKILL)", 137, ["was killed by signal 9"]),
        ("sys.exit(3)", 3, ["exited with status 3"]),
        ("os._exit(0)", 1, ["exited before init_process_group, or by _exit"]),
    ],
)
def test_one_failure_ends_all(script, fault, status, texts):
    path = script(f"""
        say(os.getpid())
        dist.barrier()
        if rank == 1: {fault}
        if rank == 2: time.sleep(600)
        dist.barrier()
    """)
    result = launch(3, path)
    assert result.returncode == status
    assert all(text in result.stderr for text in texts), result.stderr
    assert result.stderr.splitlines()[-1].startswith("wherry: the run ended because rank 1 on ")
    assert "[rank0]" not in result.stderr and "-----" not in result.stderr
    assert_gone([pid for (pid,) in said(result.stdout)])


def test_a_rank_that_never_joins_is_a_time_out(script):
    body = """
        import wherry
        time.sleep(600 * rank)
        wherry.distributed.init_process_group(timeout=datetime.timedelta(seconds=0.3))
    """
    result = launch(2, script(body, joins=False))
    assert result.returncode == 1
    assert "init_process_group: timed out after 0.3 s" in result.stderr


def test_the_run_ends_when_its_reader_has_gone():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    program = "--no-python", "sh", "-c", "while echo $$; do sleep 0.05; done"
    with subprocess.Popen(launch_command(1, *program), env=environment(), **pipes) as process:
        pid = int(process.stdout.readline())
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    assert_gone([pid])


def test_torchrun_s_module_is_the_launcher(script):
    path = script("import torch; say(rank, torch.__name__)", joins=False)
    words = "-m", "wherry", "run", "-m", "torch.distributed.run", "--nproc_per_node=2", path
    output = subprocess.check_output([sys.executable, *words], env=environment(), timeout=300)
    assert said(output) == [[0, "wherry"], [1, "wherry"]]


def test_a_failed_run_can_be_started_again(script, tmp_path):
    body = "say(rank); os.path.exists('mark') or sys.exit(open('mark', 'w').write('xxxxx'))"
    result = launch(1, "--max-restarts=3", script(body, joins=False), cwd=tmp_path)
    assert (result.returncode, said(result.stdout)) == (0, [[0], [0]])
    assert "exited with status 5" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_signals_to_the_launcher_reach_every_rank(script, number):
    path = script("""
        heard = []
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda number, frame: heard.append(number))
        say(os.getpid())
        while not heard: time.sleep(0.01)
        time.sleep(2.5 * (heard == [signal.SIGTERM]))  # mpirun itself would not wait so long.
        dist.barrier()
        say(*heard)
    """)
    words = launch_command(2, path)
    with subprocess.Popen(words, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        pids = [json.loads(process.stdout.readline())[0] for _ in range(2)]
        process.send_signal(number)
        if number != signal.SIGKILL:
            assert said(process.stdout.read()) == [[number]] * 2
            assert process.wait() == 0
    assert_gone(pids)


def test_a_terminal_s_keys_reach_rank_0_and_its_ctrl_c_all(script):
    body = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        say(input() if rank == 0 else "")
        say(signal.sigwait([signal.SIGINT]).name)
    """
    keyboard, terminal = os.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *launch_command(2, script(body, joins=False))],
        env=environment(),
        stdin=terminal,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        os.write(keyboard, b"next\n")
        assert said(process.stdout.readline() + process.stdout.readline()) == [[""], ["next"]]
        os.write(keyboard, b"\x03")
        assert said(process.stdout.read()) == [["SIGINT"]] * 2
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("missing", ["mpirun", "library"])
def test_without_mpi_it_says_what_to_install(script, tmp_path, missing):
    changes = {"PATH": str(tmp_path)} if missing == "mpirun" else {"WHERRY_MPI_LIBRARY": "no.so"}
    result = launch(2, script(""), env=changes)
    assert result.returncode == 1 and "apt install openmpi-bin" in result.stderr


def placement(flags):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return " ".join(command._placement(parser.parse_args(flags.split())))


def test_ranks_are_shared_out_among_hosts(monkeypatch):
    for name in "SLURM_JOB_NUM_NODES", "SLURM_STEP_NUM_TASKS":
        monkeypatch.delenv(name, raising=False)
    assert placement("") == "-n 1"
    assert placement("-n 5 --hosts a,b") == "-n 5 --host a:3,b:2"
    assert placement("-n 5 --hosts a:1,b,c") == "-n 5 --host a:1,b:2,c:2"
    assert placement("--nproc-per-node 4 --hosts a,b:1,c --nnodes 2") == "-n 5 --host a:4,b:1"
    for flags, message in [
        ("-n 3 --hosts a:1,b:1", "-n is 3, but the hosts are given 2"),
        ("--nnodes 2", "name that many with --hosts"),
        ("--node_rank 1", "run `wherry launch` once"),
    ]:
        with pytest.raises(CommandError, match=message):
            placement(flags)
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "4")
    assert placement("--nproc-per-node 8") == "-n 32 --map-by ppr:8:node"
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert placement("--standalone -n 2") == "-n 2"
    with pytest.raises(CommandError, match="Leave out srun"):
        placement("--nnodes 4 --nproc-per-node 8")
