"""This module reads labelled comments from a file, as a stream or all at once."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tactful.errors import TactfulError
from tactful.labelled import columns, tables, words
from tactful.labelled.tables import Row
from tactful.settings import MAX_TEXT_BYTES

MAX_BYTES = 256 * 2**20  # of text that is held in memory
SAMPLE_ROWS, SAMPLE_SIZE = 2000, 2**22  # limits of the sample that the layout is found in
NAMED = 20  # how many skipped rows are named in the notes


@dataclass(frozen=True)
class Labelled:
    """A set of labelled comments has texts and their labels, in the same order.

    Args:
        texts: The comments.
        toxic: For each comment, True if it is toxic and False if it is ok.
        notes: Lines for the user that say how the file was read and what was skipped.

    Example:
        >>> comments = Labelled(["Thank you", "You idiot"], [False, True], notes=[])
        >>> sum(comments.toxic)
        1
    """

    texts: list[str]
    toxic: list[bool]
    notes: list[str]


class Reading:
    """A reading is one pass over a file in bounded memory. It yields (text, is toxic) pairs.

    The file may be delimited text, JSON, JSON Lines, xlsx, xls or Parquet. Unusable rows are
    skipped. The attributes `toxic`, `ok` and `skipped` count the rows so far, and `first_skipped`
    maps the numbers of the first skipped rows to the causes.

    Args:
        path: The file.
        text_column: The column of the comments, by name or by number from 1. None finds it.
        label_column: The column of the labels, given in the same way.
        threshold: If given, labels are scores, and a score over this is toxic.
        toxic_value: Labels that mean toxic. They take precedence over the usual words.
        ok_value: Labels that mean ok, with the same precedence.
        encoding: Python's name for the encoding of a text file. None detects it.

    Raises:
        TactfulError: The file cannot be read or decoded, is over a limit, or is ambiguous. This can
            also happen during the pass, and does at its end if most rows were unusable.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "scores.csv")
        ...     _ = path.write_text("text,score\\nThank you,0.1\\nYou idiot,0.9\\n")
        ...     list(Reading(path, threshold=0.5))
        [('Thank you', False), ('You idiot', True)]
    """

    def __init__(
        self,
        path: Path,
        text_column: str | None = None,
        label_column: str | None = None,
        threshold: float | None = None,
        toxic_value: Sequence[str] = (),
        ok_value: Sequence[str] = (),
        encoding: str | None = None,
    ) -> None:
        self._path = path
        self._judge = words.judge(threshold, toxic_value, ok_value)
        self.toxic = self.ok = self.skipped = 0
        self.first_skipped: dict[int, str] = {}
        with self._naming_the_file():
            self._table = tables.load(path, encoding)
            self._layout = columns.find(
                self._sample(), self._table.named, text_column, label_column, self._judge
            )

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (OSError, TactfulError) as error:
            cause = getattr(error, "strerror", None) or error
            raise TactfulError(f"cannot read {self._path}: {cause}") from None

    def _rows(self) -> Iterator[tuple[int, Row]]:
        return ((n, row) for n, row in enumerate(self._table.rows(), 1) if any(map(str.strip, row)))

    def _sample(self) -> dict[int, Row]:
        sample, size = {}, 0
        for n, row in itertools.islice(self._rows(), SAMPLE_ROWS):
            sample[n] = row
            size += len(row) + sum(map(len, row))
            if size > SAMPLE_SIZE and len(sample) > 3:
                break
        return sample

    def __iter__(self) -> Iterator[tuple[str, bool]]:
        layout, width = self._layout, len(self._layout.header)
        labelled = 0
        with self._naming_the_file():
            for n, row in self._rows():
                if n <= layout.top:
                    continue
                row = row + [""] * (width - len(row))
                text, label = row[layout.text].strip(), row[layout.label].strip()
                if label:
                    labelled += 1
                if any(map(str.strip, row[width:])):
                    self._skip(n, "too many cells")
                elif (toxic := self._judge(label)) is None:
                    self._skip(n, f"label {label[:20]!r}" if label else "no label")
                elif not text or len(text.encode()) > MAX_TEXT_BYTES:
                    self._skip(n, "a text over 64 KiB" if text else "no text")
                else:
                    self.toxic += int(toxic)
                    self.ok += int(not toxic)
                    yield text, toxic
            if self.toxic + self.ok <= labelled / 2:
                raise TactfulError(
                    f"most rows are unusable ({self._list_skipped(5)}); check --text-column and "
                    "--label-column, and give --threshold for a score, or --toxic-value and "
                    "--ok-value for other words"
                )

    def _skip(self, n: int, cause: str) -> None:
        self.skipped += 1
        if len(self.first_skipped) < NAMED:
            self.first_skipped[n] = cause

    def _list_skipped(self, count: int) -> str:
        named = [f"row {n}: {cause}" for n, cause in self.first_skipped.items()][:count]
        return "; ".join([*named, "and more"] if self.skipped > len(named) else named)

    @property
    def notes(self) -> list[str]:
        """The notes tell the user the format, the encoding, the columns and what was skipped."""
        layout, table = self._layout, self._table
        header = f"the header in row {layout.top}" if layout.top else "no header"
        notes = [
            f"read as {table.form}" if table.named else f"read as {table.form}, with {header}",
            f"{self.toxic + self.ok:,} comments in {layout.header[layout.text][:40]!r}, "
            f"{self.toxic:,} toxic by {layout.header[layout.label][:40]!r}",
            *table.warnings,
        ]
        if self.skipped:
            notes.append(f"{self.skipped:,} rows skipped ({self._list_skipped(NAMED)})")
        return notes


def read(path: Path, **options: Any) -> Labelled:
    """Read all the labelled comments of a file into memory.

    Args:
        path: The file.
        **options: The other arguments of `Reading`, such as `label_column` or `encoding`.

    Raises:
        TactfulError: `Reading` refuses the file, or its texts are over 256 MiB.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "history.csv")
        ...     _ = path.write_text("text;label\\nSağ ol;ok\\nÇok kötü;toxic\\n", "cp1254")
        ...     comments = read(path, encoding="cp1254")
        >>> comments.texts, comments.toxic
        (['Sağ ol', 'Çok kötü'], [False, True])
        >>> comments.notes[0]
        'read as cp1254, separated by semicolons, with the header in row 1'
    """
    reading = Reading(path, **options)
    texts, labels, size = [], [], 0
    for text, toxic in reading:
        texts.append(text)
        labels.append(toxic)
        if (size := size + len(text) + 64) > MAX_BYTES:  # 64 is about a string's overhead
            raise TactfulError(f"the texts in {path} are over the limit of {MAX_BYTES >> 20} MiB")
    return Labelled(texts, labels, reading.notes)
