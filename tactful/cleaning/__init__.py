"""Text as people write it, to the words that a reader sees.

`clean` takes off markup and look-alike characters. A `Speller` then repairs disguised words.
Each pattern here must run in linear time: a comment may be 64 KiB of anything.
"""

import functools
import re

from tactful.cleaning import characters, markup
from tactful.cleaning.lexicon import Lexicon
from tactful.cleaning.spelling import Speller

__all__ = ["VERSION", "Lexicon", "Speller", "clean"]

# Part of the encoder's fingerprint: raise it when the same text would give other words.
VERSION = 2

_SPACES = re.compile(r"[^\S\n]+")
_BREAKS = re.compile(r" ?\n\s*")
_HASHTAG = re.compile(r"(?<!\w)#[A-Za-z]\w*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z]{3})(?=\d\d)|_")
_REPEATS = re.compile(r"([^\w\s])\1{3,}")


@functools.lru_cache(maxsize=256)  # a decision needs it twice: to read, and to seed the draw
def clean(text: str) -> str:
    """In lower case, with single spaces and line breaks."""
    text = markup.strip(characters.visible(markup.unescape(text)))
    text = _HASHTAG.sub(lambda tag: _HUMP.sub(" ", tag[0]), characters.one_script(text))
    text = _REPEATS.sub(r"\1\1\1", text.lower())
    return _BREAKS.sub("\n", _SPACES.sub(" ", text)).strip()
