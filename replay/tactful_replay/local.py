"""Playing in this process, on the policy code that the service runs."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from tactful.bandit.policy import Array, Choice, Outcome, Policy
from tactful.bandit.rewards import Action
from tactful.errors import TactfulError
from tactful.store import arrays
from tactful_replay.runs import REWARDS


class Contexts:
    """`Policy.read` behind a cache on disk, which holds hashes of the texts and not the texts."""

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
        found = {
            text: arrays.unpack(row[0])
            for text, key in keys.items()
            for row in self._db.execute("SELECT array FROM contexts WHERE hash = ?", [key])
        }
        if new := [text for text in keys if text not in found]:
            found.update(zip(new, self._policy.read(new), strict=True))
            rows = [(keys[text], arrays.pack(found[text])) for text in new]
            with self._db:
                self._db.executemany("INSERT OR IGNORE INTO contexts VALUES (?, ?)", rows)
        return [found[text] for text in texts]

    def close(self) -> None:
        self._db.close()


class LocalPlayer:
    community = None

    def __init__(self, policy: Policy, contexts: Contexts, seed: int) -> None:
        self.snapshot, self._contexts = policy.prior(), contexts
        self._rng = np.random.default_rng([seed, 1])  # apart from the order of the comments
        self.choices: list[Choice] = []
        self.history: list[Choice] = []
        self._version = 0

    def decide(self, texts: Sequence[str]) -> list[Action]:
        rngs = self._rng.spawn(len(texts))
        self.choices = self.snapshot.act(self._contexts(texts), rngs, REWARDS)
        self.history += self.choices
        return [choice.action for choice in self.choices]

    def learn(self, rewards: Sequence[float]) -> int:
        played = zip(self.choices, rewards, strict=True)
        return self.take([REWARDS.reveals(choice.action, reward) for choice, reward in played])

    def take(self, labels: Sequence[bool | None]) -> int:
        return self._update(zip(self.choices, labels, strict=True))

    def doubts(self) -> list[tuple[float, bool]]:
        return [(choice.risk, choice.explored) for choice in self.choices]

    def label(self, labels: Mapping[int, bool]) -> int:
        return self._update(((self.history[n], toxic) for n, toxic in labels.items()), True)

    def _update(self, known: Iterable[tuple[Choice, bool | None]], reviewed: bool = False) -> int:
        batch = [
            Outcome(c.trace, c.action, REWARDS, toxic, reviewed=reviewed) for c, toxic in known
        ]
        self.snapshot, _ = self.snapshot.update(batch)
        self._version += 1
        return self._version
