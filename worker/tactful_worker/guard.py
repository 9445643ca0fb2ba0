"""Measuring the share of its recent comments that a community withholds."""

import logging
import time

import numpy as np
import sqlalchemy as sa

from tactful.bandit.policy import Array, Policy, Snapshot
from tactful.bandit.stand_ins import linear_head
from tactful.bandit.worth import DAY_S
from tactful.settings import REPLAY_PREFIX
from tactful.store import communities
from tactful.store.comments import tallies, traces, traffic
from tactful.store.communities import Community
from tactful.store.db.database import Database
from tactful.store.models import guard
from tactful.store.models.guard import Alert
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

EVERY = 10  # new decisions between two looks at a community


class Probe:
    """A community's recent comments, on which two models can be compared."""

    def __init__(self, connection: sa.Connection, head: Community, fingerprint: str) -> None:
        limit = 0 if head.name.startswith(REPLAY_PREFIX) else guard.RECENT
        rows = traffic.newest(connection, head.name, limit, "trace", "fingerprint")
        self._traces = [row.trace for row in rows if row.fingerprint == fingerprint]
        self._threshold = head.rewards.threshold
        self._rows: Array | None = None

    def withheld_by(self, snapshot: Snapshot) -> float | None:
        """Return None with too few comments, or for a policy that would have to read them again."""
        if (head := linear_head(snapshot)) is None:
            return None
        if self._rows is None:
            read = map(traces.unpack, self._traces)
            self._rows = np.array([t for t in read if t is not None and head.takes(t)])
        if len(self._rows) < guard.LEAST:
            return None
        return float(np.mean(head.risks(self._rows) >= self._threshold))


def warn(alert: Alert | None) -> None:
    if alert:
        about = {"community": alert.community, "kind": alert.kind, "detail": alert.message}
        log.warning("the withheld share needs a look", extra=about)


class Lookout:
    """Finds the communities that withhold most of their comments, under any policy."""

    def __init__(self, database: Database, policy: Policy, metrics: TrainerMetrics) -> None:
        self._database, self._policy, self._metrics = database, policy, metrics
        self._decided: dict[str, int] = {}  # since yesterday, at the last look

    def sweep(self) -> None:
        with self._database.read() as connection:
            counts = tallies.by_community(connection, int(time.time() // DAY_S) - 1)
        self._decided = {name: self._decided.get(name, 0) for name in counts}
        for name, count in counts.items():
            if abs(count - self._decided[name]) >= EVERY and not name.startswith(REPLAY_PREFIX):
                self._look(name)
                self._decided[name] = count
        with self._database.read() as connection:
            self._metrics.guard_alerts.set(len(guard.open_ones(connection)))

    def _look(self, name: str) -> None:
        with self._database.read() as connection:
            floor = guard.guarded_from(connection, name)
            rows = traffic.newest(connection, name, guard.RECENT, "model_version")
            withheld = [row.meant == "withhold" for row in rows if row.model_version >= floor]
            if len(withheld) < guard.LEAST:
                return
            share, raised = float(np.mean(withheld)), guard.of_kind(connection, name, "withholding")
            new = (
                self._alert(connection, name, share) if share > guard.MOST and not raised else None
            )
        if new:
            with self._database.write() as connection:
                new = guard.raise_one(connection, new)
            warn(new)
        elif raised and share < guard.CALM:
            with self._database.write() as connection:
                guard.end(connection, name, "withholding")

    def _alert(self, connection: sa.Connection, name: str, share: float) -> Alert:
        """Blame the versions that raised the share, or all if the prior would withhold less."""
        start, moved = guard.largest_move(connection, name, upwards=True)
        if moved >= guard.RISE:
            return Alert(name, "withholding", time.time(), max(0, share - moved), share, start)
        head = communities.get(connection, name)
        probe = Probe(connection, head, self._policy.fingerprint)
        at_first = probe.withheld_by(self._policy.prior())
        if head.feedback_seen and (at_first is None or at_first <= share - guard.RISE):
            return Alert(name, "withholding", time.time(), at_first, share, 0)
        return Alert(name, "withholding", time.time(), None, share, None)
