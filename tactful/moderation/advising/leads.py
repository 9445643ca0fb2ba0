"""Guess which comments break a rule that the model has not learned yet.

A lead is a sentence of the guidelines, or a comment that the adviser found toxic though the model
did not. Comments on a lead's topic are suspect, as far as the answers on others have borne it out.
This is our own heuristic.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit import gists
from tactful.bandit.policy import Array

MOST_SENTENCES = 60
UNRELATED, SAME = 0.25, 0.6  # cosines between two topics
# The chance that a comment on just the same topic is toxic, before any answer on one.
OF_A_SENTENCE, OF_AN_ANSWER = 0.35, 0.1
PLAIN = 0.15  # Comments with a lower risk show the noise.
PRIOR_NOISE, NOISE_ANSWERS, NOISE = 0.1, 10, (0.1, 0.35)
PRIOR_ANSWERS = 1.0  # Those chances count as this many answers.

_SENTENCE_END = re.compile(r"[.!?;]\s+|[\n\u3002]")


@dataclass(frozen=True)
class Answered:
    topic: Array
    risk: float  # by the model, when the comment came
    toxic: bool


def sentences(guidelines: str) -> list[str]:
    """Split guidelines into their rules.

    >>> sentences("1. Be kind. No selling!\\n- No politics")
    ['Be kind', 'No selling', 'No politics']
    """
    parts = (part.strip(" \t\r-*#.!") for part in _SENTENCE_END.split(guidelines))
    return [part for part in parts if any(map(str.isalpha, part))][:MOST_SENTENCES]


class Leads:
    """The leads of one community.

    Args:
        guidelines: The topic of each of their sentences.
        answered: The adviser's newest answers.
        error: The share of answers that moderators have found wrong.

    Attributes:
        noise: That, or else the share of answers that call a comment toxic for no reason that the
            model or the guidelines show, if it is larger. No moderator is needed to see this.
    """

    def __init__(
        self, guidelines: Sequence[Array], answered: Sequence[Answered], error: float
    ) -> None:
        topics = _rows([each.topic for each in answered])
        risks = np.array([each.risk for each in answered])
        is_toxic = np.array([each.toxic for each in answered], bool)
        own = np.flatnonzero(is_toxic & (risks < 1 / 3))
        self._topics = np.vstack([_rows(guidelines), topics[own]])
        prior = np.repeat([OF_A_SENTENCE, OF_AN_ANSWER], [len(guidelines), len(own)])

        # Each lead's rate is a ridge regression on closeness, of what the model did not expect.
        closeness = self._closeness(topics)
        closeness[own, len(guidelines) + np.arange(len(own))] = 0
        plain = (risks < PLAIN) * (1 - closeness[:, : len(guidelines)].max(1, initial=0)) ** 2
        unexplained = plain @ (is_toxic - risks) + PRIOR_NOISE * NOISE_ANSWERS
        self.noise = max(error, float(np.clip(unexplained / (plain.sum() + NOISE_ANSWERS), *NOISE)))
        unexpected = (is_toxic - self.noise) / max(0.2, 1 - 2 * self.noise) - risks
        closeness *= (1 - risks)[:, np.newaxis]
        found = PRIOR_ANSWERS * prior + unexpected @ closeness
        self._rates = np.clip(found / (PRIOR_ANSWERS + np.square(closeness).sum(0)), 0, 0.9)

    def _closeness(self, topics: Array) -> Array:
        return np.asarray(np.clip((topics @ self._topics.T - UNRELATED) / (SAME - UNRELATED), 0, 1))

    def chances(self, risks: Sequence[float], topics: Sequence[Array]) -> Array:
        """Return the chance that each comment is toxic, by its risk or by its best lead."""
        by_leads = (self._closeness(_rows(topics)) * self._rates).max(1, initial=0)
        return np.asarray(1 - (1 - np.array(risks)) * (1 - by_leads))


def topic_of(trace: Array | None) -> Array:
    """Return the topic in a trace or a feature row. An earlier model's has none, and gets zeros."""
    if trace is None or not gists.has_words(trace):
        return np.zeros(gists.TOPIC_WIDTH, np.float32)
    return gists.topics(gists.within(trace))


def _rows(topics: Sequence[Array]) -> Array:
    return np.reshape(np.asarray(topics, np.float32), (-1, gists.TOPIC_WIDTH))
