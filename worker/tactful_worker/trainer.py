"""The trainer runs a worker's loops, and decides when to learn.

It learns on a notice from the bus, and polls the database in case a notice was lost.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from tactful.bus.notices import Bus, Notice
from tactful.policies import on_encoder
from tactful.settings import Settings
from tactful.store.feedback import ledger
from tactful.store.feedback.ledger import Backlog
from tactful.store.models import rebuilds
from tactful.store.models.snapshots import Snapshots
from tactful.threads import Loop
from tactful_worker.guard import WithholdingMonitor
from tactful_worker.housekeeping import Housekeeping
from tactful_worker.learning.learner import Learner
from tactful_worker.metrics import ProcessMetrics, TrainerMetrics
from tactful_worker.notifying import Notifier
from tactful_worker.pruner import Pruner
from tactful_worker.tuner import Tuner
from tactful_worker.upload_runner import UploadRunner
from tactful_worker.webhook_delivery import Courier

log = logging.getLogger(__name__)

POLL_S = 0.5
GRACE_S = 1.0  # how long overdue rows are left to the worker that got their notice
REST_S = 5.0  # how long a community that failed is left alone
AUDIT_S, SCHEDULE_S = 2.0, 30.0


class Trainer:
    def __init__(
        self, snapshots: Snapshots, bus: Bus, settings: Settings, process: ProcessMetrics
    ) -> None:
        self._database, self._bus, self._settings = snapshots.database, bus, settings
        self._fingerprint = snapshots.policy.fingerprint
        self._metrics = TrainerMetrics(process)
        self._learner = Learner(snapshots, bus, settings, self._metrics)
        self._notices: defaultdict[str, list[Notice]] = defaultdict(list)
        self._resting: dict[tuple[str, str], float] = {}
        self._wait = 0.0
        self._stop = threading.Event()
        monitor = WithholdingMonitor(self._database, snapshots.policy, self._metrics)
        webhooks = Courier(self._database, self._metrics, self._stop)
        pruner = Pruner(self._database, settings, self._stop)
        self.loops = [
            Loop("train", self.train, self._stop, self._metrics.errors.inc),
            self._every(POLL_S, "rebuild", self.rebuild),
            self._every(POLL_S, "webhooks", webhooks.deliver),
            self._every(AUDIT_S, "housekeeping", Housekeeping(self._database, self._metrics).sweep),
            self._every(AUDIT_S, "prune", pruner.work),
            self._every(AUDIT_S, "guard", monitor.sweep),
            self._every(AUDIT_S, "notify", Notifier(self._database).sweep),
            self._every(POLL_S, "uploads", UploadRunner(self._database, settings, self._stop).work),
        ]
        if tunable := on_encoder(snapshots.policy):
            tuner = Tuner(snapshots, tunable, settings, self._stop)
            self.loops += [
                self._every(POLL_S, "tune", tuner.work),
                self._every(AUDIT_S, "audit", tuner.audit),
                self._every(SCHEDULE_S, "schedule", tuner.schedule),
            ]

    def _every(self, seconds: float, name: str, job: Callable[[], None]) -> Loop:
        def step() -> None:
            job()
            self._stop.wait(seconds)

        return Loop(name, step, self._stop, self._metrics.errors.inc)

    def start(self) -> None:
        for loop in self.loops:
            loop.start()

    def stop(self) -> None:
        self._stop.set()
        for loop in self.loops:
            loop.join()

    def train(self) -> None:
        """Wait for a notice, then give one batch to each community that is due."""
        for notice in self._bus.receive_feedback(self._wait):
            self._notices[notice.community].append(notice)
        with self._database.read() as connection:
            backlogs = ledger.backlogs(connection)
        self._metrics.backlog.set(sum(backlog.rows for backlog in backlogs.values()))
        self._ack(backlogs)
        self._wait = POLL_S
        for name, backlog in backlogs.items():
            if (wait := self._due_in(name, backlog)) > 0:
                self._wait = min(self._wait, wait)
            elif self._attempt("train", name, self._learner.learn):
                self._wait = 0

    def rebuild(self) -> None:
        """Do the rebuilds that are due."""
        with self._database.read() as connection:
            due = rebuilds.due(connection, self._fingerprint)
        for name in due:
            self._attempt("rebuild", name, lambda name: self._learner.rebuild(name, self._stop))

    def _due_in(self, name: str, backlog: Backlog) -> float:
        """Return the seconds until the community's next batch is due."""
        full = backlog.rows >= self._settings.train_batch
        due = backlog.since + (0 if full else self._settings.train_wait_s)
        if backlog.since > time.time() + GRACE_S:  # the clock has been set back
            return 0
        if name in self._notices:
            return 0 if full else due - time.time()
        return due + GRACE_S - time.time()

    def _ack(self, backlogs: dict[str, Backlog]) -> None:
        """Acknowledge the notices whose rows are all in a committed version."""
        for name, notices in list(self._notices.items()):
            first = backlogs[name].first_id if name in backlogs else float("inf")
            self._bus.ack([notice for notice in notices if notice.last_id < first])
            self._notices[name] = list(dict.fromkeys(n for n in notices if n.last_id >= first))
            if not self._notices[name]:
                del self._notices[name]

    def _attempt(self, job: str, name: str, work: Callable[[str], bool | None]) -> bool:
        """Do a job for one community, whose failure must not keep the others from learning."""
        if time.monotonic() < self._resting.get((job, name), 0):
            return False
        self._resting.pop((job, name), None)
        try:
            return bool(work(name))
        except Exception:
            log.exception("training failed", extra={"job": job, "community": name})
            self._metrics.errors.inc()
            self._resting[job, name] = time.monotonic() + REST_S
            return False
