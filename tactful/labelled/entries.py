"""An entry is what one row of a file says: a comment, its label, and who wrote it when."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

Row = list[str]


@dataclass(frozen=True)
class FileEntry:
    text: str
    value: str  # This is the label as the file has it.
    toxic: bool | None  # It is None if the label is missing, or means neither.
    author: str | None = None
    id: str | None = None
    created_at: float | None = None
    expected: bool = False  # The label is known to mean neither, as "pending" does.


@dataclass(frozen=True)
class Scheme:
    """A scheme says how to read a table's rows."""

    top: int  # the number of the header's row; 0 where there is none
    width: int
    text_name: str
    label_name: str
    read: Callable[[Row], FileEntry]
    platform: str | None = None
    certain: bool = False  # The meaning of its labels is known, and is not a guess.


def name(cell: str) -> str | None:
    """Return an author or an id, if the cell holds one that the service would take."""
    cell = cell.strip()
    return cell if 0 < len(cell) <= 256 and cell.isprintable() and cell != "NULL" else None


def moment(cell: str) -> float | None:
    """Return the time of an ISO date, which is in UTC unless it has a zone.

    A date such as 01/02/2024 has two readings, and gives None.
    """
    try:
        found = datetime.fromisoformat(cell.strip().removesuffix(" UTC"))
        return max(0, found.replace(tzinfo=found.tzinfo or UTC).timestamp()) or None
    except (ValueError, OverflowError):
        return None
