"""Read our own labels of real comments. `training/policy.md` defines them."""

import hashlib
import re
from pathlib import Path

from tactful.errors import TactfulError
from tactful_training.shipped.rows import Targets

FOLDER = Path(__file__).parents[2] / "labels"
KINDS = {
    "i": "insult",
    "h": "identity_attack",
    "t": "threat",
    "p": "profanity",
    "x": "sexual",
    "s": "self_harm",
    "a": "spam",
}
# These are by grade. A mild case of a kind is less than sure to be called that.
HARM, FROWN, SURE = (0.0, 0.15, 0.75, 1.0), (0.0, 0.85, 1.0, 1.0), (0.2, 0.4, 0.85, 1.0)
_LINE = re.compile(rf"([0-9a-f]{{12}})\t([0-3])([{''.join(KINDS)}]*)")


def key_of(text: str) -> str:
    """Return the hash under which a text's label is kept."""
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def read() -> dict[str, Targets]:
    """Return the targets of each labelled text, by its key."""
    labels = {}
    for file in sorted(FOLDER.glob("*.tsv")):
        for line in file.read_text("utf-8").splitlines():
            if not (found := _LINE.fullmatch(line)):
                raise TactfulError(f"{file} has a line that is not a hash and a label: {line[:80]}")
            labels[found[1]] = _targets(int(found[2]), found[3])
    return labels


def _targets(grade: int, letters: str) -> Targets:
    targets = {name: SURE[grade] * (letter in letters) for letter, name in KINDS.items()}
    return targets | {
        "profanity": float("p" in letters),
        "harm": HARM[grade],
        "frown": FROWN[grade],
    }
