"""Which encoding a text file has, found in bounded memory."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

CHUNK = 2**20

_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
]


def detect(path: Path) -> tuple[str, list[str]]:
    """The encoding, and any warning."""
    head = next(_chunks(path), b"")[:4096]
    sure = next((name for bom, name in _BOMS if head.startswith(bom)), None)
    if sure is None and head.count(0) > len(head) / 8:
        sure = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    encoding = sure or "utf-8"
    if (first := _first_fault(path, encoding)) is None:
        return encoding, []
    lost = foreign = 0
    for text in codecs.iterdecode(_chunks(path), encoding, errors="replace"):
        lost += text.count("\ufffd")
        foreign += len(text) - len(text.encode("ascii", errors="ignore"))
    # Text in another encoding is almost never valid UTF-8 by chance.
    if sure is None and foreign - lost < lost / 2 and (legacy := _legacy(path, first)):
        return legacy, [f"it is not UTF-8; read as {legacy}"]
    return encoding, [f"{lost} undecodable bytes were replaced, the first at byte {first}"]


def _chunks(path: Path, start: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        yield from iter(lambda: file.read(CHUNK), b"")


def _first_fault(path: Path, encoding: str) -> int | None:
    decoder, end = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for chunk in _chunks(path):
            end += len(chunk)
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return end - len(error.object) + error.start
    return None


def _legacy(path: Path, first: int) -> str | None:
    """A detector needs whole words. Lone accents among ASCII are most often Windows-1252."""
    data = next(_chunks(path, max(0, first - 100)))
    runs = re.findall(rb"[\x80-\xff]+", data)
    foreign = sum(map(len, runs))
    if foreign <= 1.5 * len(runs):
        return "cp1252"
    best = charset_normalizer.from_bytes(data).best() if foreign > len(data) / 10 else None
    return best.encoding if best else None
