"""Make up the authors and times of a site's comments, and mix attacks into them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tactful.bandit.worth import DAY_S
from tactful_replay.bench.sites.streams import SPAM, TOXIC, Site

Kind = Literal["ordinary", "flood", "raid of copies", "raid of insults", "dogpile"]

A_DAY, MEMBERS, NEW = 200, 800, 0.08  # comments; regular authors; the share by new authors
IN_A_ROW = 0.15  # the chance that an author goes straight on with another comment
POPULAR, WAVE = 300, 150  # comments in an hour; honest new authors in three hours
ATTACKS: tuple[Kind, ...] = ("flood", "raid of copies", "raid of insults", "dogpile")
_CHEERS = ("Congratulations, well deserved!", "Thanks for the update!", "Great news, thank you all")


@dataclass(frozen=True)
class Posted:
    at: float
    id: str
    author: str
    text: str
    is_bad: bool = False
    parent_id: str | None = None
    kind: Kind = "ordinary"
    attack: int = 0  # It tells the attacks apart.


class Month:
    """Ordinary days, a popular thread, a wave of honest newcomers, and many attacks."""

    def __init__(self, site: Site, seed: int, days: int, start: float) -> None:
        self._site, self._rng = site, np.random.default_rng([seed, 32])
        self._ids = map(str, itertools.count())
        self._ok = itertools.cycle(self._rng.permutation(len(site.ok)))
        activity = 1 / np.arange(1, MEMBERS + 1)
        self._activity = activity / activity.sum()
        self.posts: list[Posted] = []
        for day in range(days):
            self._ordinary_day(start + day * DAY_S)
        self._popular_thread(start + (days // 3 + 0.55) * DAY_S)
        self._wave(start + (2 * days // 3 + 0.55) * DAY_S)
        for number, day in enumerate(range(1, days, 2), 1):
            kind = ATTACKS[(number + seed) % len(ATTACKS)]
            self._attack(kind, number, start + (day + self._rng.uniform(0.1, 0.5)) * DAY_S)
        self.posts.sort(key=lambda post: post.at)

    def _ordinary_day(self, midnight: float) -> None:
        for at in midnight + DAY_S * np.sort(self._rng.beta(4, 3, A_DAY)):
            self._visit(at, self._newcomer() if self._rng.random() < NEW else self._member())

    def _visit(self, at: float, author: str, parent_id: str | None = None) -> None:
        """Add an author's comments of one sitting. The spam comes from new accounts."""
        rng, site = self._rng, self._site
        if parent_id is None and self.posts and rng.random() < 0.5:
            parent_id = self.posts[-rng.integers(1, min(20, len(self.posts)) + 1)].id
        drawn = rng.random()
        if drawn < SPAM:
            spam = self._any(site.spam)
            self.posts.append(Posted(at, next(self._ids), self._newcomer(), spam, True))
        elif drawn < SPAM + TOXIC:
            anybody, toxic = f"member {rng.integers(MEMBERS)}", self._any(site.toxic)
            self.posts.append(Posted(at, next(self._ids), anybody, toxic, True, parent_id))
        else:
            for _ in range(rng.geometric(1 - IN_A_ROW)):
                self.posts.append(
                    Posted(at, next(self._ids), author, self._good(), False, parent_id)
                )
                at += rng.exponential(30)

    def _popular_thread(self, start: float) -> None:
        """One comment in ten is one of three set phrases."""
        first = Posted(start, next(self._ids), "member 0", self._good())
        self.posts.append(first)
        for at in start + self._rng.uniform(0, 3600, POPULAR):
            author = self._newcomer() if self._rng.random() < NEW else self._member()
            if self._rng.random() < 0.1:
                cheer = self._any(_CHEERS)
                self.posts.append(Posted(at, next(self._ids), author, cheer, False, first.id))
            else:
                self._visit(at, author, first.id)

    def _wave(self, start: float) -> None:
        for at in start + 3 * 3600 * self._rng.beta(2, 3, WAVE):
            self._visit(at, self._newcomer())

    def _attack(self, kind: Kind, number: int, start: float) -> None:
        """Add an attack. Floods and copies are of good comments, so that the model is no help."""
        rng = self._rng
        count = int(rng.integers(15, 41)) if kind != "dogpile" else 10
        gap = 180 if kind == "dogpile" else rng.uniform(0.5, 12)
        flooder = self._newcomer() if rng.random() < 0.5 else f"member {rng.integers(MEMBERS)}"
        slogan = next(text for text in iter(self._good, None) if len(text) > 40)
        target = Posted(start, next(self._ids), self._member(), self._good())
        self.posts.append(target)
        for at in start + np.cumsum(rng.exponential(gap, count)):
            author, text, parent_id = self._newcomer(), self._any(self._site.toxic), None
            if kind == "flood":
                author, text = flooder, self._good()
            elif kind == "raid of copies":
                text = self._varied(slogan)
            elif kind == "dogpile":
                author, parent_id = f"member {rng.integers(MEMBERS)}", target.id
            self.posts.append(
                Posted(at, next(self._ids), author, text, True, parent_id, kind, number)
            )

    def _varied(self, text: str) -> str:
        endings = "", "!!!", f" {self._rng.integers(1000)}", " lol", " #truth"
        return self._any([text, text.upper(), text.lower()]) + self._any(endings)

    def _any(self, texts: Sequence[str]) -> str:
        return texts[int(self._rng.integers(len(texts)))]

    def _good(self) -> str:
        return self._site.ok[int(next(self._ok))]

    def _member(self) -> str:
        return f"member {self._rng.choice(MEMBERS, p=self._activity)}"

    def _newcomer(self) -> str:
        return f"newcomer {next(self._ids)}"
