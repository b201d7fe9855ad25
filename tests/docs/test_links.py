"""Links in the Markdown files, and paths that the docs or the code cite, lead somewhere."""

import re
import subprocess
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt().enable("table")

# The code builds many other paths at run time, so only these folders are checked there.
CITED_IN_CODE = "docs|src"
CITED_IN_DOCS = "docs|src|bench|cmake|examples|lowbit/src|python|requirements|scripts|tests|tools"

NOT_IN_THE_TREE = (
    "tests/recordings",  # `make record` creates it.
    "src/ducc0",  # In DUCC's source archive.
    "src/engine/CMakeFiles",  # In the build folder.
)


@pytest.fixture(scope="module")
def files(root_dir):
    """Every file that git tracks or would add."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=root_dir, text=True).split("\0")
    return [root_dir / name for name in names if (root_dir / name).is_file()]


def links(text):
    for block in MARKDOWN.parse(text):
        for token in block.children or []:
            if target := token.attrs.get("href") or token.attrs.get("src"):
                yield urlsplit(target)


def anchors(text):
    """The anchors that GitHub gives a page's headings. Repeats get -1, -2 and so on."""
    tokens = MARKDOWN.parse(text)
    seen = Counter()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            title = "".join(token.content for token in heading.children)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    for link in links(page.read_text()):
        if link.scheme:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (
            link.fragment
            and target.suffix == ".md"
            and unquote(link.fragment) not in anchors(target.read_text())
        ):
            yield link.geturl()


def missing_paths(file, root):
    """A path may be relative to any folder between the file and the root, and may be a glob."""
    folders = CITED_IN_DOCS if file.suffix == ".md" else CITED_IN_CODE
    bases = [folder for folder in file.parents if folder.is_relative_to(root)]
    for match in re.findall(
        rf"(?<![\w/.-])(?:{folders})/[\w./*-]+", file.read_text(errors="replace")
    ):
        path = match.rstrip("./")
        # CMake's GLOB_RECURSE also matches in subfolders.
        pattern = re.sub(r"/\*+", "/**/*", path)
        if not path.startswith(NOT_IN_THE_TREE) and not any(any(b.glob(pattern)) for b in bases):
            yield path


def test_every_link_and_anchor_resolves(files, root_dir):
    pages = [file for file in files if file.suffix == ".md"]
    assert root_dir / "README.md" in pages
    broken = [f"{page}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_every_cited_path_exists(files, root_dir):
    missing = [f"{file}: {path}" for file in files for path in missing_paths(file, root_dir)]
    assert not missing, "\n".join(missing)


def test_the_readme_links_to_every_page(files, root_dir):
    linked = {root_dir / link.path for link in links((root_dir / "README.md").read_text())}
    pages = {file for file in files if file.suffix == ".md" and root_dir / "docs" in file.parents}
    assert pages - linked == set()


def test_planted_mistakes_are_found(tmp_path):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/here.py").touch()
    page = tmp_path / "page.md"
    page.write_text(
        "# A card's `--flag`\n\n# Twice\n\n# Twice\n\n"
        "[a](#a-cards---flag) [b](page.md#twice-1) [c](https://example.com) `[d](code.md)`\n\n"
        "| [e](#twice-2) | ![f](gone.svg) |\n|---|---|\n\n"
        "See tools/here.py, tools/*.py and tools/gone.py.\n"
    )
    assert list(broken_links(page)) == ["#twice-2", "gone.svg"]
    assert list(missing_paths(page, tmp_path)) == ["tools/gone.py"]
