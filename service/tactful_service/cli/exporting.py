"""A community's decisions and labels as a file."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import TextIO

from tactful.store import communities
from tactful.store.comments import decisions
from tactful.store.db.database import Database
from tactful_service.schemas.records import Record

# A spreadsheet runs a cell that starts so, also after spaces. One that splits at other separators
# finds such a start after each of them.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def records(database: Database, community: str, labelled: bool) -> Iterator[Record]:
    with database.read() as connection:
        communities.get(connection, community)
    rows = decisions.in_order(database, community)
    return (Record.of(row) for row in rows if row.verdict is not None or not labelled)


def write_csv(found: Iterable[Record], out: TextIO) -> int:
    writer, count = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC), 0
    writer.writerow(Record.model_fields)
    for count, record in enumerate(found, 1):  # noqa: B007
        cells = record.model_dump(mode="json").values()
        writer.writerow(_FORMULA.sub("'", c) if isinstance(c, str) else c for c in cells)
    return count


def write_lines(found: Iterable[Record], out: TextIO) -> int:
    return sum(out.write(record.model_dump_json() + "\n") > 0 for record in found)
