"""Match many RE2 expressions in one pass, in time that is linear in the text."""

from collections.abc import Sequence
from typing import Any

import re2

from tactful.errors import Invalid

MAX_SIZE = 20_000  # RE2's instructions, of all patterns together. A letter is about one.


def _options() -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 32 * 2**20
    return options


def compiled(pattern: str) -> Any:
    try:
        return re2.compile(pattern, _options())
    except re2.error as error:
        cause, _, part = error.args[0].decode(errors="replace").partition(": ")
        place = f" at character {pattern.rfind(part) + 1}, {part[:40]!r}" if part else ""
        raise Invalid(f"is not an RE2 pattern: {cause}{place}") from None


def size(pattern: str) -> int:
    return int(compiled(pattern).programsize)


def check_together(patterns: Sequence[str]) -> None:
    total = 0
    for pattern in patterns:
        total = total + size(pattern)
        if total > MAX_SIZE:
            raise Invalid(
                f"with {pattern[:40]!r} the patterns pass the limit of {MAX_SIZE:,} instructions; "
                "use fewer or shorter repeats, and put plain words under `words`"
            )


class Patterns:
    """Each pattern belongs to an owner, which is the place of its rule."""

    def __init__(self, owned: Sequence[tuple[int, str]]) -> None:
        self._owners = [owner for owner, _ in owned]
        self._set = re2.Set.SearchSet(_options())
        try:
            for _, pattern in owned:
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:
            raise Invalid("the patterns, or the words with a `*`, are too long together") from None

    def owners_matching(self, text: str) -> set[int]:
        found = self._set.Match(text) if self._owners else None
        return {self._owners[index] for index in found or ()}
