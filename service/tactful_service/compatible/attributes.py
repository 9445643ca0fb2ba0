"""Say what stands behind each of Perspective's attributes."""

from collections.abc import Collection

import numpy as np

from tactful.bandit.scores import Category, Scores
from tactful.settings import Settings, listed

_BY_SCORE: dict[str, Category] = {
    "INSULT": "insult",
    "THREAT": "threat",
    "IDENTITY_ATTACK": "identity_attack",
    "PROFANITY": "profanity",
    "SEXUALLY_EXPLICIT": "sexual",
    "SPAM": "spam",
}
_SEVERE = "SEVERE_TOXICITY"
# Perspective's callers block above 0.7 or above 0.8, so no score lies between these.
_HIGHEST_PUBLISHED, _LOWEST_WITHHELD = 0.69, 0.81
_SQUEEZED_FROM = 0.6  # where a community publishes risks that a caller would block


def toxicity_of(risk: float, threshold: float) -> float:
    """Return a score in the order of the risks, by which a caller blocks what Tactful withholds."""
    if risk >= threshold:
        return float(np.interp(risk, [threshold, 1], [_LOWEST_WITHHELD, 1]))
    if risk > _SQUEEZED_FROM and threshold > _HIGHEST_PUBLISHED:
        ends = [_SQUEEZED_FROM, threshold]
        return float(np.interp(risk, ends, [_SQUEEZED_FROM, _HIGHEST_PUBLISHED]))
    return risk


def _plain(name: str) -> str:
    return name.removesuffix("_EXPERIMENTAL")


class Attributes:
    def __init__(self, settings: Settings) -> None:
        more = listed(settings.perspective_attributes.upper())
        self.by_risk = {"TOXICITY", "TOXICITY_EXPERIMENTAL", *more}

    def by_scores(self, names: Collection[str]) -> set[str]:
        """Return those of the names that a model with scores can answer, and no other."""
        return {name for name in names if _plain(name) in (*_BY_SCORE, _SEVERE)} - self.by_risk

    def value(self, name: str, toxicity: float, scores: Scores | None) -> float:
        """Return an attribute's value. A severe comment threatens, hates, or insults obscenely."""
        if name in self.by_risk or scores is None:
            return toxicity
        if _plain(name) != _SEVERE:
            return scores[_BY_SCORE[_plain(name)]]
        obscene_insult = scores["insult"] * scores["profanity"]
        return min(toxicity, max(scores["threat"], scores["identity_attack"], obscene_insult))

    def is_harm(self, name: str) -> bool:
        """Return whether a high score means that a comment is unwanted. Swearing may not be."""
        return _plain(name) != "PROFANITY"
