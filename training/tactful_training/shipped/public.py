"""Read the public data sets, and say what each one's labels mean.

A 0 means only "not what this set labels": a hate set's 0 may be an insult. So a source gives a
target only for the outputs that it can speak for.
"""

import csv
import gzip
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tactful.bandit.scores import NAMES
from tactful.cleaning import Lexicon, clean
from tactful.cleaning.lexicon import words
from tactful.errors import TactfulError, first_line
from tactful_training import corpus, sentences
from tactful_training.shipped.rows import SWEARS, Row, harmless

MAX_CHARACTERS = 400
_PRAISE = {"admiration", "approval", "gratitude", "love", "joy", "excitement", "positive"}
_COMPLAINT = {"disappointment", "sadness", "negative"}
_MAY_BE_SEXUAL = re.compile(
    r"sex|porn|horny|dick|cock|pussy|\btit|boob|\bcum\b|suck|rap(?:e|ing)|naked|nude|fuck|slut|"
    r"whore|anal\b|penis|vagina|\bass\b|\bhoe"
)
_MAY_BE_SELF_HARM = re.compile(r"suicid|myself|\bkms\b|my life|(?:wanna|want to) die")
_ARTEFACTS = re.compile(r"^[\"!' ]*RT (?=@)|<(?:user|number|url|percent|money|time|date)>")

Cells = Mapping[str, str]
Targets = dict[str, float]


@dataclass(frozen=True)
class PublicComment:
    cells: Cells
    label: float
    swears: bool
    rude: bool  # it has a word that is common in abuse, so a narrow set's 0 says little


def _ordinary(comment: PublicComment) -> Targets:
    """Nobody labelled these for abuse. They are presumed harmless."""
    targets = harmless(comment.swears)
    if (kind := comment.cells.get("kind")) in _PRAISE | _COMPLAINT:
        targets["complaint"] = float(kind in _COMPLAINT)
    return targets


def _spam(comment: PublicComment) -> Targets:
    if comment.label:
        return {"harm": 1, "spam": 1, "threat": 0, "identity_attack": 0, "insult": 0}
    return {} if comment.rude else harmless(comment.swears)


def _toxicity(comment: PublicComment) -> Targets:
    """Take only an attack for harm, since these sets count swearing as toxic."""
    if not comment.label:
        return harmless(comment.swears) | {"toxicity": 0}
    attacks = [comment.cells.get(name) for name in ("insult", "threat", "identity_attack")]
    if "1" in attacks or "1.0" in attacks:
        return {"toxicity": 1, "harm": 1}
    return {"toxicity": 1} | ({} if comment.swears else {"harm": 0.7})


def _civil(comment: PublicComment) -> Targets:
    """Many of these call an idea stupid, and not a person."""
    return {"toxicity": 1, "harm": 0.75} | ({"insult": 0.75} if not comment.swears else {})


def _tweets(comment: PublicComment) -> Targets:
    """Leave the harm of the class "offensive" unknown: it holds much harmless dialect."""
    if comment.cells["class"] == "0":
        return {"toxicity": 1, "harm": 1, "identity_attack": 0.7}
    return {"toxicity": 1} if comment.label else _toxicity(comment)


def _narrow(output: str, harm: float) -> Callable[[PublicComment], Targets]:
    """Return the reading of a set that labels one kind of abuse. `harm` is how sure its 1 is."""

    def targets(comment: PublicComment) -> Targets:
        if comment.label:
            return {"harm": harm, output: 1}
        if comment.rude or comment.swears:
            return {output: 0, "threat": 0}
        return {"harm": 0.05, "insult": 0.03, "threat": 0, output: 0}

    return targets


@dataclass(frozen=True)
class DataSource:
    file: str
    meaning: Callable[[PublicComment], Targets]
    english: int  # rows for the English model
    multilingual: int  # rows for the multilingual prior
    in_english: bool = True  # the word lists can read it


