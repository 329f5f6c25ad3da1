"""From one string to many URLs."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator

Urls = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

MAX_URLS = 10_000_000
_RANGE = re.compile(r"(?:(-?\d+)\.\.(-?\d+)|([a-zA-Z])\.\.([a-zA-Z]))(?:\.\.-?(\d+))?")
_TOKEN = re.compile(r"\\[{},]|[{},]")


def _range_of(match: re.Match[str]) -> Iterator[str]:
    low, high, first_letter, last_letter, stride = match.groups()
    first, last = (int(low), int(high)) if low else (ord(first_letter), ord(last_letter))
    step = (int(stride or 1) or 1) * (1 if first <= last else -1)
    values = range(first, last + (1 if step > 0 else -1), step)
    if not low:
        return filter(str.isalpha, map(chr, values))
    is_padded = any(re.match(r"-?0\d", end) for end in (low, high))
    return (str(value).zfill(max(len(low), len(high)) * is_padded) for value in values)


def _expand_braces(text: str) -> Iterator[str]:
    """As a shell does. Braces with neither a comma nor a range stand for themselves."""
    cuts: list[int] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += token[0] == "{"
        if depth == 1 and len(token[0]) == 1:
            cuts.append(token.start())
        if token[0] == "}" and depth and not (depth := depth - 1):
            break
    if depth:
        raise ValueError(f"a brace is never closed in {text!r}. Write \\{{ for a plain one.")
    head = re.sub(r"\\([{},])", r"\1", text[: cuts[0]] if cuts else text)
    if not cuts:
        yield head
        return
    choices = [text[start + 1 : end] for start, end in itertools.pairwise(cuts)]
    middles: Iterable[str] = itertools.chain.from_iterable(map(_expand_braces, choices))
    if len(choices) == 1:
        match = _RANGE.fullmatch(choices[0])
        middles = _range_of(match) if match else ("{" + inner + "}" for inner in middles)
    for middle in middles:
        for tail in _expand_braces(text[cuts[-1] + 1 :]):
            yield head + middle + tail


def _variable(match: re.Match[str]) -> str:
    if (value := os.environ.get(f"WDS_{match[1]}")) is None:
        raise ValueError(f"{match[0]} stands for the variable WDS_{match[1]}, which is not set")
    return value


def expand_urls(urls: str, max_urls: int = MAX_URLS) -> list[str]:
    """Split at `::`, put the variable `WDS_X` for `${X}`, and expand `{000..127}` and `{a,b}`."""
    # The colons of an IPv6 address stand in brackets.
    parts = [part.strip() for part in re.split(r"::(?![0-9a-fA-F:.]*\])", urls)]
    texts = [re.sub(r"\$\{(\w+)\}", _variable, part) for part in parts if part]
    expanded = itertools.chain.from_iterable(map(_expand_braces, texts))
    try:
        result = list(itertools.islice(expanded, max_urls + 1))
    except RecursionError:
        raise ValueError(f"there are too many braces in {urls[:80]!r}...") from None
    if len(result) > max_urls:
        raise ValueError(f"{urls!r} stands for more than {max_urls} shards")
    return result


def file_url(path: str) -> str:
    """The path in a form that cannot be taken for anything but a file."""
    return f"./{path}" if scheme_of(path) or path == "-" else path


def url_of(place: str | os.PathLike[str]) -> str:
    """A path object is a file, even one that is called `pipe:x`."""
    return place if isinstance(place, str) else file_url(os.fspath(place))


def scheme_of(url: str) -> str:
    """In lower case, or empty for a path."""
    match = re.match(r"(pipe|file):|([a-zA-Z][\w+.-]*)://", url)
    return (match[1] or match[2]).lower() if match else ""


def base_name(url: str) -> str:
    """The last component, without the query that a signed URL has."""
    return (url.partition("?")[0] if scheme_of(url) else url).rpartition("/")[2]


def urls_in(urls: Urls) -> list[str]:
    """A string or a path is expanded, and the members of a list are taken as they are."""
    if isinstance(urls, os.PathLike):
        paths = [os.fspath(urls)] if os.path.exists(urls) else expand_urls(os.fspath(urls))
        return list(map(file_url, paths))
    return expand_urls(urls) if isinstance(urls, str) else list(map(url_of, urls))
