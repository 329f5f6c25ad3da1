"""The `wherry` command.

A subcommand is a module of this package, imported only when it is chosen. It has
`add_arguments(parser)` and `run(options)`, and raises `CommandError` for a user's mistake.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import wherry
from _wherry_run import doctor

SUBCOMMANDS = {
    "demo": "train a small character-level GPT, and let it write",
    "shards": "pack a folder into WebDataset shards, list them, or verify them",
    "train": "train as a config says, or resume that run",
    "launch": "start a program as several ranks, on this host or others",
    "report": "write an HTML page that compares runs",
}
_RUN_SUMMARY = "run a Python program in which torch and torchvision mean Wherry"


class CommandError(Exception):
    """A failure that the user can mend. It is shown as one line, with no traceback."""

    status = 1


class _UsageError(CommandError):
    status = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message}. See `{self.prog} --help`.")


def _cmake_dir() -> Path:
    folder = Path(wherry.__file__).resolve().parent / "lib" / "cmake" / "wherry"
    if not folder.is_dir():
        raise CommandError("a checkout has no CMake package. Install it with `pip install .`.")
    return folder


def _describe_run(parser: argparse.ArgumentParser) -> None:
    """Only its help is here. Given a program, `_wherry_run` acts before this module is loaded."""
    parser.usage = "%(prog)s [PYTHON_OPTIONS] (SCRIPT | -m MODULE | -c CODE) [ARGS ...]"
    parser.add_argument("SCRIPT", help="with its arguments: whatever `python` would take")


def _run(arguments: Sequence[str]) -> None:
    parser = _Parser(prog="wherry", description=wherry.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"wherry {wherry.__version__}")
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print the folder for CMake's wherry_DIR"
    )
    subparsers = parser.add_subparsers(metavar="COMMAND")
    _describe_run(subparsers.add_parser("run", help=_RUN_SUMMARY, description=_RUN_SUMMARY))
    # `_wherry_run` runs this one too.
    doctor.add_arguments(subparsers.add_parser("doctor", help=doctor.SUMMARY))
    for name, summary in SUBCOMMANDS.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, allow_abbrev=False
        )
        if arguments and arguments[0] == name:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)

    options, rest = parser.parse_known_args(arguments)
    # argparse stops filling a list of positional arguments at the first flag.
    if "overrides" in options and not any(word.startswith("-") for word in rest):
        options.overrides = [*options.overrides, *rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if options.cmake_dir and len(arguments) > 1:
        parser.error("--cmake-dir takes no command")
    elif options.cmake_dir:
        print(_cmake_dir())
    elif "run" in options:
        options.run(options)
    else:
        parser.print_help()


def _discard_output() -> None:
    """Python flushes both streams once more as it exits, and would report the failure again."""
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main() -> int:
    """Run the command line, and return the exit status."""
    # A stream that the shell closed is None.
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace", line_buffering=True)
    try:
        _run(sys.argv[1:])
    except CommandError as error:
        print("wherry:", *str(error).splitlines(), file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        print("wherry: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"wherry: {error}", file=sys.stderr, flush=True)
        _discard_output()
        return 1
    return 0