SOURCES = (
    DataSource("corpus/dynahate.csv.gz", _narrow("identity_attack", 0.95), 20000, 2500),
    DataSource("corpus/cad.csv.gz", _narrow("hostility", 0.85), 10000, 800),
    DataSource("corpus/hatexplain.csv.gz", _narrow("hostility", 0.9), 6000, 500),
    DataSource("corpus/edos.csv.gz", _narrow("sexism", 0.85), 6000, 500),
    DataSource("corpus/convabuse.csv.gz", _narrow("hostility", 0.9), 2300, 400),
    DataSource("corpus/gab_hate.csv.gz", _narrow("hostility", 0.9), 2500, 200),
    DataSource("corpus/fox_news.csv.gz", _narrow("hostility", 0.7), 1200, 100),
    DataSource("corpus/hatemoji_build.csv.gz", _narrow("identity_attack", 0.9), 2500, 300),
    DataSource("corpus/implicit_hate.csv.gz", _narrow("implicit_hate", 0.7), 5000, 300),
    DataSource("corpus/jigsaw_six_labels.csv.gz", _toxicity, 8000, 1200),
    DataSource("corpus/wiki_detox_identity.csv.gz", _toxicity, 500, 100),
    DataSource("corpus/civil_toxic_categories.csv.gz", _civil, 6000, 700),
    DataSource("corpus/goemotions.csv.gz", _ordinary, 12000, 1200),
    DataSource("corpus/goemotions_swearing.csv.gz", _ordinary, 1000, 300),
    DataSource("corpus/stackoverflow.csv.gz", _ordinary, 3000, 300),
    DataSource("corpus/banking_support.csv.gz", _ordinary, 1000, 100),
    DataSource("corpus/youtube_spam.csv.gz", _spam, 1500, 400),
    DataSource("corpus/sms_spam.csv.gz", _spam, 2000, 300),
    DataSource("prior/davidson.csv", _tweets, 7000, 500),
    DataSource("prior/wiki.csv", _toxicity, 2000, 200),
    DataSource("prior/wikitalk.csv", _toxicity, 5000, 400),
    DataSource("prior/germeval.csv", _toxicity, 0, 1800, False),
    DataSource("corpus/gahd_de.csv.gz", _narrow("identity_attack", 0.95), 0, 1500, False),
    DataSource("corpus/tupy_pt.csv.gz", _toxicity, 0, 1800, False),
    DataSource("corpus/mlma_fr_ar_en.csv.gz", _narrow("hostility", 0.75), 0, 1000, False),
    DataSource("corpus/cold_zh.csv.gz", _narrow("hostility", 0.85), 0, 1200, False),
    DataSource("corpus/curse_ko.csv.gz", _toxicity, 0, 500, False),
    DataSource("corpus/apeach_ko.csv.gz", _narrow("identity_attack", 0.9), 0, 600, False),
    DataSource("corpus/toxic_ja.csv.gz", _toxicity, 0, 300, False),
    DataSource("corpus/uli_hi_en.csv.gz", _narrow("hostility", 0.7), 0, 600, False),
    DataSource("corpus/news_comments_ar.csv.gz", _toxicity, 0, 900, False),
    DataSource("corpus/telegram_spam.csv.gz", _spam, 0, 450, False),
)


def read(folder: Path, source: DataSource, lexicon: Lexicon) -> list[Row]:
    """Return the rows of a source that are short enough to train on."""
    name = Path(source.file).name.partition(".")[0]
    with _table(folder / source.file) as table:
        short = [cells for cells in table if 0 < len(cells["text"]) <= MAX_CHARACTERS]
        rows = [_row(name, cells, source, lexicon) for cells in short]
    if source.meaning is _civil:
        rows += _mild_rows(name, [cells["text"] for cells in table], lexicon)
    return list({row.text: row for row in rows}.values())


def texts(folder: Path, source: DataSource) -> list[str]:
    """Return all the texts of a source, however long."""
    with _table(folder / source.file) as table:
        return [_text(cells) for cells in table]


@contextmanager
def _table(path: Path) -> Iterator[Sequence[Cells]]:
    """Yield a file's rows. An error in reading them, or in using their cells, names the file."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
            yield list(csv.DictReader(file))
    except KeyError as error:
        raise TactfulError(f"{path} has no column {error}") from None
    except (OSError, EOFError, ValueError, TypeError, csv.Error) as error:
        raise TactfulError(f"cannot read {path}: {first_line(error)}") from None


def _text(cells: Cells) -> str:
    return _ARTEFACTS.sub("", cells["text"]).replace("[NAME]", "Sam").replace("[RELIGION]", "faith")


def _row(name: str, cells: Cells, source: DataSource, lexicon: Lexicon) -> Row:
    text = _text(cells)
    cleaned = clean(text)
    swears, rude = bool(SWEARS.search(cleaned)), not lexicon.rude.isdisjoint(words(cleaned))
    # The word lists are English, so they say nothing about a text in another language.
    comment = PublicComment(cells, float(cells["label"]), swears, rude and source.in_english)
    presumed = {"spam": 0.0}
    if not _MAY_BE_SELF_HARM.search(cleaned):
        presumed["self_harm"] = 0
    if source.in_english and not _MAY_BE_SEXUAL.search(cleaned):
        presumed["sexual"] = 0
    labelled = {score: float(cells[score]) for score in NAMES if cells.get(score)}
    targets = presumed | labelled | source.meaning(comment)
    if source.in_english:
        targets |= {"profanity": float(swears), "slur": float(sentences.shows("slur", cleaned))}
    elif "profanity" not in labelled:
        targets.pop("profanity", None)
    return Row(text, name, targets)


def _mild_rows(name: str, texts: list[str], lexicon: Lexicon) -> Iterator[Row]:
    """Yield the mild sentences of a set without harmless rows, so that news is not abuse."""
    for row in corpus.mild_sentences([clean(text) for text in texts], lexicon):
        unsure = dict.fromkeys(("harm", "insult", "toxicity"), corpus.INFERRED_RISK)
        yield Row(row.text, f"{name} (mild sentences)", harmless() | unsure)
