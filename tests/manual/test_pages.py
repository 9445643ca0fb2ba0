"""The manual's links lead somewhere, its words are plain, and its commands exist."""

import re
from urllib.parse import unquote

import pytest

from tests.manual import commands_page, pages
from tests.support import ROOT

FOR_ADMINS = [ROOT / "docs/README.md", *pages.under("run", "connect", "moderate", "operate")]
# This finds `tactful` where a shell would run it: first, or after variables, a path or `$(`.
COMMAND = re.compile(
    r"(?:^|\$\(|&& |; |\| |sudo (?:-u \S+ )?)(?:\w+=\S+ +)*(?:\S*bin/)?tactful +([^#|;&)>]*)"
)


@pytest.fixture(scope="module")
def root():
    return commands_page.root()


def broken_links(page):
    for link in pages.links(page):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in pages.anchors(target)):
            yield link


def command_lines(page):
    shell = [text for language, text in pages.blocks(page) if language in ("", "sh", "bash")]
    lines = [line for text in shell for line in pages.statements(text)] + pages.spans(page)
    return [found.split() for line in lines for found in COMMAND.findall(line.replace("\\\n", ""))]


def unknown_words(command, words):
    """Yield the subcommands and flags of a command line that do not exist."""
    while words and (inner := getattr(command, "commands", None)) and words[0][0].islower():
        if words[0] not in inner:
            yield words[0]
            return
        command, words = inner[words[0]], words[1:]
    known = {"--help", *(flag for p in command.params for flag in p.opts + p.secondary_opts)}
    flags = (found[1] for word in words if (found := re.match(r"\[?(--[\w-]+)", word)))
    yield from (flag for flag in flags if flag not in known)


@pytest.mark.parametrize("page", pages.PAGES, ids=pages.name)
def test_every_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {(index.parent / link).resolve() for link in pages.links(index)}
    assert {page.resolve() for page in index.parent.glob("*/*.md")} - linked == set()


@pytest.mark.parametrize("page", FOR_ADMINS, ids=pages.name)
def test_pages_for_admins_have_no_research_terms(page):
    assert re.findall(r"(?i)regret|posterior|propensit", page.read_text(encoding="utf-8")) == []


@pytest.mark.parametrize("page", pages.PAGES, ids=pages.name)
def test_every_command_line_names_real_commands_and_flags(page, root):
    unknown = {" ".join(words): list(unknown_words(root, words)) for words in command_lines(page)}
    assert {line: words for line, words in unknown.items() if words} == {}


def test_the_checks_find_mistakes(tmp_path, root):
    page = tmp_path / "page.md"
    page.write_text(
        "# From 0.1.0, `on`\n\n[a](#from-010-on) [b](#from) ![c](absent.png) [d](https://a.example)\n"
        "Run `tactful serf`.\n\n"
        "```sh\nA=1 .venv/bin/tactful serve --port 0 \\\n  --prot 1  # --no\n"
        "export KEY=$(tactful keys make)\n```\n\n    tactful bench --json --jsno\n"
    )
    assert list(broken_links(page)) == ["#from", "absent.png"]
    unknown = [word for words in command_lines(page) for word in unknown_words(root, words)]
    assert unknown == ["--prot", "make", "--jsno", "serf"]


def test_the_page_of_commands_is_that_of_the_code():
    stale = "run `python -m tests.manual.commands_page`"
    assert commands_page.PAGE.read_text(encoding="utf-8") == commands_page.render(), stale
