"""Find where in a text a rule's condition holds, so that a page can mark the words.

The conditions read a cleaned text, whose places are not those of the original. So this asks them
about ever shorter runs of the original's words.
"""

import bisect
import re
from collections.abc import Callable

MAX_MARKS, MAX_LENGTH = 10, 4000
_WINDOW = 40  # words; a match of over half as many may be missed


def spans(text: str, holds: Callable[[str], bool]) -> list[tuple[int, int]]:
    """Return the shortest runs of words in which the condition holds, from the text's start."""
    words = [match.span() for match in re.finditer(r"\S+", text[:MAX_LENGTH])]

    def holds_in(first: int, last: int) -> bool:
        return holds(text[words[first][0] : words[last][1]])

    def shortest(first: int, last: int) -> tuple[int, int]:
        places = range(first, last + 1)
        end = first + bisect.bisect_left(places, True, key=lambda n: holds_in(first, n))
        cut = bisect.bisect_left(
            range(first + 1, end + 1), True, key=lambda n: not holds_in(n, end)
        )
        return first + cut, end

    found: list[tuple[int, int]] = []
    start = 0
    while start < len(words) and len(found) < MAX_MARKS:
        last = min(start + _WINDOW, len(words)) - 1
        if holds_in(start, last):
            first, last = shortest(start, last)
            found.append((words[first][0], words[last][1]))
            start = last + 1
        else:
            start += _WINDOW if last == len(words) - 1 else _WINDOW // 2
    return found
