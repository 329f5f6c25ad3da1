"""A MkDocs hook: Doxygen's reference of the public headers, in the site's folder `cpp/`.

Doxygen also runs this file on each header, to put the comments in the form that it reads.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OPENING = re.compile(r"(?://(?!/).*\n)*")
EXAMPLE = re.compile(r"^ */// *\n(?: *///   .*\n(?: *///\n(?= *///   ))?)+", re.M)
DECLARATION = re.compile(r"(?!namespace\b)[A-Za-z\[]")

SECTION = """
## C++

Doxygen lists the <a href="cpp/files.html">headers</a>, each with its topic and its functions,
and the <a href="cpp/annotated.html">classes</a>.
"""


def with_shared_comments(lines: list[str]) -> Iterator[str]:
    """Outside a class, a comment covers every declaration of its paragraph."""
    comment, before = [], ""
    for line in lines:
        if not line or (line.startswith("///") and not before.startswith("///")):
            comment = []
        if line.startswith("///"):
            comment.append(line)
        elif DECLARATION.match(line) and before.endswith((";", "}")) and "///" not in before:
            yield from comment
        yield line
        before = line


def for_doxygen(header: str) -> str:
    """The opening comment describes the file, and an indented part of a comment is code."""
    header = OPENING.sub(
        lambda top: re.sub("(?m)^//", "///", f"// @file\n{top[0]}"), header, count=1
    )
    header = EXAMPLE.sub(lambda example: f"///\n/// @code\n{example[0]}/// @endcode\n", header)
    return "\n".join(with_shared_comments(header.splitlines()))


def on_page_markdown(markdown, page, **_):
    return markdown + SECTION if page.file.src_uri == "reference.md" else markdown


def on_post_build(config):
    settings = Path(__file__).with_name("Doxyfile").read_text()
    settings += f'HTML_OUTPUT = "{config.site_dir}/cpp"\n'
    settings += f'FILTER_PATTERNS = "*.h=\\"{sys.executable}\\" -I -S \\"{__file__}\\""\n'
    subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=ROOT, check=True)


if __name__ == "__main__":
    print(for_doxygen(Path(sys.argv[1]).read_text()))
