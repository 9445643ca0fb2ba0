"""Read JSON whose rows are a list inside an object, as in the exports of Discord and Reddit."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import ijson

from tactful.errors import TactfulError
from tactful.labelled import encodings
from tactful.labelled.cells import MAX_COLUMNS

MAX_DEPTH = 3

_LISTS = {
    "messages",
    "comments",
    "children",
    "posts",
    "items",
    "data",
    "rows",
    "records",
    "results",
}
_OF_A_ROW = {"text", "body", "content", "comment", "message", "label"}


def place_of_rows(start: str) -> str | None:
    """Return the path of the list that has the rows, or None if the rows are not nested."""
    if not start.lstrip().startswith("{"):
        return None
    with suppress(ijson.JSONError):  # The start may end anywhere.
        for path, event, value in ijson.parse(io.BytesIO(start.encode(errors="replace"))):
            names = path.split(".")
            if len(names) > 2 * MAX_DEPTH or (not path and event == "end_map"):
                return None
            if event == "string" and value and path.lower() in _OF_A_ROW:
                return None
            is_row = event == "start_map" and names[-1] == "item" and names.count("item") == 1
            if is_row and 1 < len(names) <= MAX_DEPTH + 1 and names[-2].lower() in _LISTS:
                return str(path).removesuffix(".item")
    return None


def rows(path: Path, encoding: str) -> Iterator[list[object]]:
    """Yield a header of every key, and then the rows. An inner object's keys are `outer.inner`."""
    place = place_of_rows(next(encodings.pieces(path, encoding)))
    names: dict[str, None] = {}
    for record in _records(path, encoding, f"{place}.item"):
        names |= dict.fromkeys(record)
        if len(names) > MAX_COLUMNS:
            raise TactfulError(f"it is over the limit of {MAX_COLUMNS} columns")
    yield list(names)
    for record in _records(path, encoding, f"{place}.item"):
        yield [record.get(name) for name in names]


def _records(path: Path, encoding: str, prefix: str) -> Iterator[dict[str, Any]]:
    source = ijson.from_iter(piece.encode() for piece in encodings.pieces(path, encoding))
    for record in ijson.items(source, prefix, use_float=True, multiple_values=True):
        if not isinstance(record, dict):
            raise TactfulError(f"an item under {prefix.removesuffix('.item')!r} is not an object")
        # Reddit wraps each row as {"kind": ..., "data": {...}}.
        yield _flat(record["data"] if record.keys() == {"kind", "data"} else record)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": each for inner, each in value.items()}
        else:
            flat[name] = value
    return {name: value for name, value in flat.items() if not isinstance(value, dict | list)}
