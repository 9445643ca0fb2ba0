"""This module chooses the stand-ins for a batch of new labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from tactful.bandit import stand_ins as method
from tactful.bandit.stand_ins import LinearHead
from tactful.store.comments import decisions
from tactful.store.feedback import stand_ins
from tactful.store.feedback.ledger import Entry
from tactful.store.feedback.stand_ins import StandIn
from tactful_worker.learning.drafts import Step


@dataclass(frozen=True)
class Chosen:
    """A choice is stored with the version that first learns from it, and is never made again."""

    backgrounds: dict[int, float] = field(default_factory=dict)  # by the label's row
    stand_ins: list[StandIn] = field(default_factory=list)

    def added_to(self, step: Step) -> Step:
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
    batch: Sequence[Entry],
) -> Chosen:
    """Choose stand-ins for the labels of a batch that have not had any chosen before.

    `batch` holds only the rows that stand.
    """
    new = {e.given_id: e.label for e in batch if e.label and e.background is None}
    if not new:
        return Chosen()
    newest = stand_ins.newest_labels(connection, community, len(batch))
    newest |= {e.id: (e.decision_id, e.label) for e in batch if e.label}
    needs = method.needs(list(new.values()), [label for _, label in newest.values()])
    if not any(needs):
        return Chosen(dict.fromkeys(new, 0.0))

    candidates = stand_ins.recent(connection, community, fingerprint)
    recent = {id: each for id, each in candidates.items() if head.takes(each.trace)}
    toxic = [id for id, label in newest.values() if label.toxic][-method.REMOVED :]
    removed = list(filter(head.takes, decisions.traces(connection, toxic, fingerprint).values()))
    plans = head.allot(list(zip(new.values(), needs, strict=True)), list(recent.values()), removed)
    ids = list(recent)
    chosen = Chosen()
    for label_id, plan in zip(new, plans, strict=True):
        chosen.backgrounds[label_id] = plan.background
        for place, target in plan.own.items():
            outcome = recent[ids[place]].presumed(target)
            chosen.stand_ins.append(StandIn(label_id, ids[place], outcome, fingerprint))
    return chosen
