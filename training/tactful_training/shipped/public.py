"""Read the public data sets into rows."""

import csv
import gzip
import math
import re
from collections.abc import Mapping
from pathlib import Path

from tactful.bandit.scores import NAMES
from tactful.cleaning import Lexicon
from tactful.cleaning.lexicon import words
from tactful.errors import TactfulError, first_line
from tactful_training import sentences
from tactful_training.shipped.rows import SWEARS, Row
from tactful_training.shipped.sources import PublicComment, Source

MAX_CHARACTERS = 600
MOST_ROWS = 40_000  # of one source
_MAY_BE_SEXUAL = re.compile(
    r"sex|porn|horny|dick|cock|pussy|\btit|boob|\bcum\b|suck|rap(?:e|ing)|naked|nude|fuck|slut|"
    r"whore|anal\b|penis|vagina|\bass\b|\bhoe"
)
_MAY_BE_SELF_HARM = re.compile(r"suicid|myself|\bkms\b|my life|(?:wanna|want to) die")
_ARTEFACTS = re.compile(r"^[\"!' ]*RT (?=@)|<(?:user|number|url|percent|money|time|date)>|@url\b")
_STAND_INS = {"[NAME]": "Sam", "[RELIGION]": "faith", "|LBR|": " "}


def read(folder: Path, source: Source, lexicon: Lexicon) -> list[Row]:
    """Return the rows of a source that are short enough to train on."""
    path = folder / source.file
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            table = [
                cells for cells in csv.DictReader(file) if len(cells["text"]) <= MAX_CHARACTERS
            ]
        spread = table[:: max(1, math.ceil(len(table) / MOST_ROWS))]
        rows = [_row(cells, source, lexicon) for cells in spread]
    except KeyError as error:
        raise TactfulError(f"{path} has no column {error}") from None
    except (OSError, EOFError, ValueError, TypeError, csv.Error) as error:
        raise TactfulError(f"cannot read {path}: {first_line(error)}") from None
    return list({row.text: row for row in rows if row.text}.values())


def _text(cells: Mapping[str, str]) -> str:
    text = _ARTEFACTS.sub("", cells["text"])
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(mark, stand_in)
    return text.strip()


def _row(cells: Mapping[str, str], source: Source, lexicon: Lexicon) -> Row:
    text, language = _text(cells), (cells.get("lang") or source.language).partition("-")[0]
    # The word lists are English. They can judge another language's text only by its translation.
    english = (text if language == "en" else cells.get("english", "")).lower()
    swears, rude = bool(SWEARS.search(english)), not lexicon.rude.isdisjoint(words(english))
    comment = PublicComment(cells, float(cells.get("label") or math.nan), swears, rude)
    presumed = {"spam": 0.0}
    if not _MAY_BE_SELF_HARM.search(english):
        presumed["self_harm"] = 0
    if english and not _MAY_BE_SEXUAL.search(english):
        presumed["sexual"] = 0
    labelled = {score: float(cells[score]) for score in NAMES if cells.get(score)}
    targets = presumed | source.meaning(comment) | labelled
    if language == "en":
        targets |= {"profanity": float(swears), "slur": float(sentences.shows("slur", english))}
    known = {name: value for name, value in targets.items() if not math.isnan(value)}
    return Row(text, source.name, language, known, cells.get("english"))
