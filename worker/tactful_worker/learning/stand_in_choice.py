"""Choose the stand-ins for a batch of new labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from tactful.bandit import stand_ins as method
from tactful.bandit.stand_ins import LinearHead
from tactful.store.queries import decisions, stand_ins, traffic
from tactful.store.queries.ledger import LedgerEntry
from tactful.store.queries.stand_ins import StandIn
from tactful_worker.learning.drafts import LearningStep


@dataclass(frozen=True)
class Chosen:
    """A choice is stored with the version that first learns from it, and is never made again."""

    backgrounds: dict[int, float] = field(default_factory=dict)  # by the label's row
    stand_ins: list[StandIn] = field(default_factory=list)

    def added_to(self, step: LearningStep) -> LearningStep:
        batch = [
            replace(e, outcome=replace(e.outcome, background=self.backgrounds[e.given_id]))
            if e.given_id in self.backgrounds
            else e
            for e in step.batch
        ]
        return replace(step, batch=batch, stand_ins=[*step.stand_ins, *self.stand_ins])


def choose(
    connection: sa.Connection,
    community: str,
    head: LinearHead,
    fingerprint: str,
    batch: Sequence[LedgerEntry],
) -> Chosen:
    """Choose stand-ins for the labels of a batch that have not had any chosen before.

    `batch` holds only the rows that stand.
    """
    new = {e.given_id: e.label for e in batch if e.label and e.background is None}
    if not new:
        return Chosen()
    newest = stand_ins.newest_labels(connection, community, len(batch))
    newest |= {e.id: (e.decision_id, e.label) for e in batch if e.label}
    plans = method.choose(
        head,
        new,
        list(newest.values()),
        recent=lambda: traffic.stand_in_candidates(connection, community, fingerprint),
        traces=lambda ids: decisions.traces(connection, ids, fingerprint).values(),
    )
    chosen = Chosen()
    for label_id, (background, own) in plans.items():
        chosen.backgrounds[label_id] = background
        chosen.stand_ins.extend(StandIn(label_id, *each, fingerprint) for each in own.items())
    return chosen
