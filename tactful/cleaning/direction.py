"""Put letters in the order in which a reader sees them."""

import re

import regex
from bidi import get_display

_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_OVERRIDE = "\u202e"
_RIGHT_TO_LEFT = r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"
_RIGHT_TO_LEFT_RUN = regex.compile(rf"{_RIGHT_TO_LEFT}(?:[\s\p{{M}}\p{{P}}]*+{_RIGHT_TO_LEFT})*+")
_SURROGATES = re.compile("[\ud800-\udfff]")


def as_shown(text: str) -> str:
    r"""Return a text in its order on the screen, where Unicode's controls have changed that.

    Arabic and Hebrew stay in the order in which they are read.

    >>> as_shown("you are a \u202eloof\u202c!")
    'you are a fool!'
    """
    if text.isascii() or not _CONTROLS.search(text):
        return text
    return "\n".join(map(_line_as_shown, text.split("\n")))


def _line_as_shown(line: str) -> str:
    if not _CONTROLS.search(line):
        return line
    if _OVERRIDE not in line and _RIGHT_TO_LEFT_RUN.search(line):
        return line  # The controls have their proper use here.
    shown = _CONTROLS.sub("", str(get_display(_SURROGATES.sub("", line), base_dir="L")))
    return str(_RIGHT_TO_LEFT_RUN.sub(lambda run: run[0][::-1], shown))
