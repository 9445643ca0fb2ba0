"""Pick, within a community's share, the comments on which an answer is worth most."""

import math
import threading

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached

from tactful.bandit.features import WHOLE
from tactful.bandit.policy import Array, Policy
from tactful.moderation.advising import leads, weighing
from tactful.moderation.advising.leads import Leads
from tactful.store.queries import advice
from tactful.store.queries.advice import Pick
from tactful.store.queries.communities import Community
from tactful.store.views import advising

AT_ONCE = 8  # Later picks can use the answers to these.


def room(connection: sa.Connection, community: Community) -> int:
    """Return how many more comments the community's share allows."""
    count, since = advising.traffic(connection, community.name)
    allowed = math.floor(community.controls.adviser_share * count + 1e-9)
    return allowed - advice.picked_since(connection, community.name, since)


def pick(connection: sa.Connection, community: Community, policy: Policy, model: str) -> list[Pick]:
    count = min(AT_ONCE, room(connection, community))
    if count <= 0:
        return []
    name, guidelines, rng = community.name, community.controls.guidelines, np.random.default_rng()
    setup = advice.setup_of(guidelines, model)
    agreement = advising.agreement(connection, name, setup)
    open_ones = advising.candidates(connection, name)
    if not open_ones:  # Checks alone would go on for as long as there are labels.
        count = min(count, weighing.FIRST_CHECKS - agreement.checked)
    due = weighing.checks_due(agreement, count, rng) if count > 0 else 0
    labelled = advising.labelled(connection, name) if due else ()
    checks = [Pick(row.id, "check", row.risk) for row in labelled if not row.is_asked][:due]
    if not open_ones:
        return checks

    found = Leads(
        _topics(policy, guidelines), advising.answered(connection, name, setup), agreement.error
    )
    chances = found.chances([each.risk for each in open_ones], [each.topic for each in open_ones])
    chances = np.maximum(chances, [weighing.WITH_AN_IMAGE * each.has_images for each in open_ones])
    withheld = [each.withheld for each in open_ones]
    worths = weighing.worth(chances, withheld, agreement.error, community.rewards)
    places = weighing.pick(worths, count - len(checks), rng)
    return checks + [Pick(open_ones[n].id, "pick", float(chances[n]), found.noise) for n in places]


@cached(LRUCache(256), key=lambda policy, text: (policy.fingerprint, text), lock=threading.Lock())
def _topics(policy: Policy, guidelines: str | None) -> list[Array]:
    sentences = leads.sentences(guidelines or "")
    if not sentences or getattr(policy, "gist_reader", None) is None:
        return []
    return [leads.topic_of(context[WHOLE]) for context in policy.read(sentences)]
