"""Ledger rows in, a new version out. One transaction per version counts each row exactly once."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import sqlalchemy as sa

from tactful.bandit.policy import Outcome, Policy, Snapshot, Term
from tactful.bandit.rewards import Rewards
from tactful.settings import Settings
from tactful.store import communities, decisions, ledger, rebuilds
from tactful.store.bus import Bus
from tactful.store.communities import Community
from tactful.store.ledger import Entry
from tactful.store.snapshots import Model, Snapshots
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

TERMS_AT_ONCE = 2000  # a rebuild stores them as it goes, so that its last commit is short


@dataclass
class _Draft:
    """A model on its way to being a version."""

    snapshot: Snapshot
    policy: Policy
    tuning: str | None
    terms: dict[int, Term | None] = field(default_factory=dict)  # by row, those not stored yet
    inexact: bool = False  # it replaced a row, which only a rebuild does exactly


def _standing(batch: Sequence[Entry]) -> list[Entry]:
    newest = {e.decision_id: e for e in sorted(batch, key=lambda e: e.revision)}
    return [e for e in batch if newest[e.decision_id] is e and not e.retraction]


def _seen(batch: Sequence[Entry], replaced: Sequence[Entry]) -> int:
    """How many more decisions have feedback in the model after the batch."""
    return len(_standing(batch)) - len(_standing(replaced))


class Learner:
    def __init__(
        self, snapshots: Snapshots, bus: Bus, settings: Settings, metrics: TrainerMetrics
    ) -> None:
        self._snapshots = snapshots
        self._database, self._policy = snapshots.database, snapshots.policy
        self._bus, self._settings, self._metrics = bus, settings, metrics
        self._last: tuple[tuple[str, int], _Draft] | None = None

    def learn(self, name: str) -> bool:
        """Fold in the community's next batch. False if none can be taken now."""
        started = time.perf_counter()
        with self._database.read() as connection:
            head = communities.get(connection, name)
        if not head.fits(self._policy.fingerprint):
            return False
        # The head before the rows: if they are newer than it, the commit loses.
        model = self._model(head)
        with self._database.read() as connection:
            batch = ledger.untrained(connection, name, self._settings.train_batch)
            replaced = ledger.replaced_by(connection, batch)
        if not batch:
            return False
        draft = _Draft(model.snapshot, model.policy, model.head.tuning)
        self._fold(draft, batch, replaced)
        if self._commit(model.head, draft, _seen(batch, replaced)):
            self._last = (name, model.head.version + 1), draft
            self._metrics.update.labels("batch").observe(time.perf_counter() - started)
            for entry in batch:
                self._metrics.lag.observe(max(0, time.time() - entry.created_at))
        return True

    def _model(self, head: Community) -> Model:
        """Most often the version that this learner made last, which need not be read back."""
        if self._last and self._last[0] == (head.name, head.version):
            return Model(head, self._last[1].snapshot, self._last[1].policy)
        return self._snapshots.load_head(head.name)

    def rebuild(self, name: str, stop: threading.Event) -> None:
        """Recompute the model from the prior, batch by batch, as if replaced rows never came."""
        started = time.perf_counter()
        log.info("rebuilding the model", extra={"community": name})
        with self._database.read() as connection:
            head = communities.get(connection, name)
        first, wanted, done = head, head.next_tuning, 0
        tuned = self._snapshots.encoders.get(wanted)
        policy = tuned or self._policy
        draft = _Draft(policy.prior(), policy, wanted if tuned else None)
        while not stop.is_set():
            with self._database.read() as connection:
                found = ledger.next_batch(connection, name, done, until=head.version)
            if found is None:
                break
            done, batch = found
            self._fold(draft, batch)
            if len(draft.terms) >= TERMS_AT_ONCE and not self._store_terms(first, draft):
                return
        # Training went on meanwhile. Follow it, batch by batch, until the commit wins.
        done = head.version
        while not stop.is_set():
            with self._database.read() as connection:
                head = communities.get(connection, name)
                batch = ledger.taken_by(connection, name, done + 1) if done < head.version else []
                replaced = ledger.replaced_by(connection, batch)
            if not self._still_wanted(first, head):
                return
            if done < head.version:
                own = [replace(e, term=draft.terms.get(e.id, e.term)) for e in replaced]
                self._fold(draft, batch, own)
                done += 1
            elif self._commit(head, draft):
                self._metrics.update.labels("rebuild").observe(time.perf_counter() - started)
                return

    def _still_wanted(self, first: Community, head: Community) -> bool:
        """Not if another worker has done the rebuild, or if it must begin again."""
        same = (head.next_tuning, head.erasures) == (first.next_tuning, first.erasures)
        return same and head.rebuild_for == self._policy.fingerprint

    def _store_terms(self, first: Community, draft: _Draft) -> bool:
        """Until the rebuild ends they are a little off for the served model, which it replaces."""
        with self._database.write() as connection:
            if wanted := self._still_wanted(first, communities.lock(connection, first.name)):
                ledger.mark(connection, draft.terms)
        draft.terms = {}
        return wanted

    def _fold(self, draft: _Draft, batch: Sequence[Entry], replaced: Sequence[Entry] = ()) -> None:
        newest = _standing(batch)
        outcomes = self._outcomes(draft, [*newest, *replaced])
        standing = [entry for entry in newest if entry.id in outcomes]
        retracted = [(outcomes[e.id], e.term) for e in replaced if e.term and e.id in outcomes]
        draft.snapshot, terms = draft.snapshot.update([outcomes[e.id] for e in standing], retracted)
        draft.terms |= dict.fromkeys(entry.id for entry in batch)
        draft.terms |= {entry.id: term for entry, term in zip(standing, terms, strict=True)}
        draft.inexact |= bool(_standing(replaced))  # even one with no term has aged the others

    def _outcomes(self, draft: _Draft, entries: Sequence[Entry]) -> Mapping[int, Outcome]:
        """By row. A comment that another policy or encoder decided is read again first.

        Where its text is gone, it has no outcome.
        """
        fingerprint = draft.policy.fingerprint
        stale = sorted({e.decision_id for e in entries if e.fingerprint != fingerprint})
        traces = {}
        if stale:
            with self._database.read() as connection:
                texts = dict(zip(stale, decisions.texts(connection, stale), strict=True))
            stale = [id for id in stale if texts[id]]
        if stale:
            contexts = draft.policy.read([texts[id] for id in stale])
            rngs = [np.random.default_rng(0) for _ in stale]
            choices = draft.snapshot.act(contexts, rngs, Rewards())
            traces = {id: choice.trace for id, choice in zip(stale, choices, strict=True)}
            with self._database.write() as connection:
                decisions.retrace(connection, traces, fingerprint)
        return {
            e.id: replace(e.outcome, trace=traces.get(e.decision_id, e.outcome.trace))
            for e in entries
            if e.fingerprint == fingerprint or e.decision_id in traces
        }

    def _commit(self, head: Community, draft: _Draft, seen: int | None = None) -> bool:
        """Make the draft the version after `head`: of a batch that adds `seen`, or of a rebuild."""
        name, version, rebuilt = head.name, head.version + 1, seen is None

        def also(connection: sa.Connection) -> None:
            ledger.mark(connection, draft.terms, batch=None if rebuilt else version)
            if rebuilt:
                rebuilds.settle(connection, name)
            if draft.inexact:
                self._owe_rebuild(connection, head)

        if not self._snapshots.commit(head, draft.snapshot, draft.tuning, seen or 0, also, rebuilt):
            return False
        self._bus.send_version(name, version)
        event = "model rebuilt" if rebuilt else "model updated"
        log.info(event, extra={"community": name, "version": version})
        return True

    def _owe_rebuild(self, connection: sa.Connection, head: Community) -> None:
        by_size = head.feedback_seen * self._policy.rebuild_wait_per_row_s
        wait = max(self._settings.rebuild_wait_s, by_size)
        rebuilds.owe(connection, head.name, self._policy.fingerprint, time.time() + wait)
