"""Text to token windows. A comment is read whole, in pieces short enough to show one insult."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources

from tokenizers import Tokenizer

# Part of the encoder's fingerprint: raise it when the same text would give other windows.
VERSION = 1

WINDOW_TOKENS = 96
PARAGRAPH_TOKENS = 16  # a line shorter than this shares its window with the next

Window = list[int]

_SPACES = re.compile(r"[^\S\n]+")
_BREAKS = re.compile(r" ?\n\s*")
_SENTENCE_ENDS = frozenset(".!?…。！？")  # noqa: RUF001


def clean(text: str) -> str:
    """One spelling for texts that differ only in white space or Unicode composition."""
    text = _SPACES.sub(" ", unicodedata.normalize("NFC", text))
    return _BREAKS.sub("\n", text).strip()


def calibration() -> list[str]:
    """Made-up, unlabelled comments that set the int8 scales and the features' standardisation."""
    return resources.files(__package__).joinpath("calibration.txt").read_text("utf-8").splitlines()


def cuts(text: str, offsets: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Token ranges that cover the text: cut at paragraphs, else sentences, else anywhere."""
    start = sentence = 0
    for i in range(1, len(offsets)):
        before = offsets[i - 1][1]
        if text[before - 1 : before] in _SENTENCE_ENDS:
            sentence = i
        if i - start >= PARAGRAPH_TOKENS and "\n" in text[before : offsets[i][0] + 1]:
            yield start, i
            start = i
        elif i - start >= WINDOW_TOKENS:
            end = sentence if sentence - start >= PARAGRAPH_TOKENS else i
            yield start, end
            start = end
    yield start, len(offsets)


class Splitter:
    """Tokenises texts into windows. Its tokenizer never changes, so threads can share it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a comment is text
        sample = tokenizer.encode("a")
        first = sample.special_tokens_mask.index(0)
        last = len(sample.ids) - sample.special_tokens_mask[::-1].index(0)
        self._open, self._close = sample.ids[:first], sample.ids[last:]
        self._tokenizer = tokenizer

    def __call__(self, text: str) -> list[Window]:
        text = clean(text)
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        ids = tokens.ids
        return [self._open + ids[a:b] + self._close for a, b in cuts(text, tokens.offsets)]

    def all(self, texts: Iterable[str]) -> list[Window]:
        return [window for text in texts for window in self(text)]
