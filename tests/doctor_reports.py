"""Runs `wherry doctor`, and reads its report."""

import os
import re
import subprocess
import sys


def report_of(*arguments, **environment):
    """The state and the text of each check, by its name. The exit status must agree with them."""
    command = [sys.executable, "-c", "import sys, _wherry_run; sys.exit(_wherry_run.main())"]
    ended = subprocess.run(
        [*command, "doctor", *arguments],
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        capture_output=True,
        text=True,
        check=False,
        timeout=600,
    )
    entries = re.findall(r"^(ok|absent|FAULT) +(.+?)  +(.*(?:\n .*)*)", ended.stdout, re.M)
    report = {name: (state, " ".join(text.split())) for state, name, text in entries}
    assert (ended.returncode, ended.stderr) == (min(len(faults_in(report)), 1), "")
    return report


def faults_in(report):
    """The text of each fault, which must come with a remedy."""
    faults = {name: text for name, (state, text) in report.items() if state == "FAULT"}
    assert all("Remedy: " in text for text in faults.values())
    return faults
