"""Measure the time that many written rules add to a comment."""

import random
import statistics
import string
import time
from collections.abc import Sequence
from typing import Any

from tactful.cleaning import clean, remembering
from tactful.moderation.records import Comment
from tactful.moderation.rules.definitions import RuleList
from tactful.moderation.rules.readings import ScoredText
from tactful.moderation.rules.rulebook import Rulebook
from tactful.moderation.rules.words import lexicon_of
from tactful.settings import MAX_TEXT_BYTES
from tactful_replay.bench import markdown

RULES, WORDS = 200, 20_000
JUNK = {"links": "a.b/c d.com ", "numbers": "0123 4567 89, ", "dots": "a.", "spaced": "a b "}


def made_up(rng: random.Random) -> list[dict[str, Any]]:
    """Return rules that almost nothing matches, so that no comment ends its way early."""

    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(6, 10)))

    def entry() -> str:
        return rng.choices(["{}", "{} {}", "{}*", "{}*{}"], [80, 10, 9, 1])[0].format(
            word(), word()
        )

    lists = RULES * 4 // 5
    whens: list[dict[str, Any]] = [
        {"words": [entry() for _ in range(WORDS // lists)]} for _ in range(lists)
    ]
    while len(whens) < RULES:
        whens += [
            {"pattern": rf"(?i)\b{word()}\d{{2,4}}\b"},
            {"domains": [f"{word()}.com" for _ in range(50)]},
            {"authors": [word() for _ in range(50)]},
            {"has": ["phone", "email"], "approved_under": 3},
        ]
    return [{"name": str(n), "when": when, "then": "review"} for n, when in enumerate(whens)]


def _never_read(text: str) -> ScoredText:
    raise AssertionError("none of these rules needs the model")


def milliseconds(book: Rulebook, text: str) -> float:
    with remembering():
        clean(text)  # The model has had it cleaned already.
        started = time.perf_counter()
        book.apply(Comment(text, "default", author="a"), 0, 0, _never_read)
        return 1000 * (time.perf_counter() - started)


def run(texts: Sequence[str]) -> None:
    lexicon = lexicon_of("english")
    written = {"rules": made_up(random.Random(0))}
    started = time.perf_counter()
    listed = RuleList.model_validate(written).rules
    checked = time.perf_counter()
    book = Rulebook(listed, lambda: lexicon)
    took = checked - started, time.perf_counter() - checked
    print(
        f"{RULES} rules, {WORDS:,} words: checked in {took[0]:.2f} s, compiled in {took[1]:.2f} s"
    )
    times = [milliseconds(book, text) for text in texts[:2000]]
    print(
        f"a comment: mean {statistics.mean(times):.2f} ms, median {statistics.median(times):.2f} ms"
    )
    sizes = MAX_TEXT_BYTES // 10, MAX_TEXT_BYTES
    markdown.header("text", *(f"ms at {size:,} characters" for size in sizes))
    for name, unit in ({"prose": " ".join(texts[:2000])} | JUNK).items():
        long = [(unit * (size // len(unit) + 1))[:size] for size in sizes]
        markdown.row(name, *(f"{min(milliseconds(book, t) for _ in range(3)):.1f}" for t in long))
