"""Write a community's decisions and labels to a file."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from tactful.bandit import scores
from tactful.store.db.database import Database
from tactful.store.queries import communities, decisions
from tactful_service.schemas.records import Record

# A spreadsheet runs a cell as a formula if it starts with =, +, - or @, even after spaces. One that
# splits at semicolons, tabs or line breaks also starts a cell after each of those.
_BEFORE_FORMULA = re.compile(r"""(?<![\s"])[\s"]*+(?=[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_CELL_END = re.compile(r"[\t\r\n]")


def _disarmed(text: str) -> str:
    def quote(blank: re.Match[str]) -> str:
        starts_a_cell = text[blank.start() - 1 : blank.start()] in ("", ";")
        return "'" * starts_a_cell + _CELL_END.sub(r"\g<0>'", blank[0])

    return _BEFORE_FORMULA.sub(quote, text)


def records(database: Database, community: str, labelled: bool) -> Iterator[Record]:
    with database.read() as connection:
        communities.get(connection, community)
    rows = decisions.in_order(database, community)
    return (Record.of(row) for row in rows if row.verdict is not None or not labelled)


def write_csv(found: Iterable[Record], out: TextIO) -> int:
    """Write the records as CSV with formulas disarmed, and return how many there were."""
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    columns = [name for name in Record.model_fields if name != "scores"]
    writer.writerow([*columns, *scores.NAMES])
    count = 0
    for record in found:
        values = record.model_dump(mode="json") | {"images": " ".join(record.images or ())}
        cells = [*map(values.get, columns), *map((record.scores or {}).get, scores.NAMES)]
        writer.writerow(_disarmed(c) if isinstance(c, str) else c for c in cells)
        count += 1
    return count


def write_lines(found: Iterable[Record], out: TextIO) -> int:
    """Write the records as JSON Lines, and return how many there were."""
    count = 0
    for record in found:
        out.write(record.model_dump_json() + "\n")
        count += 1
    return count
