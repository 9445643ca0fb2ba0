"""This module loads what the benchmarks play: labelled comments and the configured policy."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tactful import labelled, policies
from tactful.bandit.policy import Policy
from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful_replay.local import Contexts, LocalPlayer

BATCH = 32  # comments in a step


def read(path: Path, at_least: int = 1) -> labelled.Labelled:
    data = labelled.read(path)
    if len(data.texts) < at_least:
        raise TactfulError(f"this takes {at_least:,} comments, and {path} has {len(data.texts):,}")
    return data


@dataclass(frozen=True)
class Players:
    """This makes players in this process, which share one policy and its cache of contexts."""

    policy: Policy
    contexts: Contexts

    def new(self, seed: int) -> LocalPlayer:
        return LocalPlayer(self.policy, self.contexts, seed)


@contextmanager
def local_players(settings: Settings) -> Iterator[Players]:
    policy = policies.load(settings)
    with closing(Contexts(policy, settings.cache_dir)) as contexts:
        yield Players(policy, contexts)
