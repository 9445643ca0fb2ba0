"""Read the public evaluation sets, whose columns go beyond a text and a label."""

import csv
import gzip
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.stats import mannwhitneyu

from tactful.bandit.policy import Array
from tactful.errors import TactfulError, first_line

Part = Literal["all", "seen", "unseen"]
Rows = list[dict[str, str]]


@dataclass(frozen=True)
class Checks:
    """The sets are in `folder`. Models are tuned by the `seen` half of each, by a text's hash."""

    folder: Path
    part: Part = "all"

    def read(self, name: str, *columns: str) -> Rows:
        path = self.folder / name
        try:
            with (gzip.open if path.suffix == ".gz" else open)(
                path, "rt", encoding="utf-8"
            ) as file:
                wanted = ("text", "label", *columns)
                rows = [{c: row[c] for c in wanted} for row in csv.DictReader(file, restval="")]
        except KeyError as error:
            raise TactfulError(f"{path} has no column {error}") from None
        except (OSError, EOFError, ValueError, csv.Error) as error:
            raise TactfulError(f"cannot read {path}: {first_line(error)}") from None
        return [row for row in rows if self.part in ("all", half_of(row["text"]))]


def half_of(text: str) -> Part:
    return "unseen" if zlib.crc32(text.encode()) & 256 else "seen"


def column(rows: Rows, name: str) -> Array:
    return np.array([row[name] for row in rows])


def texts(rows: Rows) -> list[str]:
    return [row["text"] for row in rows]


def auc(positive: Sequence[float] | Array, negative: Sequence[float] | Array) -> float:
    return float(mannwhitneyu(positive, negative).statistic / len(positive) / len(negative))
