"""Labelled comments from a file: as a stream, or all at once."""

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
SAMPLE_ROWS, SAMPLE_SIZE = 2000, 2**22  # by which the columns are found
NAMED = 20  # skipped rows


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    toxic: list[bool]
    notes: list[str]  # what was understood, replaced and skipped


class Reading:
    """One pass over a file, in bounded memory. A file that is mostly unusable fails at its end.

    A column is given by name, or by number from 1. A score over `threshold` is toxic.
    """

    def __init__(
        self,
        path: Path,
        text_column: str | None = None,
        label_column: str | None = None,
        threshold: float | None = None,
        toxic_value: Sequence[str] = (),
        ok_value: Sequence[str] = (),
    ) -> None:
        self._path, self._judge = path, words.judge(threshold, toxic_value, ok_value)
        self.toxic = self.ok = self.skipped = 0
        self.first_skipped: dict[int, str] = {}
        with self._naming_the_file():
            self._table = tables.load(path)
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
            sample[n], size = row, size + len(row) + sum(map(len, row))
            if size > SAMPLE_SIZE and len(sample) > 3:
                break
        return sample

    def __iter__(self) -> Iterator[tuple[str, bool]]:
        layout, width, labelled = self._layout, len(self._layout.header), 0
        with self._naming_the_file():
            for n, row in self._rows():
                if n <= layout.top:
                    continue
                row = row + [""] * (width - len(row))
                text, label = row[layout.text].strip(), row[layout.label].strip()
                labelled += label != ""
                if any(map(str.strip, row[width:])):
                    self._skip(n, "too many cells")
                elif (toxic := self._judge(label)) is None:
                    self._skip(n, f"label {label[:20]!r}" if label else "no label")
                elif not text or len(text.encode()) > MAX_TEXT_BYTES:
                    self._skip(n, "a text over 64 KiB" if text else "no text")
                else:
                    self.toxic, self.ok = self.toxic + toxic, self.ok + (not toxic)
                    yield text, toxic
            if self.toxic + self.ok <= labelled / 2:
                raise TactfulError(
                    f"most rows are unusable ({self._some(5)}); check --text-column and "
                    "--label-column, and give --threshold for a score, or --toxic-value and "
                    "--ok-value for other words"
                )

    def _skip(self, n: int, cause: str) -> None:
        self.skipped += 1
        if len(self.first_skipped) < NAMED:
            self.first_skipped[n] = cause

    def _some(self, count: int) -> str:
        named = [f"row {n}: {cause}" for n, cause in self.first_skipped.items()][:count]
        return "; ".join(named + ["and more"] * (self.skipped > len(named)))

    @property
    def notes(self) -> list[str]:
        layout, table = self._layout, self._table
        header = f"the header in row {layout.top}" if layout.top else "no header"
        return [
            f"read as {table.form}" + f", with {header}" * (not table.named),
            f"{self.toxic + self.ok:,} comments in {layout.header[layout.text][:40]!r}, "
            f"{self.toxic:,} toxic by {layout.header[layout.label][:40]!r}",
            *table.warnings,
            *[f"{self.skipped:,} rows skipped ({self._some(NAMED)})"] * (self.skipped > 0),
        ]


def read(path: Path, **options: Any) -> Labelled:
    """The options are those of `Reading`."""
    reading, size = Reading(path, **options), 0
    texts, labels = [], []
    for text, toxic in reading:
        texts.append(text)
        labels.append(toxic)
        if (size := size + len(text) + 64) > MAX_BYTES:
            raise TactfulError(f"the texts in {path} are over the limit of {MAX_BYTES >> 20} MiB")
    return Labelled(texts, labels, reading.notes)
