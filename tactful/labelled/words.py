"""What people call the two labels."""

import re
import unicodedata

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_TOXIC = frozenset(
    "true yes y toxic spam reject rejected remove removed delete deleted withhold withheld "  # noqa: SIM905
    "block blocked hidden flagged offensive offense off abuse abusive hate hateful bad "
    "negative neg".split()
)
_OK = frozenset(
    "false no n ok okay ham approve approved accept accepted publish published allow allowed "  # noqa: SIM905
    "keep kept clean normal neutral none not other good safe positive pos".split()
)


def number(cell: str) -> float | None:
    found = _NUMBER.fullmatch(cell.strip().replace(",", "."))
    return float(found[0]) if found else None


def is_toxic(cell: str) -> bool | None:
    """None for a word that is not a label."""
    if (value := number(cell)) is not None:
        return {0.0: False, 1.0: True}.get(value)
    word = unicodedata.normalize("NFKC", cell).strip().rstrip(".").casefold()
    if word in _TOXIC or word in _OK:
        return word in _TOXIC
    negated = re.fullmatch(r"(?:not|non|no|un)[\s_-]*([a-z]{2,})", word)
    if negated and (negated[1] in _TOXIC or negated[1] in _OK):
        return negated[1] in _OK
    return None
