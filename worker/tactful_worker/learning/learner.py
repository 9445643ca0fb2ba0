"""Ledger rows in, a new version out. One transaction per version counts each row exactly once."""

import logging
import threading
import time
from dataclasses import replace

import sqlalchemy as sa

from tactful.bandit.policy import Snapshot
from tactful.bandit.stand_ins import linear_head
from tactful.bus.notices import Bus
from tactful.settings import Settings
from tactful.store import communities
from tactful.store.communities import Community
from tactful.store.feedback import ledger, stand_ins
from tactful.store.models import guard, rebuilds
from tactful.store.models.snapshots import Model, Snapshots
from tactful_worker.guard import Probe, warn
from tactful_worker.learning import stand_in_choice
from tactful_worker.learning.drafts import Draft, Step, standing
from tactful_worker.learning.stand_in_choice import Chosen
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

TERMS_AT_ONCE = 2000  # a rebuild stores them as it goes, so that its last commit is short
# Labels often come late, on comments that stand in by then. The rebuilds that this calls for are
# at least so many times their own duration apart.
REBUILDS_APART = 5
ROUNDS_BEHIND = 3  # a rebuild that has not caught up with training by then has it wait


class _Erased(Exception):
    """A comment was erased after its label was read, or after it was chosen to stand in."""


