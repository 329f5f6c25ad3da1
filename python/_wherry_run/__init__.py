"""The entry point of the `wherry` command, and `wherry run`.

`run` replaces the process with a Python that has the folder `aliases` first on its PYTHONPATH. So
a script runs exactly as under `python`, and every process that it starts inherits the aliases.
This package lies outside `wherry` so that the process which is replaced does not pay for that
import. For the same reason it imports nothing that Python has not loaded already.
"""

import os
import sys

# Its metadata is in .egg-info files, since the wheel's builder leaves out .dist-info folders.
ALIASES = os.path.join(os.path.dirname(os.path.abspath(__file__)), "aliases")


def main() -> int:
    """Run the command line, and return the exit status."""
    if sys.argv[1:2] == ["run"] and sys.argv[2:3] not in ([], ["-h"], ["--help"]):
        return run(sys.argv[2:])
    if sys.argv[1:2] == ["doctor"]:
        from _wherry_run import doctor

        return doctor.main(sys.argv[2:])
    from wherry._command import main as other_commands

    return other_commands()


def environment() -> dict[str, str]:
    """This process's environment, changed so that to Python `torch` means Wherry."""
    paths = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    others = [path for path in paths if path != ALIASES]
    return {**os.environ, "PYTHONPATH": os.pathsep.join([ALIASES, *others])}


def run(arguments: list[str]) -> int:
    """Become `python ARGUMENTS` with the aliases. Returns, with a status, only to refuse."""
    arguments = _own_options() + arguments
    if flag := _isolating_flag(arguments):
        print(f"wherry: with -{flag}, Python would not see `torch` as Wherry", file=sys.stderr)
        return 2
    if os.pathsep in ALIASES:
        print(f"wherry: PYTHONPATH cannot name {ALIASES}, with its {os.pathsep!r}", file=sys.stderr)
        return 1
    return os.execve(sys.executable, [sys.executable, *arguments], environment())


def _own_options() -> list[str]:
    """The OPTIONS of `python OPTIONS -m wherry`, which the user means for the script."""
    options = sys.orig_argv[1 : -len(sys.argv)]
    return options[:-1] if options[-1:] == ["-m"] else []


def _isolating_flag(arguments: list[str]) -> str | None:
    """The one among Python's own flags that makes it ignore PYTHONPATH."""
    remaining = iter(arguments)
    for word in remaining:
        if not word.startswith("-") or word in ("-", "--"):
            break
        for at, letter in enumerate("" if word.startswith("--") else word[1:], start=2):
            if letter in "EI":
                return letter
            if letter in "cm":
                return None
            if letter in "WX":  # Its value is the rest of the word, or else the next word.
                if at == len(word):
                    next(remaining, None)
                break
    return None
