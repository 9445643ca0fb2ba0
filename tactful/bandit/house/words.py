"""Find the words that a house rule is about."""

from dataclasses import dataclass

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house.cases import MOST_COPIES, Cases
from tactful.bandit.policy import Array
from tactful.bandit.posterior import sigmoid

PRIOR_ODDS = -6.0  # the log-odds, before any evidence, that a rule is about a given word
LEAST_RISK = 0.02  # A word with less is left out.
KEY_RISK, MOST_KEY_WORDS = 0.2, 32


@dataclass(frozen=True)
class WordRisks:
    """For some words, the chance that a comment with that word is removed.

    Args:
        hashes: The words, sorted. The first is the empty slot.
        risks: The chance for each.
        counts: The number of removed comments that have each.
    """

    hashes: Array
    risks: Array
    counts: Array

    @property
    def key_words(self) -> Array:
        """The few words that the rules rest on, the riskiest first. Copies alone make none."""
        is_key = (self.risks >= KEY_RISK) & (self.counts > MOST_COPIES)
        best = np.argsort(-self.risks[is_key], kind="stable")[:MOST_KEY_WORDS]
        return np.asarray(self.hashes[is_key][best])

    def of(self, rows: Array) -> Array:
        """Return the risk of each word in some gists."""
        words = gists.words(rows)
        places = np.searchsorted(self.hashes, words, "right") - 1
        return np.asarray(self.risks[places] * (self.hashes[places] == words))


def count(cases: Cases, weights: Array) -> tuple[WordRisks, Array]:
    """Return the words' risks, and those of each case's words as if that case were new.

    Args:
        cases: They include some removed comments, and some others.
        weights: How many comments each case stands for.
    """
    words, is_removed = gists.words(cases.gists), cases.is_removed
    hashes, counts = np.unique(words[is_removed], return_counts=True)
    hashes = np.union1d(hashes[counts > 1], np.zeros(1, np.uint16))
    place_of = np.zeros(gists.HASHES, np.intp)
    place_of[hashes] = np.arange(len(hashes))
    rows, slots = np.nonzero(place_of[words])
    places = place_of[words[rows, slots]]

    def total(of_cases: Array) -> Array:
        return np.bincount(places, of_cases[rows], len(hashes))

    is_ok, ok_weights = ~is_removed, weights * ~is_removed
    # A case whose words have expired counts only for those that expiry has kept.
    is_whole = cases.gists[:, gists.MARK] == gists.WITH_WORDS
    among_whole = (is_removed & is_whole).sum() / max(1, is_whole.sum())
    chance = np.where(total(~is_whole) > 0, is_removed.mean(), among_whole).clip(1e-3, 0.99)
    # One more OK comment is assumed, so that no word is certain.
    removed, ok, ok_weight = (
        total(is_removed),
        total(is_ok),
        total(ok_weights) + weights[is_ok].mean(),
    )
    risks = _risk(removed, ok, ok_weight, chance)
    held_out = np.zeros(words.shape)
    held_out[rows, slots] = _risk(
        removed[places] - is_removed[rows],
        ok[places] - is_ok[rows],
        ok_weight[places] - ok_weights[rows],
        chance[places],
    )
    kept = (risks >= LEAST_RISK) | (hashes == 0)
    return WordRisks(hashes[kept], risks[kept].astype(np.float32), removed[kept]), held_out


def _risk(removed: Array, ok: Array, ok_weight: Array, chance: Array) -> Array:
    """Return the chance that a rule is about a word, times the share of its comments removed.

    If none is, a comment with the word is removed with `chance`. If one is, every share is equally
    likely beforehand, which gives a beta-binomial likelihood.
    """
    a, b = removed.astype(int), ok.astype(int)
    log_factorials = np.log(np.arange((a + b).max(initial=0) + 2).clip(1)).cumsum()
    if_a_rule = log_factorials[a] + log_factorials[b] - log_factorials[a + b + 1]
    if_none = a * np.log(chance) + b * np.log1p(-chance)
    is_enriched = (a > 1) & (a > chance * (a + b))
    return np.asarray(is_enriched * sigmoid(PRIOR_ODDS + if_a_rule - if_none) * a / (a + ok_weight))
