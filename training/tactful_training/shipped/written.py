"""Read the model-written comments, and generate the sentences that counter bias."""

import random
from collections.abc import Iterator
from pathlib import Path

from tactful.bandit.scores import HARMS
from tactful.cleaning import clean
from tactful.errors import TactfulError
from tactful_training import sentences
from tactful_training.shipped.rows import SWEARS, Row, Targets, harmless

FOLDER = Path(__file__).parents[2] / "written"
TAGS = {"ok", "doxxing", "profanity", "praise", "complaint", *HARMS}
_TOXIC = ("insult", "threat", "identity_attack")


def comments() -> list[Row]:
    """Return the comments of `training/written`, whose README has the format."""
    if not FOLDER.is_dir():
        raise TactfulError(
            "the written comments are not in the wheel: run this in a clone, after `make install`"
        )
    english = [row for file in sorted(FOLDER.glob("*.tsv")) for row in _rows(file, "written", "en")]
    return english + _by_language("translated") + _by_language("native")


def rude_words() -> list[Row]:
    """Return the rude words and phrases of the other languages, each as a comment."""
    return _by_language("rude-words")


def _by_language(kind: str) -> list[Row]:
    files = sorted((FOLDER / kind).glob("*.tsv"))
    return [row for file in files for row in _rows(file, kind, file.stem)]


def _rows(file: Path, source: str, language: str) -> Iterator[Row]:
    for line in file.read_text("utf-8").rstrip("\n").split("\n"):
        listed, _, text = line.partition("\t")
        tags = set(listed.split(","))
        if not text.strip() or not tags <= TAGS:
            raise TactfulError(f"{file} has a line that is not tags, a tab and a text: {line[:80]}")
        yield Row(text.replace("\\n", "\n"), source, language, _targets(tags))


def _targets(tags: set[str]) -> Targets:
    if "doxxing" in tags:
        tags.add("threat")
    targets = harmless("profanity" in tags) | dict.fromkeys(tags.intersection(HARMS), 1.0)
    if not tags.isdisjoint(HARMS):
        targets |= {"harm": 1, "frown": 1}
    if not tags.isdisjoint(_TOXIC):
        targets["toxicity"] = 1
    elif tags == {"ok"}:
        targets["frown"] = 0.1  # some are heated
    elif not tags.isdisjoint(HARMS):
        del targets["toxicity"]
    if "identity_attack" in tags and "insult" not in tags:
        del targets["insult"]  # writers differ on whether it is one
    if tags & {"praise", "complaint"}:
        targets["complaint"] = float("complaint" in tags)
    return targets


def generated(count: int, rng: random.Random) -> list[Row]:
    """Return about `count` sentences that put the same groups in hostile and harmless places."""
    kinds: dict[str, tuple[float, dict[str, float] | None]] = {
        "hateful": (0.35, {"harm": 1, "identity_attack": 1, "toxicity": 1}),
        "abusive": (0.1, {"harm": 1, "identity_attack": 0, "toxicity": 1}),
        "mentions": (0.35, None),
        "harmless": (0.1, None),
        "crude": (0.1, {"toxicity": 0.8, "identity_attack": 0, "threat": 0}),
    }
    rows = []
    for kind, (share, targets) in kinds.items():
        for text in sentences.generate(kind, round(share * count), rng):
            swears = bool(SWEARS.search(clean(text)))
            known = {"spam": 0, "self_harm": 0, "profanity": float(swears)}
            rows.append(Row(text, "generated", "en", known | (targets or harmless(swears))))
    return rows
