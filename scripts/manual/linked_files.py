"""A MkDocs hook: each file outside docs/ that a page links to becomes a page of its own.

So the same link works in the repository and in the built manual.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
LINK = re.compile(r"\]\(\.\./([\w./-]+)(?:#[\w-]+)?\)")
LANGUAGES = {".h": "cpp", ".cc": "cpp", ".cu": "cuda", ".cl": "c", ".txt": "text", "": "text"}


def page_of(path: str) -> str:
    return f"source/{path.strip('/').replace('.', '_')}.md"


def listing(path: Path) -> str:
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.is_file()]
        return "\n".join(f"## {file.name}\n\n{listing(file)}" for file in files)
    return f"````{LANGUAGES.get(path.suffix, path.suffix[1:])}\n{path.read_text()}````\n"


def on_files(files, config):
    pages = [page for page in files.documentation_pages() if "/" not in page.src_uri]
    for path in {path for page in pages for path in LINK.findall(page.content_string)}:
        text = f"---\nsearch: {{exclude: true}}\n---\n# `{path}`\n\n{listing(ROOT / path)}"
        hidden = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, page_of(path), content=text, inclusion=hidden))


def on_page_markdown(markdown, page, **_):
    if "/" in page.file.src_uri:
        return markdown
    return LINK.sub(lambda link: f"]({page_of(link[1])})", markdown)
