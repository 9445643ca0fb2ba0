"""Read labelled comments from a file, as a stream or all at once."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tactful.errors import TactfulError
from tactful.labelled import columns, schemes, tables
from tactful.labelled.entries import FileEntry
from tactful.labelled.schemes import Asked
from tactful.labelled.tables import Row
from tactful.settings import MAX_TEXT_BYTES

MAX_BYTES = 256 * 2**20  # of text that is held in memory
SAMPLE_ROWS, SAMPLE_SIZE = 2000, 2**22  # limits of the sample that the layout is found in
NAMED = 20  # how many skipped rows are named in the notes
MAX_VALUES, SAMPLE_LENGTH = 30, 80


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


@dataclass
class Value:
    """One of a file's labels, with how it was read, a sample text and its count."""

    value: str
    reading: str
    sample: str
    count: int = 0


class LabelledFile:
    """One pass over a file in bounded memory. It yields (text, is toxic) pairs.

    The file may be delimited text, JSON, JSON Lines, xlsx, xls, Parquet, or the XML of WordPress
    or Disqus, and may be gzipped. Unusable rows are skipped. The attributes `toxic`, `ok` and
    `skipped` count the rows so far, and `values` each label. `first_skipped` maps the numbers of
    the first skipped rows to the causes.

    Args:
        path: The file.
        text_column: The column of the comments, by name or by number from 1. None finds it.
        label_column: The column of the labels, given in the same way. Of several with commas
            between, any one makes a row toxic.
        threshold: If given, labels are scores, and a score over this is toxic.
        toxic_value: Labels that mean toxic. Once any value is given, no other word is guessed.
        ok_value: Labels that mean ok.
        encoding: Python's name for the encoding of a text file. None detects it.
        label: "toxic" or "ok", for a file of texts alone.

    Raises:
        TactfulError: The file cannot be read or decoded, is over a limit, or is ambiguous. This can
            also happen during the pass, and does at its end if most rows were unusable.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "scores.csv")
        ...     _ = path.write_text("text,score\\nThank you,0.1\\nYou idiot,0.9\\n")
        ...     list(LabelledFile(path, threshold=0.5))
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
        label: str | None = None,
    ) -> None:
        self._path = path
        self._asked = asked = Asked(text_column, label_column, threshold, toxic_value, ok_value)
        self.toxic = self.ok = self.skipped = 0
        self.first_skipped: dict[int, str] = {}
        self.values: dict[tuple[str, bool | None], Value] = {}
        if label and label.lower() not in ("toxic", "ok"):
            raise TactfulError(f"--label takes toxic or ok, not {label!r}")
        if label and (label_column or asked.names_labels):
            raise TactfulError("--label is for a file of texts alone, which has no labels to read")
        with self._naming_the_file():
            self._table = table = tables.load(path, encoding)
            if not label:
                self._scheme = schemes.labelled(table, self._sample(), asked)
                return
            if table.as_lines and not self._has_columns():
                self._table = replace(
                    table.as_lines(), warnings=table.warnings, folder=table.folder
                )
            toxic = label.lower() == "toxic"
            self._scheme = schemes.texts_alone(self._sample(), table.named, text_column, toxic)

    def _has_columns(self) -> bool:
        """Return whether a file of texts is a table. If not, its commas belong to the texts."""
        sample, text_column = self._sample(), self._asked.text_column
        top = columns.text_header(sample, text_column)
        return len(sample[top]) > 1 if top else bool(text_column)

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
        return ((entry.text, bool(entry.toxic)) for entry in self.entries())

    def entries(self) -> Iterator[FileEntry]:
        """Yield the usable rows, each with its author, id and time where the file has them."""
        scheme, width = self._scheme, self._scheme.width
        meant = 0  # rows that should have been usable
        with self._naming_the_file():
            for n, row in self._rows():
                if n <= scheme.top:
                    continue
                if width > 1 and columns.is_total(row):
                    self._skip(n, "a total")
                    continue
                entry = scheme.read(row + [""] * (width - len(row)))
                meant += bool(entry.value or entry.toxic is not None) and not (
                    entry.expected and entry.toxic is None
                )
                if any(map(str.strip, row[width:])):
                    self._skip(n, "too many cells")
                elif entry.toxic is None:
                    self._count(entry)
                    self._skip(n, f"label {entry.value[:24]!r}" if entry.value else "no label")
                elif not entry.text or len(entry.text.encode()) > MAX_TEXT_BYTES:
                    self._skip(n, "a text over 64 KiB" if entry.text else "no text")
                else:
                    self._count(entry)
                    self.toxic += int(entry.toxic)
                    self.ok += int(not entry.toxic)
                    yield entry
            self._check_the_whole(meant)

    def _count(self, entry: FileEntry) -> None:
        value = entry.value[:40]
        if (value.casefold(), entry.toxic) not in self.values and len(self.values) >= MAX_VALUES:
            value = "(others)"
        reading = {True: "toxic", False: "ok", None: "skipped"}[entry.toxic]
        sample = entry.text[:SAMPLE_LENGTH] + "\u2026" * (len(entry.text) > SAMPLE_LENGTH)
        self.values.setdefault(
            (value.casefold(), entry.toxic), Value(value, reading, sample)
        ).count += 1

    def _check_the_whole(self, meant: int) -> None:
        unnamed = [
            each for each in self.values.values() if each.value and each.reading == "skipped"
        ]
        some_named = self._asked.toxic or self._asked.ok
        if some_named and unnamed and not (self.toxic and self.ok):
            listed = ", ".join(f"{each.value!r} ({each.count:,} rows)" for each in unnamed[:10])
            raise TactfulError(
                f"what do these labels mean: {listed}? Once some values are named, no other is "
                "guessed. Give both --toxic-value and --ok-value"
            )
        if self.toxic + self.ok <= (0 if self._asked.toxic and self._asked.ok else meant / 2):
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
    def certain(self) -> bool:
        """True where a platform or the user has said what the labels mean."""
        return self._scheme.certain

    @property
    def form(self) -> str:
        """The format and encoding in which the file is read."""
        scheme, table = self._scheme, self._table
        header = f"the header in row {scheme.top}" if scheme.top else "no header"
        form = f"read as {table.form}" if table.named else f"read as {table.form}, with {header}"
        return f"{form}: {scheme.platform}" if scheme.platform else form

    @property
    def chosen(self) -> dict[str, str | list[str]]:
        """The columns of the text and of the label, and warnings such as which sheet was read."""
        names = {"text": self._scheme.text_name[:40], "label": self._scheme.label_name[:100]}
        return {**names, "warnings": self._table.warnings}

    @property
    def skips(self) -> str:
        """The first rows that were skipped, with their causes."""
        return self._list_skipped(NAMED)

    @property
    def notes(self) -> list[str]:
        """The notes tell the user the format, the columns, each label and what was skipped."""
        notes = [
            self.form,
            f"{self.toxic + self.ok:,} comments in {self._scheme.text_name[:40]!r}, "
            f"{self.toxic:,} toxic by {self._scheme.label_name[:100]!r}",
            *(
                f"  {v.value!r}: {v.count:,} {v.reading}, such as {v.sample!r}"
                for v in self.values.values()
            ),
            *self._table.warnings,
        ]
        if self.skipped:
            notes.append(f"{self.skipped:,} rows skipped ({self.skips})")
        return notes


def read(path: Path, **options: Any) -> Labelled:
    """Read all the labelled comments of a file into memory.

    Args:
        path: The file.
        **options: The other arguments of `LabelledFile`, such as `label_column` or `encoding`.

    Raises:
        TactfulError: `LabelledFile` refuses the file, or its texts are over 256 MiB.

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
    reading = LabelledFile(path, **options)
    texts, labels, size = [], [], 0
    for text, toxic in reading:
        texts.append(text)
        labels.append(toxic)
        if (size := size + len(text) + 64) > MAX_BYTES:  # 64 is about a string's overhead
            raise TactfulError(f"the texts in {path} are over the limit of {MAX_BYTES >> 20} MiB")
    return Labelled(texts, labels, reading.notes)
