"""The tuner adapts the shared encoder to the ledger's labels, checks it, and switches to it."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tactful import extras
from tactful.bandit.policy import Array, Policy
from tactful.errors import Invalid, TactfulError
from tactful.policies import encoder_tuning
from tactful.policies.encoder_tuning import Check
from tactful.policies.laplace import LaplacePolicy
from tactful.settings import Settings
from tactful.store.db import tables
from tactful.store.queries import communities, decisions, labels
from tactful.store.queries.communities import Community
from tactful.store.queries.job_leases import JobLease, LeaseLost
from tactful.store.queries.labels import LearnedLabel
from tactful.store.snapshots import Snapshots
from tactful.store.transactions import tunings
from tactful.store.transactions.tunings import MAX_CHECKED

log = logging.getLogger(__name__)

MAX_LABELS = 20_000  # the newest, over all communities
RETRY_S = 3600  # after a tuning that failed or was retired
LEASE_S = 300  # A trainer that has been silent for this long has lost its tuning.
REPORT_S = 1.0
TRAINING_SHARE = 0.8  # of the progress shown
_NOBODY = (
    "no community that opts in has enough labels and is on today's model; `tactful upgrade` "
    "moves one there"
)
_WITHDRAWN = "a label that it learned from was erased or changed, or its community opted out"


class _Dropped(Exception):
    """The tuning has ended, or this trainer is stopping."""


class Tuner:
    def __init__(
        self, snapshots: Snapshots, policy: LaplacePolicy, settings: Settings, stop: threading.Event
    ) -> None:
        self._database, self._catalogue = snapshots.database, snapshots.catalogue
        self._policy, self._settings, self._stop = policy, settings, stop
        self._lease = JobLease(self._database, "tuning", LEASE_S)
        self._reported = 0.0

    def audit(self) -> None:
        """Retire a tuning that saw a label which no longer stands."""
        in_use = tables.tunings.c.state.in_(["training", "checking", "active"])
        with self._database.read() as connection:
            current = tunings.find(connection, in_use, limit=2)
            stale = [each.id for each in current if tunings.withdrawn(connection, each.id)]
            unused = tunings.unused(connection)
        if stale or unused:
            with self._database.write() as connection:
                for id in stale:
                    tunings.end(connection, id, "retired", _WITHDRAWN)
                    log.warning("tuned encoder retired", extra={"tuning": id})
                tunings.drop_weights(connection, unused)
        self._catalogue.prune()

    def schedule(self) -> None:
        """Ask for a tuning once there are enough labels, and again whenever they have grown."""
        if not (needed := self._settings.encoder_tuning_labels):
            return
        since = 0.0
        with self._database.read() as connection:
            for last in tunings.find(connection):
                if last.state in ("active", "rejected"):
                    since = last.created_at
                    needed = encoder_tuning.labels_until_next(needed, last.labels)
                elif last.open or time.time() < last.updated_at + RETRY_S:
                    return
                elif last.state == "failed" and not extras.has("torch"):
                    return  # The admin has been told once what to install.
            if labels.offered(connection, since, needed) < needed:
                return
        try:
            with self._database.write() as connection:
                tunings.request(connection)
        except Invalid:
            log.debug("the labels are spread over communities that are too small to check")

    def work(self) -> float | None:
        """Carry out the open tuning, unless another trainer has it."""
        with self._database.read() as connection:
            tuning = tunings.under_way(connection)
        if tuning is None:
            return None
        with suppress(LeaseLost), self._lease:
            self._carry_out(tuning.id)
        return REPORT_S

    def _carry_out(self, id: str) -> None:
        fingerprint = self._policy.fingerprint
        if not self._change(id, state="training", fingerprint=fingerprint, progress=0):
            return
        if not extras.has("torch"):
            cause = extras.missing("torch", "Tuning the encoder")
            log.warning("the encoder is not tuned", extra={"cause": cause})
            self._fail(id, cause)
            return
        log.info("tuning the encoder", extra={"tuning": id})
        try:
            self._tune(id)
        except _Dropped:
            self._change(id, state="queued", progress=0)
        except Exception as error:
            self._fail(
                id, str(error) if isinstance(error, TactfulError) else "see the trainer's log"
            )
            raise

    def _fail(self, id: str, cause: str) -> None:
        with self._lease.write() as connection:
            if tunings.report(connection, id):
                tunings.end(connection, id, "failed", cause)

    def _tune(self, id: str) -> None:
        checked, offered = self._labels()
        adapter = self._train(id, offered)
        self._change(id, state="checking", progress=TRAINING_SHARE)
        checks = self._check(id, self._policy.tuned(id, adapter), checked)
        objection = encoder_tuning.objection(checks)
        with self._lease.write() as connection:
            results = [asdict(check) for check in checks]
            if not tunings.report(connection, id, checks=results, progress=1):
                return
            if tunings.withdrawn(connection, id):
                tunings.end(connection, id, "retired", _WITHDRAWN)
            elif objection:
                tunings.end(connection, id, "rejected", objection)
            else:
                names = [community.name for community in checked]
                tunings.activate(connection, id, self._policy.fingerprint, adapter, names)
            state = tunings.get(connection, id).state
        log.info("tuning finished", extra={"tuning": id, "state": state})

    def _labels(self) -> tuple[dict[Community, list[LearnedLabel]], list[list[LearnedLabel]]]:
        """Return the labels to check on, by community, and the labels to train on.

        The labels to train on exclude those that are held out for the check.
        """
        checked, offered = {}, []
        with self._database.read() as connection:
            for community in communities.tunable(connection, tunings.MIN_LABELS):
                given = labels.newest(connection, community.name, MAX_LABELS)
                if tunings.enough(given) and self._may_move(community):
                    checked[community] = given[-MAX_CHECKED:]
                    offered.append(given[: -encoder_tuning.held_out(len(checked[community]))])
        if not offered:
            raise TactfulError(_NOBODY)
        offered = sorted(offered, key=len, reverse=True)[: encoder_tuning.MAX_COMMUNITIES]
        share = min(1, MAX_LABELS / sum(map(len, offered)))
        return checked, [given[-max(1, int(share * len(given))) :] for given in offered]

    def _may_move(self, community: Community) -> bool:
        """Return whether a community is on the tuned model. Leaving another needs consent."""
        on_default = {self._policy.fingerprint}
        return community.fits(on_default) and not self._catalogue.stays(community)

    def _train(self, id: str, offered: Sequence[Sequence[LearnedLabel]]) -> dict[str, Array]:
        used = [label for given in offered for label in given]
        with self._lease.write() as connection:
            if not tunings.report(connection, id, labels=len(used)):
                raise _Dropped
            tunings.record_labels(connection, id, used)

        def comments(given: Sequence[LearnedLabel]) -> Iterator[tuple[str, bool]]:
            for part in _parts(given):
                self._progress(id, 0)
                with self._database.read() as connection:
                    texts = decisions.texts(connection, [label.decision_id for label in part])
                pairs = zip(texts, [label.toxic for label in part], strict=True)
                yield from (pair for pair in pairs if pair[0])

        def on_progress(done: float) -> None:
            self._progress(id, TRAINING_SHARE * done)

        return encoder_tuning.train(self._policy, list(map(comments, offered)), on_progress)

    def _check(
        self, id: str, candidate: Policy, checked: Mapping[Community, Sequence[LearnedLabel]]
    ) -> list[Check]:
        total, done = 2 * sum(map(len, checked.values())), 0

        def on_read(count: int) -> None:
            nonlocal done
            done += count
            self._progress(id, TRAINING_SHARE + (1 - TRAINING_SHARE) * done / total)

        checks = []
        for community, given in checked.items():
            toxic = [label.toxic for label in given]
            served = self._catalogue.get(community.model) or self._policy
            before, after = (
                encoder_tuning.loss(policy, self._contexts(policy, given, on_read), toxic)
                for policy in (served, candidate)
            )
            checks.append(Check(community.name, encoder_tuning.held_out(len(given)), before, after))
        return checks

    def _contexts(
        self, policy: Policy, given: Sequence[LearnedLabel], on_read: Callable[[int], None]
    ) -> Iterator[Array]:
        """Yield the context of each label's comment. A stored trace serves as a one-row context."""
        for part in _parts(given):
            ids = [label.decision_id for label in part]
            with self._database.read() as connection:
                traces = decisions.traces(connection, ids, policy.fingerprint)
                missing = [id for id in ids if id not in traces]
                texts = decisions.texts(connection, missing)
            read = dict(zip(missing, policy.read(texts), strict=True))
            yield from (read[id] if id in read else traces[id][None] for id in ids)
            on_read(len(part))

    def _progress(self, id: str, progress: float) -> None:
        """Report progress, which also renews the lease. Raise if the tuning must be dropped."""
        if self._stop.is_set():
            raise _Dropped
        if time.monotonic() > self._reported + REPORT_S:
            self._reported = time.monotonic()
            if not self._change(id, progress=progress):
                raise _Dropped

    def _change(self, id: str, **values: Any) -> bool:
        with self._lease.write() as connection:
            return tunings.report(connection, id, **values)


def _parts(given: Sequence[LearnedLabel]) -> Iterator[Sequence[LearnedLabel]]:
    return (given[start : start + 64] for start in range(0, len(given), 64))
