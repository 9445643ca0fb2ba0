"""Say what a community's removals have taught its model."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit import gists
from tactful.bandit.house.groups import Groups
from tactful.bandit.two_factors import TwoFactors
from tactful.errors import Unavailable
from tactful.moderation.rules.definitions import MAX_EXAMPLE_LENGTH
from tactful.moderation.state import StoredDecision
from tactful.store.queries import decisions, removals
from tactful_service.replica import Replica

EXAMPLES = 20  # that a rule starts with
LEAST_IN_A_GROUP, MOST_GROUPS = 4, 8  # of those that are offered


@dataclass(frozen=True)
class Group:
    """Removed comments that are alike. All are like the one whose id is `seed`."""

    seed: str
    size: int
    texts: Sequence[str]


@dataclass(frozen=True)
class _Learned:
    fingerprint: str
    ids: Sequence[str]
    groups: Groups


def like(replica: Replica, community: str, ids: Collection[str]) -> dict[str, list[str]]:
    """Return the removed comments that each of some decisions is like, the most alike first."""
    learned = _learned(replica, community) if ids else None
    if learned is None:
        return {}
    traces = replica.read(decisions.traces, list(ids), learned.fingerprint)
    return {
        id: [learned.ids[place] for place in learned.groups.like(gists.within(trace))]
        for id, trace in traces.items()
    }


def unnamed_groups(replica: Replica, community: str, examples: Collection[str]) -> list[Group]:
    """Return the groups of removals, less those that the rules' examples were taken from."""
    learned = _learned(replica, community)
    if learned is None:
        return []
    groups = []
    large = [each for each in learned.groups.members if len(each) >= LEAST_IN_A_GROUP]
    for members in large[:MOST_GROUPS]:
        texts = as_examples(
            replica.read(decisions.listed, [learned.ids[n] for n in members.tolist()])
        )
        if sum(text in examples for text in texts) < 2:
            groups.append(Group(learned.ids[members[0]], len(members), texts))
    return groups


def as_examples(found: Sequence[StoredDecision]) -> list[str]:
    """Return the different texts of some decisions, each on one line."""
    lines = (" ".join(each.text.split())[:MAX_EXAMPLE_LENGTH] for each in found if each.text)
    return list(dict.fromkeys(lines))[:EXAMPLES]


def _learned(replica: Replica, community: str) -> _Learned | None:
    try:
        model = replica.models.get_or_prior(community)
    except Unavailable:  # It is being rebuilt.
        return None
    factor = model.snapshot.house.factor if isinstance(model.snapshot, TwoFactors) else None
    if factor is None:
        return None
    found = replica.read(removals.newest, community, model.policy.fingerprint)
    if not found:
        return None
    rows = gists.within(np.array(list(found.values())))
    return _Learned(model.policy.fingerprint, list(found), Groups(factor, rows))
