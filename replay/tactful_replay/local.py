"""This module plays in this process, on the same policy code that the service runs."""

import hashlib
import heapq
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tactful import policies
from tactful.bandit import scores, worth
from tactful.bandit.controls import Controls, overrule
from tactful.bandit.policy import Array, Choice, Policy
from tactful.bandit.rewards import Action
from tactful.cleaning import clean
from tactful.errors import TactfulError
from tactful.moderation import exploring
from tactful.settings import Settings
from tactful.store.db import arrays
from tactful_replay.local_ledger import LocalLedger
from tactful_replay.local_precedents import LocalPrecedents, likeness_of
from tactful_replay.runs import REWARDS


class Contexts:
    """This class caches `Policy.read` on disk. It stores hashes of the texts, not the texts."""

    def __init__(self, policy: Policy, cache_dir: Path) -> None:
        self._policy = policy
        self._path = cache_dir / "contexts" / f"{policy.context_key}.db"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(self._path, timeout=60)

    def __call__(self, texts: Sequence[str]) -> list[Array]:
        try:
            return self._read(texts)
        except sqlite3.Error as error:
            raise TactfulError(f"cannot use the cache {self._path} ({error}); delete it") from None

    def _read(self, texts: Sequence[str]) -> list[Array]:
        self._db.execute("CREATE TABLE IF NOT EXISTS contexts (hash BLOB PRIMARY KEY, array BLOB)")
        keys = {text: hashlib.sha256(text.encode()).digest() for text in texts}
        contexts = {
            text: arrays.unpack(row[0])
            for text, key in keys.items()
            for row in self._db.execute("SELECT array FROM contexts WHERE hash = ?", [key])
        }
        if missing := [text for text in keys if text not in contexts]:
            contexts.update(zip(missing, self._policy.read(missing), strict=True))
            rows = [(keys[text], arrays.pack(contexts[text])) for text in missing]
            with self._db:
                self._db.executemany("INSERT OR IGNORE INTO contexts VALUES (?, ?)", rows)
        return [contexts[text] for text in texts]

    def close(self) -> None:
        self._db.close()


class LocalPlayer:
    """This player makes one run in memory. `scarce.Labelling` describes its methods."""

    community = None

    def __init__(self, policy: Policy, contexts: Contexts, seed: int) -> None:
        self.snapshot = policy.prior()
        self._policy, self._contexts = policy, contexts
        self._drawn = exploring.DrawnTexts()
        self._held: set[int] = set()
        self._is_watched = False  # Published comments get feedback unasked.
        self._rng = np.random.default_rng([seed, 1])  # independent of the comments' order
        self._ledger, self._precedents = LocalLedger(), LocalPrecedents()
        self.choices: list[Choice] = []  # on the last batch
        self.history = self._ledger.choices  # on every comment so far
        self._texts: list[str] = []
        self._version = 0

    def decide(self, texts: Sequence[str]) -> list[Action]:
        contexts = self._contexts(texts)
        drawn = self.snapshot.act(contexts, self._rng.spawn(len(texts)), REWARDS)
        played = enumerate(zip(texts, contexts, drawn, strict=True), len(self.history))
        self.choices = [self._rule_on(position, *each) for position, each in played]
        self.history += self.choices
        self._texts += texts
        return [choice.action for choice in self.choices]

    def _rule_on(self, position: int, text: str, context: Array, choice: Choice) -> Choice:
        """Apply the precedents and the limits on exploring, as the service does."""
        scored = scores.of(self._policy, context)
        override = self._precedents.apply(position, text, choice.risk, scored)
        controls = exploring.limit_exploring(Controls(), scored, self._is_watched)
        if controls.exploring and not override and exploring.is_doubtful(choice, REWARDS):
            key, alike = hash(clean(text)), likeness_of(text)
            if self._drawn.has(key, alike):
                controls = Controls(exploring=False)
            self._drawn.add(key, alike)
        ruling = overrule(choice, controls, override)
        if override:
            self._ledger.by_precedent.add(position)
        if ruling.ground == "review":
            self._held.add(position)
        return ruling.choice

    def learn(self, rewards: Sequence[float]) -> int:
        self._is_watched = True
        played = zip(self._last_batch(), self.choices, rewards, strict=True)
        return self._update({n: REWARDS.reveals(c.action, reward) for n, c, reward in played})

    def take(self, labels: Sequence[bool | None]) -> int:
        """Learn the known labels of the last batch, as if rewards had revealed them."""
        self._is_watched = True
        return self._update(dict(zip(self._last_batch(), labels, strict=True)))

    def doubts(self) -> list[tuple[float, bool]]:
        return [(choice.risk, choice.explored) for choice in self.choices]

    def queue(self, count: int) -> list[int]:
        """Return the first comments of the review queue. A run has no clock and no audits."""
        settled = self._ledger.known | (self._ledger.by_precedent - self._held)
        priorities = {
            n: worth.priority(choice.risk, choice.explored, REWARDS.threshold, at=0)
            + worth.REVIEW * (n in self._held)
            for n, choice in enumerate(self.history)
            if n not in settled
        }
        return heapq.nlargest(count, priorities, key=priorities.__getitem__)

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        for n, toxic in labels.items():
            self._precedents.file(n, self._texts[n], toxic, self.history[n].risk)
        if not reviewed and any(self.history[n].action == "publish" for n in labels):
            self._is_watched = True
        return self._update(labels, reviewed)

    def _last_batch(self) -> range:
        """Return the positions in the run of the last batch's comments."""
        return range(len(self.history) - len(self.choices), len(self.history))

    def _update(self, feedback: Mapping[int, bool | None], reviewed: bool = False) -> int:
        self.snapshot = self._ledger.learn(self.snapshot, feedback, reviewed)
        self._version += 1
        return self._version


@dataclass(frozen=True)
class Players:
    """This makes players in this process, which share one policy and its cache of contexts."""

    policy: Policy
    contexts: Contexts

    def new(self, seed: int) -> LocalPlayer:
        return LocalPlayer(self.policy, self.contexts, seed)


@contextmanager
def local_players(settings: Settings) -> Iterator[Players]:
    """Load the policy of the settings, and keep its cache of contexts open for the block."""
    policy = policies.load(settings)
    with closing(Contexts(policy, settings.cache_dir)) as contexts:
        yield Players(policy, contexts)
