"""What time alone makes due: expiry, approval by silence, and the look-out for floods."""

import logging
import time

from tactful.store.comments import precedents, privacy
from tactful.store.db.database import Database
from tactful.store.feedback import floods, silence
from tactful_worker.metrics import TrainerMetrics

log = logging.getLogger(__name__)

BUSY_S = 5.0  # a sweep's longest share of one turn


class Housekeeping:
    def __init__(self, database: Database, metrics: TrainerMetrics) -> None:
        self._database, self._metrics = database, metrics

    def sweep(self) -> None:
        self._watch()
        for job in (silence.approve, privacy.expire, precedents.catch_up):
            end = time.monotonic() + BUSY_S
            while job(self._database) and time.monotonic() < end:
                pass
        self._database.finish_scrub()

    def _watch(self) -> None:
        with self._database.read() as connection:
            found = floods.floods(connection)
        for flood in found:
            with self._database.write() as connection:
                if floods.raise_one(connection, flood):
                    log.warning("a flood of labels goes against the model", extra=vars(flood))
        with self._database.read() as connection:
            self._metrics.floods.set(len(floods.open_ones(connection)))