class Learner:
    def __init__(
        self, snapshots: Snapshots, bus: Bus, settings: Settings, metrics: TrainerMetrics
    ) -> None:
        self._snapshots = snapshots
        self._database, self._policy = snapshots.database, snapshots.policy
        self._bus, self._settings, self._metrics = bus, settings, metrics
        self._last: tuple[tuple[str, int], Draft] | None = None
        self._rebuild_s: dict[str, float] = {}  # how long each community's last one took

    def learn(self, name: str) -> bool:
        """Fold in the community's next batch. False if none can be taken now."""
        started = time.perf_counter()
        with self._database.read() as connection:
            head = communities.get(connection, name)
        paused = abs(time.time() - head.paused_at) < rebuilds.PAUSE_S
        if paused or not head.fits(self._policy.fingerprint):
            return False
        # The head before the rows: if they are newer than it, the commit loses.
        model = self._model(head)
        draft = Draft(self._database, model.snapshot, model.policy, model.head.tuning)
        chosen = Chosen()
        with self._database.read() as connection:
            if not (batch := ledger.untrained(connection, name, self._settings.train_batch)):
                return False
            step = draft.next_step(connection, batch, model.head.version)
            if linear := linear_head(model.snapshot):
                fingerprint = model.policy.fingerprint
                chosen = stand_in_choice.choose(
                    connection, name, linear, fingerprint, standing(batch)
                )
        draft.fold(chosen.added_to(step))
        only_undoes = all(entry.retraction or entry.given_id != entry.id for entry in batch)
        if self._commit(model.head, draft, step, chosen, None if only_undoes else model.snapshot):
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
        """Recompute the model from the prior, batch by batch, as if replaced rows never came.

        An erasure meanwhile does not stop it, or frequent ones would never reach the model. That
        erasure is left to the next rebuild.
        """
        started = time.perf_counter()
        with self._database.read() as connection:
            head = communities.get(connection, name)
        if not head.needs_rebuild(self._policy.fingerprint):  # another worker has just done it
            return
        log.info("rebuilding the model", extra={"community": name})
        first, wanted, done = head, head.next_tuning, 0
        tuned = self._snapshots.encoders.get(wanted)
        policy = tuned or self._policy
        draft = Draft(self._database, policy.prior(), policy, wanted if tuned else None)
        while not stop.is_set():
            with self._database.read() as connection:
                if not (found := ledger.next_batch(connection, name, done, until=head.version)):
                    break
                done, step = found[0], draft.whole_step(connection, found[1], until=head.version)
            draft.fold(step)
            waiting = len(draft.terms) + len(draft.stand_in_terms)
            if waiting >= TERMS_AT_ONCE and not self._store_terms(first, draft):
                return
        # Training went on meanwhile. Follow it, batch by batch, until the commit wins.
        done, rounds = head.version, 0
        while not stop.is_set():
            if (rounds := rounds + 1) > ROUNDS_BEHIND:
                with self._database.write() as connection:
                    rebuilds.pause_training(connection, name)
            with self._database.read() as connection:
                head = communities.get(connection, name)
                batch = ledger.taken_by(connection, name, done + 1) if done < head.version else []
                step = draft.next_step(connection, batch, done)
                if not self._still_wanted(connection, first, head):
                    return
            if done < head.version:
                draft.fold(step)
                done += 1
            elif self._commit(replace(head, erasures=first.erasures), draft):
                self._rebuild_s[name] = time.perf_counter() - started
                self._metrics.update.labels("rebuild").observe(self._rebuild_s[name])
                return

    def _still_wanted(self, connection: sa.Connection, first: Community, head: Community) -> bool:
        """Not if another worker has done the rebuild, or if it is now for another encoder."""
        return (
            head.next_tuning == first.next_tuning
            and head.needs_rebuild(self._policy.fingerprint)
            and not rebuilds.done_since(connection, head.name, first.version)
        )

    def _store_terms(self, first: Community, draft: Draft) -> bool:
        """Until the rebuild ends they are a little off for the served model, which it replaces."""
        with self._database.write() as connection:
            head = communities.lock(connection, first.name)
            if wanted := self._still_wanted(connection, first, head):
                draft.store_terms(connection)
        draft.terms, draft.stand_in_terms = {}, {}
        return wanted

    def _commit(
        self,
        head: Community,
        draft: Draft,
        step: Step | None = None,
        chosen: Chosen | None = None,
        before: Snapshot | None = None,
    ) -> bool:
        """Make the draft the version after `head`: of one step, or else of a rebuild.

        `before` is the model that new labels changed, for the guard to compare with. A rebuild
        counts as having applied the erasures of `head`.
        """
        name, version, rebuilt = head.name, head.version + 1, step is None
        with self._database.read() as connection:
            probe = Probe(connection, head, draft.policy.fingerprint)
        share = probe.withheld_by(draft.snapshot)
        earlier = probe.withheld_by(before) if before else None
        alerts = []

        def also(connection: sa.Connection) -> None:
            if step and not ledger.all_there(connection, step.batch):
                raise _Erased
            if chosen and not stand_ins.record(connection, chosen.backgrounds, chosen.stand_ins):
                raise _Erased
            draft.store_terms(connection, batch=None if rebuilt else version)
            if rebuilt:
                rebuilds.settle(connection, name, head.erasures)
            if draft.replaced_a_row or draft.displaced_a_stand_in:
                self._owe_rebuild(connection, head, draft)
            if share is not None:
                shift = None if earlier is None else share - earlier
                alerts.append(guard.note_version(connection, name, version, share, shift))

        seen = step.seen if step else 0
        try:
            if not self._snapshots.commit(head, draft.snapshot, draft.tuning, seen, also, rebuilt):
                return False
        except _Erased:
            return False
        self._bus.send_version(name, version)
        event = "model rebuilt" if rebuilt else "model updated"
        log.info(event, extra={"community": name, "version": version})
        for alert in alerts:
            warn(alert)
        return True

    def _owe_rebuild(self, connection: sa.Connection, head: Community, draft: Draft) -> None:
        by_size = head.feedback_seen * self._policy.rebuild_wait_per_row_s
        by_cost = 0 if draft.replaced_a_row else REBUILDS_APART * self._rebuild_s.get(head.name, 0)
        wait = max(self._settings.rebuild_wait_s, by_size, by_cost)
        rebuilds.owe(connection, head.name, due=time.time() + wait)
