"""A MkDocs hook: Doxygen's reference of the public headers, in the site's folder `cpp/`.

Doxygen also runs this file on each header, to put the comments in the form that it reads.
"""

import itertools
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DECLARATION = re.compile(r"(?!namespace\b)[A-Za-z\[]")


def opening_comment(header: Path) -> list[str]:
    lines = header.read_text().splitlines()
    return [line[3:] for line in itertools.takewhile(lambda line: line.startswith("//"), lines)]


def for_doxygen(header: Path) -> Iterator[str]:
    """The opening comment describes the file. Outside a class, a comment covers its paragraph."""
    opening = opening_comment(header)
    yield "/// @file"
    yield from (f"/// {line}" for line in opening)
    comment, before = [], ""
    for line in header.read_text().splitlines()[len(opening) :]:
        if not line or (line.startswith("///") and not before.startswith("///")):
            comment = []
        if line.startswith("///"):
            comment.append(line)
        elif DECLARATION.match(line) and before.endswith((";", "}")) and "///" not in before:
            yield from comment
        # An example is indented by two, and Markdown wants four.
        yield re.sub(r"^( *///)   ", r"\1     ", line)
        before = line


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference.md":
        return markdown
    rows = []
    for header in sorted((ROOT / "include/wherry").rglob("*.h")):
        summary = " ".join(itertools.takewhile(bool, opening_comment(header))).split(". ")[0]
        rows.append(f"| `{header.relative_to(ROOT / 'include')}` | {summary.rstrip('.')} |")
    lead = (
        'Doxygen lists the <a href="cpp/namespacewherry.html">functions</a>, the '
        '<a href="cpp/annotated.html">classes</a> and the <a href="cpp/files.html">headers</a>.'
    )
    return "\n".join([markdown, f"\n## C++\n\n{lead}\n\n| Header | Holds |\n|---|---|", *rows])


def on_post_build(config):
    settings = Path(__file__).with_name("Doxyfile").read_text()
    settings += f'HTML_OUTPUT = "{config.site_dir}/cpp"\n'
    settings += f'FILTER_PATTERNS = "*.h=\\"{sys.executable}\\" -I -S \\"{__file__}\\""\n'
    subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=ROOT, check=True)


if __name__ == "__main__":
    print(*for_doxygen(Path(sys.argv[1])), sep="\n")
