"""Housekeeping does what time alone makes due: expiry, approval by silence, and flood alerts."""

import logging
import time

from tactful.store import uploads
from tactful.store.comments import precedents, privacy
from tactful.store.db.database import Database
from tactful.store.feedback import acts, floods, silence
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

BUSY_S = 5.0  # the longest that one job runs in a sweep
_JOBS = silence.approve, privacy.expire, precedents.catch_up, uploads.expire, acts.expire


class Housekeeping:
    def __init__(self, database: Database, metrics: TrainerMetrics) -> None:
        self._database, self._metrics = database, metrics

    def sweep(self) -> None:
        self._alert_on_floods()
        for job in _JOBS:
            end = time.monotonic() + BUSY_S
            while job(self._database) and time.monotonic() < end:
                pass
        self._database.finish_scrub()

    def _alert_on_floods(self) -> None:
        with self._database.read() as connection:
            under_way = floods.under_way(connection)
        for flood in under_way:
            with self._database.write() as connection:
                if floods.raise_one(connection, flood):
                    log.warning("a flood of labels goes against the model", extra=vars(flood))
        with self._database.read() as connection:
            self._metrics.floods.set(len(floods.open_ones(connection)))
