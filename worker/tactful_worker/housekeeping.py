"""Do what time alone makes due, and report the open warnings to the log and the metrics."""

import logging
import time
from collections import Counter

from tactful.store import warnings
from tactful.store.db.database import Database
from tactful.store.queries import acts, floods, job_leases, precedents, recent_counts, surges
from tactful.store.transactions import privacy, rules, silence, uploads
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

BUSY_S = 5.0  # the longest that one job runs in a sweep
_CHORES = (
    *(silence.approve, privacy.expire, precedents.catch_up),
    *(uploads.expire, acts.expire, job_leases.expire),
    *(rules.expire, recent_counts.expire, surges.expire),
)


def sweep(database: Database) -> None:
    with database.read() as connection:
        under_way = floods.under_way(connection)
    for flood in under_way:
        with database.write() as connection:
            floods.raise_one(connection, flood)
    for chore in _CHORES:
        end = time.monotonic() + BUSY_S
        while chore(database) and time.monotonic() < end:
            pass


class WarningReporter:
    """What logs each warning once, and counts those that are open."""

    def __init__(self, database: Database, metrics: TrainerMetrics) -> None:
        self._database, self._metrics = database, metrics
        self._logged: set[tuple[str | None, str, str]] = set()

    def report(self) -> None:
        with self._database.read() as connection:
            found = {each.identity: each for each in warnings.open_ones(connection)}
        for identity, warning in found.items():
            if identity not in self._logged:
                about = {"community": warning.community, "kind": warning.kind}
                log.warning(warning.message, extra=about)
        self._logged = set(found)
        counts = Counter(warning.kind for warning in found.values())
        for kind in warnings.KINDS:
            self._metrics.warnings.labels(kind).set(counts[kind])
        self._metrics.floods.set(counts["label_flood"])
        self._metrics.guard_alerts.set(counts["shift"] + counts["withholding"])
