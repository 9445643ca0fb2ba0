"""What a text has in common with its copies and near-copies, in a form that can be indexed.

Likenesses are stored, so the hashes here must never change. That is why this is no library's
MinHash. A change to them or to the cleaning needs a migration that clears the stored ones.
"""

import hashlib
import re
import struct
import unicodedata
from dataclasses import dataclass

import numpy as np

from tactful.cleaning import clean

SHORT = 15  # letters and digits; a text with fewer means too many things to be a precedent
LOOSE = 32  # different runs of four letters; with fewer, only a text in disguise is a near-copy
NEAR = 0.6  # the share of their four-letter runs that near-copies have in common
HASHES, BAND, BANDS = 128, 4, 24

_SEEDS = np.frombuffer(hashlib.shake_128(b"likeness").digest(8 * HASHES), "<u8") | np.uint64(1)
_EXACT = struct.Struct("<qq")
_LEET = str.maketrans("013457@$", "oieastas")
_NUMBER = re.compile(r"[@$]?\b\d++\b")
_NOT_LETTER = re.compile(r"[\W\d_]+")
_RUN = re.compile(r"(.)\1++")
# What the cleaning leaves out, and a reader may still see or follow.
_UNCLEANED = re.compile(r"""(?:https?://|www\.|```)[^\s<>"]++|\b\w++\s?=\s?[^\s<>\]]++""")


@dataclass(frozen=True)
class Likeness:
    toxic_key: int  # of the cleaned text
    ok_key: int  # of that, and of its links and attributes, so that nothing can be added
    sketch: bytes  # one byte of each of its minimum hashes; empty if it has too few letters

    @property
    def near_keys(self) -> list[int]:
        """Near-copies share one of these, all but certainly."""
        bands = (self.sketch[BAND * n : BAND * (n + 1)] for n in range(BANDS))
        return [n << 8 * BAND | int.from_bytes(band) for n, band in enumerate(bands) if band]

    def is_near(self, other: "Likeness") -> bool:
        same = sum(ours == theirs for ours, theirs in zip(self.sketch, other.sketch, strict=False))
        return same >= NEAR * HASHES

    def to_bytes(self) -> bytes:
        return _EXACT.pack(self.toxic_key, self.ok_key) + self.sketch

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Likeness":
        toxic_key, ok_key = _EXACT.unpack_from(stored)
        return cls(toxic_key, ok_key, stored[_EXACT.size :])


def of(text: str) -> Likeness | None:
    """Return None for a text that is too short."""
    cleaned = " ".join(clean(text).split())
    if _is_short(cleaned) or _is_short(text):  # the cleaning spells emoji out
        return None
    left_out = _UNCLEANED.findall(text.lower())
    return Likeness(_key("toxic", cleaned), _key("ok", cleaned, *left_out), _sketch(cleaned))


def _is_short(text: str) -> bool:
    """A Chinese, Japanese or Korean character counts as two letters."""
    size = 0
    for character in filter(str.isalnum, text):
        size += 2 if unicodedata.east_asian_width(character) == "W" else 1
        if size >= SHORT:
            return False
    return True


def _key(*parts: str) -> int:
    digest = hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8], signed=True)


def _sketch(cleaned: str) -> bytes:
    """Sketch the letters alone, so that spaces, numbers, leet and stretching change nothing."""
    letters = _RUN.sub(r"\1", _NOT_LETTER.sub("", _NUMBER.sub("", cleaned).translate(_LEET)))
    if len(letters) < SHORT:
        return b""
    codes = np.frombuffer(letters.encode("utf-32-le"), "<u4").astype(np.uint64)
    runs = np.unique(codes[:-3] << 48 ^ codes[1:-2] << 32 ^ codes[2:-1] << 16 ^ codes[3:])
    if len(runs) < LOOSE:
        return hashlib.shake_128(letters.encode()).digest(HASHES)
    runs *= _SEEDS[0]
    runs ^= runs >> 32
    parts = (runs[start : start + 1024, None] for start in range(0, len(runs), 1024))
    least = np.min([(part * _SEEDS).min(axis=0) for part in parts], axis=0)
    return bytes((least >> 24).astype(np.uint8).tobytes())
