"""This module bounds the tokens that are encoded for a text, by the text's size.

Prose has about one token for four bytes. Signs have one for each byte, and emoji even more.
"""

import re

from tactful.encoder.windowing import Splitter, Window

FREE_TOKENS, TOKENS_PER_BYTE = 384, 0.35

_SIGNS = re.compile(r"(?:[^\w\s]|_)+")


def windows(split: Splitter, text: str) -> tuple[list[Window], bool]:
    """Return the windows to encode, and whether some of the text's words are not in them.

    A text that is over its allowance is read without its signs, and a window that it repeats is
    read once. What is still over is left unread.
    """
    allowed = FREE_TOKENS + TOKENS_PER_BYTE * len(text.encode(errors="replace"))
    words = split.words(text)
    found = split.of_words(words)
    if sum(map(len, found)) <= allowed:
        return found, False
    kept: list[Window] = []
    for window in dict.fromkeys(map(tuple, split.of_words(_SIGNS.sub(" ", words)))):
        if (allowed := allowed - len(window)) < 0:
            return kept, True
        kept.append(list(window))
    return kept, False
