"""Turn a file's bytes into text. chardet picks the encoding, unless one is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet

from tactful.errors import TactfulError

CHUNK = 2**20  # characters that are read at a time
SAMPLE_BYTES = 16 * 2**20  # from the start of a file, for chardet

# One comment can make an ASCII file look like HZ or UTF-7. The three ISO encodings have the letters
# of cp1252 or cp1254, but would turn those code pages' curly quotes into control characters.
_EXCLUDED = ("hz", "utf-7", "iso8859-1", "iso8859-9", "iso8859-15")
_ADVICE = "give its encoding with --encoding, such as utf-8 or cp1252"


def guess(path: Path) -> str:
    """Return the name of the encoding that chardet finds in the start of the file."""
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES + 1)  # the extra byte tells chardet that the file goes on
    return of_bytes(sample)


def of_bytes(sample: bytes) -> str:
    result = chardet.detect(
        sample,
        max_bytes=SAMPLE_BYTES,
        exclude_encodings=_EXCLUDED,
        prefer_superset=False,  # or UTF-8 after a sample of pure ASCII would be read as cp1252
        compat_names=False,
    )
    if result["encoding"] is None:
        raise TactfulError(f"it does not look like text; if it is, {_ADVICE}")
    return result["encoding"]


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Open the file after any byte order mark. Bytes that do not decode raise TactfulError."""
    try:
        file: TextIO = path.open(encoding=encoding, newline="")
    except LookupError:
        raise TactfulError(f"{encoding!r} is not a known text encoding; {_ADVICE}") from None
    with file:
        try:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
        except UnicodeDecodeError as error:
            offset = file.buffer.tell() - len(error.object) + error.start
            raise TactfulError(f"byte {offset:,} is not valid {encoding}; {_ADVICE}") from None
        except UnicodeError as error:  # UTF-16 without its byte order mark, for one
            raise TactfulError(f"it is not valid {encoding} ({error}); {_ADVICE}") from None


def pieces(path: Path, encoding: str) -> Iterator[str]:
    with open_text(path, encoding) as file:
        yield from iter(lambda: file.read(CHUNK), "")
