"""Run a trainer in a process of its own."""

import logging
import os
import signal
import threading

from prometheus_client import start_http_server

from tactful import policies
from tactful.bus.connect import open_bus
from tactful.errors import TactfulError
from tactful.process import logs
from tactful.process.scheduler import Scheduler
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful.store.snapshots import Snapshots
from tactful_worker.metrics import ProcessMetrics
from tactful_worker.trainer import Trainer

log = logging.getLogger(__name__)


def run(settings: Settings, host: str, port: int | None) -> None:
    if settings.redis_url is None:
        raise TactfulError(
            "a worker needs TACTFUL_REDIS_URL; without it, `tactful serve` does the training"
        )
    logs.configure(settings.log_level)
    metrics = ProcessMetrics()
    if port:
        try:
            start_http_server(port, host, metrics.registry)
        except OSError as error:
            raise TactfulError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    bus = open_bus(settings, metrics.errors.labels("redis").inc)
    database = Database(settings)
    snapshots = Snapshots(database, policies.load(settings), settings.data_dir)
    scheduler = Scheduler(database.change_marker, metrics.count_error)
    scheduler.every(2, "scrub", database.finish_scrub, "train")
    Trainer(snapshots, bus, settings, metrics, scheduler)

    asked_to_stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: asked_to_stop.set())
    scheduler.start()
    log.info("worker ready", extra={"policy": settings.policy})
    try:
        while not asked_to_stop.wait(1):
            for name in scheduler.dead_threads():
                raise TactfulError(f"the {name} thread has died")
    finally:
        scheduler.stop()
        database.close()
    if scheduler.running():
        # Python's own exit aborts the process if it ends a thread that is inside the encoder.
        logging.shutdown()
        os._exit(0)
