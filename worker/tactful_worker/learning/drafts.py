"""A draft is a model that is not committed yet. This module folds rows of the ledger into it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sqlalchemy as sa

from tactful.bandit.policy import Array, Outcome, Policy, Snapshot, Term
from tactful.bandit.rewards import Rewards
from tactful.bandit.stand_ins import linear_head
from tactful.store.db.database import Database
from tactful.store.db.traces import DAMAGED
from tactful.store.queries import decisions, ledger, stand_ins
from tactful.store.queries.communities import ModelId
from tactful.store.queries.ledger import LedgerEntry
from tactful.store.queries.stand_ins import Key, StandIn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LearningStep:
    """A step holds all that one batch puts into a model, and takes out of it."""

    batch: Sequence[LedgerEntry]
    replaced: Sequence[LedgerEntry] = ()
    stand_ins: Sequence[StandIn] = ()
    displaced: Sequence[StandIn] = ()

    @property
    def seen(self) -> int:
        """Return how many more decisions have feedback in the model after this step."""
        return len(standing(self.batch)) - len(standing(self.replaced))


def standing(batch: Sequence[LedgerEntry]) -> list[LedgerEntry]:
    """Return each decision's last row in the batch, unless that row is a retraction."""
    newest = {e.decision_id: e for e in sorted(batch, key=lambda e: e.revision)}
    return [e for e in batch if newest[e.decision_id] is e and not e.retraction]


@dataclass
class Draft:
    database: Database
    snapshot: Snapshot
    policy: Policy
    model: ModelId
    # These terms are not stored yet.
    terms: dict[int, Term | None] = field(default_factory=dict)
    stand_in_terms: dict[Key, Term | None] = field(default_factory=dict)
    # These say what it has taken out. Only a rebuild takes evidence out exactly.
    replaced_a_row: bool = False
    displaced_a_stand_in: bool = False

    def next_step(
        self, connection: sa.Connection, batch: Sequence[LedgerEntry], version: int
    ) -> LearningStep:
        """Return the step from `version` to the next, with the stand-ins that are on record."""
        replaced = ledger.replaced_by(connection, batch)
        if linear_head(self.snapshot) is None:
            return LearningStep(batch, replaced)
        known = {entry.decision_id for entry in standing(batch) if entry.label}
        recorded = self.whole_step(connection, standing(batch), version).stand_ins
        entering = [each for each in recorded if each.decision_id not in known]
        label_ids = [entry.given_id for entry in replaced if entry.background]
        return LearningStep(
            batch, replaced, entering, stand_ins.displaced(connection, label_ids, known)
        )

    def whole_step(
        self, connection: sa.Connection, batch: Sequence[LedgerEntry], until: int
    ) -> LearningStep:
        """Return the step of a batch, none of whose rows is taken out by version `until`."""
        if linear_head(self.snapshot) is None:
            return LearningStep(batch)
        label_ids = [entry.given_id for entry in batch if entry.background]
        return LearningStep(batch, stand_ins=stand_ins.of_labels(connection, label_ids, until))

    def fold(self, step: LearningStep) -> None:
        labels = [entry for entry in standing(step.batch) if entry.teaches]
        replaced = [entry for entry in step.replaced if entry.teaches]
        imported = {entry.given_id for entry in labels if entry.outcome.past}
        entering: list[LedgerEntry | StandIn] = [*labels]
        entering += [
            replace(each, outcome=replace(each.outcome, past=each.label_id in imported))
            for each in step.stand_ins
        ]
        leaving: list[tuple[LedgerEntry | StandIn, Term | None]] = [
            *((entry, self.terms.get(entry.id, entry.term)) for entry in replaced),
            *((each, self.stand_in_terms.get(each.key, each.term)) for each in step.displaced),
        ]
        outcomes = self._outcomes([*entering, *(row for row, _ in leaving)])
        added, taken_out = outcomes[: len(entering)], outcomes[len(entering) :]
        pairs = zip(taken_out, leaving, strict=True)
        retracted = [(outcome, term) for outcome, (_, term) in pairs if outcome and term]
        self.snapshot, new_terms = self.snapshot.update([o for o in added if o], retracted)

        remaining = iter(new_terms)
        terms = [next(remaining) if outcome else None for outcome in added]
        self.terms |= dict.fromkeys(entry.id for entry in step.batch)
        self.terms |= zip((entry.id for entry in labels), terms[: len(labels)], strict=True)
        self.stand_in_terms |= dict.fromkeys(each.key for each in step.displaced)
        keys = [each.key for each in step.stand_ins]
        self.stand_in_terms |= zip(keys, terms[len(labels) :], strict=True)
        # A replaced row that has no term counts too, since it has aged the other evidence.
        self.replaced_a_row |= bool(standing(replaced))
        self.displaced_a_stand_in |= bool(step.displaced)

    def store_terms(self, connection: sa.Connection, batch: int | None = None) -> None:
        ledger.mark(connection, self.terms, batch)
        stand_ins.mark(connection, self.stand_in_terms)

    def _outcomes(self, rows: Sequence[LedgerEntry | StandIn]) -> list[Outcome | None]:
        """Return each row's outcome, or None where it needs its text and that is gone.

        A comment is encoded again if its trace is damaged, or is of another policy or encoder.
        """
        fingerprint = self.policy.fingerprint
        damaged = {row.decision_id for row in rows if self._is_damaged(row)}
        stale = damaged | {row.decision_id for row in rows if row.fingerprint != fingerprint}
        traces = self._read_again(sorted(stale)) if stale else {}
        for id in damaged:
            fate = "are computed again" if id in traces else "are set aside, as its text is gone"
            log.warning(f"the damaged features of a decision {fate}", extra={"decision": id})
        return [
            replace(row.outcome, trace=traces.get(row.decision_id, row.outcome.trace))
            if row.decision_id not in stale or row.decision_id in traces
            else None
            for row in rows
        ]

    def _is_damaged(self, row: LedgerEntry | StandIn) -> bool:
        if row.fingerprint == self.policy.fingerprint and (head := linear_head(self.snapshot)):
            return not head.takes(row.outcome.trace)
        return row.fingerprint == DAMAGED

    def _read_again(self, ids: Sequence[str]) -> dict[str, Array]:
        with self.database.read() as connection:
            stored = zip(ids, decisions.texts(connection, ids), strict=True)
        texts = {id: text for id, text in stored if text}
        if not texts:
            return {}
        rngs = [np.random.default_rng(0) for _ in texts]
        choices = self.snapshot.act(self.policy.read(list(texts.values())), rngs, Rewards())
        traces = {id: choice.trace for id, choice in zip(texts, choices, strict=True)}
        with self.database.write() as connection:
            decisions.retrace(connection, traces, self.policy.fingerprint)
        return traces
