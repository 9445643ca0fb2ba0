"""Turn a cell of any file format into text that every database accepts."""

import re

MAX_COLUMNS = 2000

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")  # NUL and lone surrogates


def text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else _UNSTORABLE.sub("\ufffd", str(value))
