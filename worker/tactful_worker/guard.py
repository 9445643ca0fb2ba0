"""Measure the share of its recent comments that a community withholds."""

import time

import numpy as np
import sqlalchemy as sa

from tactful.bandit.policy import Array, Snapshot
from tactful.bandit.stand_ins import linear_head
from tactful.bandit.worth import DAY_S
from tactful.settings import REPLAY_PREFIX
from tactful.store.catalogue import Catalogue
from tactful.store.db import traces
from tactful.store.db.database import Database
from tactful.store.queries import communities, guard, tallies, traffic
from tactful.store.queries.communities import Community
from tactful.store.queries.guard import Alert

EVERY = 10  # new decisions between two checks of a community


class RecentComments:
    """Two models can be compared on a community's recent comments, which this holds."""

    def __init__(self, connection: sa.Connection, community: Community, fingerprint: str) -> None:
        limit = 0 if community.name.startswith(REPLAY_PREFIX) else guard.RECENT
        rows = traffic.newest(connection, community.name, limit, "trace", "fingerprint")
        self._traces = [row.trace for row in rows if row.fingerprint == fingerprint]
        self._threshold = community.rewards.threshold
        self._rows: Array | None = None

    def withheld_by(self, snapshot: Snapshot) -> float | None:
        """Return the share of the comments that a model would withhold.

        Return None if there are too few, or if the policy would have to encode them again.
        """
        if (head := linear_head(snapshot)) is None:
            return None
        if self._rows is None:
            unpacked = map(traces.unpack, self._traces)
            self._rows = np.array([t for t in unpacked if t is not None and head.takes(t)])
        if len(self._rows) < guard.LEAST:
            return None
        return float(np.mean(head.risks(self._rows) >= self._threshold))


class WithholdingMonitor:
    """The monitor finds the communities that withhold most of their comments, under any policy."""

    def __init__(self, database: Database, catalogue: Catalogue) -> None:
        self._database, self._catalogue = database, catalogue
        self._decided: dict[str, int] = {}  # decisions since yesterday, as of the last check

    def sweep(self) -> None:
        with self._database.read() as connection:
            counts = tallies.by_community(connection, int(time.time() // DAY_S) - 1)
        self._decided = {name: self._decided.get(name, 0) for name in counts}
        for name, count in counts.items():
            if abs(count - self._decided[name]) >= EVERY and not name.startswith(REPLAY_PREFIX):
                self._check(name)
                self._decided[name] = count

    def _check(self, name: str) -> None:
        with self._database.read() as connection:
            floor = guard.guarded_from(connection, name)
            rows = traffic.newest(connection, name, guard.RECENT, "model_version")
            withheld = [row.meant == "withhold" for row in rows if row.model_version >= floor]
            if len(withheld) < guard.LEAST:
                return
            share = float(np.mean(withheld))
            raised = guard.of_kind(connection, name, "withholding")
            due = share > guard.MOST and not raised
            new = self._alert(connection, name, share) if due else None
        if new:
            with self._database.write() as connection:
                guard.raise_one(connection, new)
        elif raised and share < guard.CALM:
            with self._database.write() as connection:
                guard.end(connection, name, "withholding")

    def _alert(self, connection: sa.Connection, name: str, share: float) -> Alert:
        """Return an alert that blames the versions which raised the share.

        Failing those, it blames all versions if the prior would withhold less, and otherwise none.
        """
        start, moved = guard.largest_move(connection, name, upwards=True)
        if moved >= guard.RISE:
            return Alert(name, "withholding", time.time(), max(0, share - moved), share, start)
        community = communities.get(connection, name)
        policy = self._catalogue.untuned(community.model)
        recent = RecentComments(connection, community, policy.fingerprint)
        by_prior = recent.withheld_by(policy.prior())
        if community.feedback_seen and (by_prior is None or by_prior <= share - guard.RISE):
            return Alert(name, "withholding", time.time(), by_prior, share, 0)
        return Alert(name, "withholding", time.time(), None, share, None)
