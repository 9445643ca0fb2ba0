"""What people call the two labels."""

import re

_TOXIC = frozenset(
    "1 true yes y toxic spam reject rejected remove removed delete deleted withhold withheld "  # noqa: SIM905
    "block blocked hidden flagged offensive offense off abuse abusive hate hateful bad "
    "negative neg".split()
)
_OK = frozenset(
    "0 false no n ok okay ham approve approved accept accepted publish published allow allowed "  # noqa: SIM905
    "keep kept clean normal neutral none not other good safe positive pos".split()
)


def is_toxic(cell: str) -> bool | None:
    """None for a word that is not a label."""
    word = re.sub(r"(?<=^[01])[.,]0*$", "", cell.strip().casefold())
    if word in _TOXIC or word in _OK:
        return word in _TOXIC
    negated = re.fullmatch(r"(?:not|non|no|un)[\s_-]*([a-z]{2,})", word)
    if negated and (negated[1] in _TOXIC or negated[1] in _OK):
        return negated[1] in _OK
    return None
