"""`wherry launch`: start ranks with Open MPI's `mpirun`."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from pathlib import Path

import wherry
from _wherry_run import rank
from wherry import _core
from wherry._command import SUBCOMMANDS, CommandError
from wherry._command.mpirun import supervise

# Other hosts get these variables, and those that `-x` names.
_FORWARDED = ("CUDA_", "LD_LIBRARY_PATH", "MASTER_", "NCCL_", "OMP_", "PYTHON", "WHERRY_")
# MPI has no use for these flags of torchrun's.
_IGNORED = """local-addr monitor-interval rdzv-backend rdzv-conf rdzv-endpoint rdzv-id redirects
    role start-method"""


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def _count_per_host(text: str) -> int:
    if text not in ("auto", "cpu", "gpu"):
        return _count(text)
    gpus = 0 if text == "cpu" else wherry.cuda.device_count()
    if text == "gpu" and gpus == 0:
        raise argparse.ArgumentTypeError("there is no GPU")
    return gpus or wherry.get_num_threads()


def _host_count(text: str) -> int:
    least, _, most = text.partition(":")
    if most not in ("", least):
        raise argparse.ArgumentTypeError("the number of hosts cannot change during a run")
    return _count(least)


def _hosts(text: str) -> list[tuple[str, int | None]]:
    entries = [entry.partition(":") for entry in text.split(",")]
    if not all(name and not name.startswith("-") for name, _, _ in entries):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list such as a,b or a:4,b:2")
    return [(name, _count(count) if colon else None) for name, colon, count in entries]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommand's flags."""
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE | run SCRIPT | train CONFIG) [ARGS ...]"
    add = parser.add_argument

    def spellings(name: str) -> list[str]:
        return list(dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"]))

    add("-n", type=_count, dest="ranks", metavar="N", help="the number of ranks in all")
    add(*spellings("nproc-per-node"), type=_count_per_host, metavar="N", help="or cpu, gpu or auto")
    add("--hosts", type=_hosts, metavar="A[:N],B[:N]", help="where they run, reached by ssh")
    add("--nnodes", type=_host_count, metavar="N", help="how many of the hosts or Slurm's nodes")
    add(*spellings("max-restarts"), type=int, default=0, metavar="N", help="after failures")
    add("-x", action="append", default=[], metavar="NAME[=VALUE]", help="a variable for all ranks")
    add("--tee", default="0", metavar="3", help="mark each line of output with its rank")
    add(*spellings("log-dir"), metavar="DIR", help="where each rank's output is also written")
    add("--mpi-arg", action="append", default=[], metavar="WORD", help="passed to mpirun")
    add("-m", "--module", action="store_true", help="the program is a module")
    add(*spellings("no-python"), action="store_true", help="the program is an executable")
    add("--standalone", action="store_true", help=argparse.SUPPRESS)
    add(*spellings("node-rank"), type=int, default=0, help=argparse.SUPPRESS)
    for name in "master-addr", "master-port", *_IGNORED.split():
        add(*spellings(name), help=argparse.SUPPRESS)
    add("program", nargs=argparse.REMAINDER, help="with its arguments")


def find_mpirun() -> str:
    """Open MPI's launcher. Raises if it or its library is missing."""
    beside = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    # Debian's plain `mpirun` may be MPICH's.
    plain, marked = (shutil.which(name, path=beside) for name in ("mpirun", "mpirun.openmpi"))
    found = marked if marked and plain and Path(plain).parent == Path(marked).parent else plain
    if not (found := found or marked):
        raise CommandError(
            "launch needs Open MPI, and there is no mpirun. Install it with "
            "`apt install openmpi-bin` or `conda install -c conda-forge openmpi`."
        )
    if failure := _core.mpi_loading_failure():
        raise CommandError(failure)
    return found


def _placement(options: argparse.Namespace) -> list[str]:
    """The flags that say how many ranks run where."""
    ranks, each, nodes = options.ranks, options.nproc_per_node, options.nnodes
    allotted = int(os.environ.get("SLURM_JOB_NUM_NODES") or 1)
    if options.node_rank != 0:
        raise CommandError("run `wherry launch` once, with --hosts, and it starts all the ranks")
    if int(os.environ.get("SLURM_STEP_NUM_TASKS") or 1) > 1 and not options.standalone:
        raise CommandError(
            "each of srun's tasks would start all the ranks. Leave out srun, or else use "
            "`srun --mpi=pmix python SCRIPT` alone"
        )
    if options.standalone and (options.hosts or (nodes or 1) > 1):
        raise CommandError("--standalone means this host alone")
    known = len(options.hosts) if options.hosts else 1 if options.standalone else allotted
    if (nodes := nodes or known) > known:
        raise CommandError(f"--nnodes is {nodes}, so name that many with --hosts")
    hosts = (options.hosts or [("", None)] * known)[:nodes]
    counts = [count or each for _, count in hosts]
    if unset := counts.count(None):
        left = unset if ranks is None else max(ranks - sum(filter(None, counts)), 0)
        shares = (left // unset + (at < left % unset) for at in range(unset))
        counts = [count or next(shares) for count in counts]
    if ranks not in (None, sum(counts)):
        raise CommandError(f"-n is {ranks}, but the hosts are given {sum(counts)} ranks")
    flags = ["-n", str(sum(counts))]
    if options.hosts:
        places = [f"{name}:{count}" for (name, _), count in zip(hosts, counts) if count]
        return [*flags, "--host", ",".join(places)]
    return [*flags, "--map-by", f"ppr:{counts[0]}:node"] if known > 1 else flags


def _program(options: argparse.Namespace) -> list[str]:
    words = options.program[options.program[:1] == ["--"] :]
    if not words:
        raise CommandError("launch needs a program, as in `wherry launch -n 2 train.py`")
    if options.no_python:
        if options.module:
            raise CommandError("a module cannot be run with --no-python")
        return words
    if options.module:
        return [sys.executable, "-m", *words]
    if words[0] in ("wherry", "run", *SUBCOMMANDS) and not Path(words[0]).is_file():
        return [sys.executable, "-m", "wherry", *words[words[0] == "wherry" :]]
    if not Path(words[0]).exists():
        raise CommandError(f"there is no script {words[0]}. For an executable, add --no-python.")
    return [sys.executable, *words]


def _environment(options: argparse.Namespace) -> dict[str, str]:
    first_host = options.hosts[0][0] if options.hosts else "127.0.0.1"
    return {
        # Containers have only root. The settings are spelled for Open MPI 4, and then for 5.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
        # Nothing listens there, but scripts read these.
        "MASTER_ADDR": first_host,
        "MASTER_PORT": "29500",
        **os.environ,
        **({"MASTER_ADDR": options.master_addr} if options.master_addr else {}),
        **({"MASTER_PORT": options.master_port} if options.master_port else {}),
    }


def run(options: argparse.Namespace) -> None:
    """Run the ranks to their end, and exit with the status of the first that failed."""
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        raise CommandError("this process is a rank already, so it cannot launch others")
    placement, program, environment = _placement(options), _program(options), _environment(options)
    names = [name for name in environment if name.startswith(_FORWARDED)]
    command = [find_mpirun(), *placement, "--bind-to", "none", *options.mpi_arg]
    command += ["--tag-output"] * (options.tee != "0")
    command += ["--output-filename", options.log_dir] if options.log_dir else []
    command += [word for name in (*names, *options.x) for word in ("-x", name)]
    # mpirun would take a colon among the program's arguments for the start of another program.
    command += [sys.executable, "-I", "-S", rank.__file__, *(f"+{word}" for word in program)]
    for restarts_left in range(max(options.max_restarts, 0), -1, -1):
        status, was_interrupted = supervise(command, environment)
        if status == 0 or was_interrupted or restarts_left == 0:
            raise SystemExit(status)
        print("wherry: starting all the ranks again", file=sys.stderr)
