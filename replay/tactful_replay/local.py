"""Play in this process, on the same policy code that the service runs."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tactful import policies
from tactful.bandit.policy import Array, Policy
from tactful.bandit.rewards import Action
from tactful.errors import TactfulError
from tactful.moderation.records import Decision
from tactful.moderation.simulation import SimulatedCommunity, Simulation
from tactful.settings import Settings
from tactful.store.db import arrays
from tactful_replay.runs import REWARDS


class ContextCache:
    """A cache of `Policy.read` on disk. It stores hashes of the texts, not the texts."""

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
    """One run in memory. `scarce.Labelling` describes its methods."""

    community = None

    def __init__(
        self, simulation: Simulation, read: Callable[[Sequence[str]], list[Array]]
    ) -> None:
        self.simulation, self._read = simulation, read
        self.choices: list[Decision] = []  # on the last batch
        self.history: list[Decision] = []  # on every comment so far

    def decide(self, texts: Sequence[str]) -> list[Action]:
        self.choices = self.simulation.decide(texts, self._read(texts))
        self.history += self.choices
        return [choice.action for choice in self.choices]

    def learn(self, rewards: Sequence[float]) -> int:
        played = zip(self.choices, rewards, strict=True)
        return self.take([REWARDS.reveals(choice.action, reward) for choice, reward in played])

    def take(self, labels: Sequence[bool | None]) -> int:
        """Learn the known labels of the last batch, as if rewards had revealed them."""
        first = len(self.history) - len(self.choices)
        return self.simulation.learn(dict(enumerate(labels, first)), "reward")

    def doubts(self) -> list[tuple[float, bool]]:
        return [(choice.risk, choice.explored) for choice in self.choices]

    def queue(self, count: int) -> list[int]:
        return self.simulation.queue(count)

    def label(self, labels: Mapping[int, bool], reviewed: bool = True) -> int:
        return self.simulation.learn(labels, "queue" if reviewed else "site")


@dataclass(frozen=True)
class Players:
    """What makes players in this process, which share one policy and its cache of contexts."""

    policy: Policy
    contexts: ContextCache

    def new(self, seed: int) -> LocalPlayer:
        return LocalPlayer(self.simulation(seed), self.contexts)

    def simulation(self, seed: int) -> Simulation:
        return Simulation(self.policy, SimulatedCommunity(), secret=str(seed))


@contextmanager
def local_players(settings: Settings) -> Iterator[Players]:
    """Load the policy of the settings, and keep its cache of contexts open for the block."""
    policy = policies.load(settings)
    with closing(ContextCache(policy, settings.cache_dir)) as contexts:
        yield Players(policy, contexts)
