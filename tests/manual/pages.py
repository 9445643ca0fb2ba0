"""This module finds the repository's Markdown pages, and reads their links and their code."""

import re
from collections import Counter

from markdown_it import MarkdownIt

from tests.support import ROOT

_FOLDERS = ("docs", "examples", "integrations", "replay", "service", "tactful", "tests", "worker")
PAGES = sorted([*ROOT.glob("*.md"), *(p for f in _FOLDERS for p in (ROOT / f).rglob("*.md"))])


def name(page):
    return page.relative_to(ROOT).as_posix()


def under(*folders):
    return [page for page in PAGES if page.parent in [ROOT / "docs" / each for each in folders]]


def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) for child in token.children or ()]


def links(page):
    """Return the targets of a page's links and images, but not those on other sites."""
    targets = (each.attrGet("href") or each.attrGet("src") for each in _inline(page))
    return [target for target in targets if target and not re.match(r"[a-z]+:", target)]


def anchors(page):
    """Return the anchors of a page's headings, as GitHub makes them."""
    tokens, seen, found = _tokens(page), Counter(), set()
    for place in (i for i, token in enumerate(tokens) if token.type == "heading_open"):
        title = "".join(child.content for child in tokens[place + 1].children)
        slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found


def blocks(page):
    """Return the language and the text of each block of code. An indented one has no language."""
    return [(t.info, t.content) for t in _tokens(page) if t.type in ("fence", "code_block")]


def spans(page):
    """Return the code that stands within a page's sentences and tables."""
    return [each.content for each in _inline(page) if each.type == "code_inline"]


def statements(block):
    """Split shell code into commands. One goes on after a backslash, or within single quotes."""
    command = ""
    for line in block.splitlines():
        if command or (line.strip() and not line.lstrip().startswith("#")):
            command += line + "\n"
            if not line.endswith("\\") and re.sub(r"\s#.*", "", command).count("'") % 2 == 0:
                yield command.strip()
                command = ""
    if command:
        yield command.strip()
