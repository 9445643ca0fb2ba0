"""A value of any format as text that every database takes."""

import re

_ODD = re.compile("[\x00\ud800-\udfff]")


def text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else _ODD.sub("\ufffd", str(value))
