"""Reads a trace by the rules of the Trace Event Format, as strictly as Perfetto does."""

import gzip
import json
from collections import Counter, defaultdict


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def _nanoseconds(entry):
    start = round(entry["ts"] * 1000)
    return start, start + round(entry.get("dur", 0) * 1000)


def read_trace(path):
    """The trace, once its slices nest, its arrows land on them, and its tracks have names."""
    data = path.read_bytes()
    data = gzip.decompress(data) if path.suffix == ".gz" else data
    trace = json.loads(data, parse_constant=_refuse)
    assert rb'\\"' not in data, "Perfetto takes this for an escaped quote"
    phases, slices = defaultdict(list), defaultdict(list)
    for entry in trace["traceEvents"]:
        assert isinstance(entry["name"], str) and 0 < entry["pid"] < 2**31
        phases[entry["ph"]].append(entry)
    assert set(phases) <= set("XbesfCM")
    for entry in phases["X"]:
        slices[entry["pid"], entry["tid"]].append(_nanoseconds(entry))
    for track in slices.values():
        open_until = []
        for start, end in sorted(track, key=lambda times: (times[0], -times[1])):
            while open_until and open_until[-1] <= start:
                open_until.pop()
            assert start <= end <= (open_until or [end])[-1], "slices overlap without nesting"
            open_until.append(end)
    for first, last in "be", "sf":
        ends = [Counter((x["cat"], x["id"]) for x in phases[phase]) for phase in (first, last)]
        assert ends[0] == ends[1] and set(ends[0].values()) <= {1}
    starts = {(*track, start) for track, times in slices.items() for start, _ in times}
    assert {(x["pid"], x["tid"], _nanoseconds(x)[0]) for x in phases["s"] + phases["f"]} <= starts
    assert {(x["pid"], x["tid"]) for x in phases["M"] if x["name"] == "thread_name"} >= set(slices)
    return trace


def entries(trace, phase):
    return [entry for entry in trace["traceEvents"] if entry["ph"] == phase]
