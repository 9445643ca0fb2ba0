"""Do the tasks that are asked on uploaded files, each in a process of its own."""

import json
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tactful.errors import TactfulError
from tactful.process import child_process
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful.store.queries import communities
from tactful.store.queries.job_leases import JobLease, LeaseLost
from tactful.store.transactions import uploads
from tactful.store.transactions.uploads import Upload
from tactful_worker import upload_tasks
from tactful_worker.upload_tasks import MARK

LEASE_S = 60  # If a worker is silent for this long, another takes its task over.
REPORT_S = 1


class _Abandoned(Exception):
    """The upload was discarded, or this worker is stopping."""


class UploadRunner:
    def __init__(self, database: Database, settings: Settings, stop: threading.Event) -> None:
        self._database, self._settings, self._stop = database, settings, stop

    def work(self) -> float | None:
        """Do the tasks that no other worker has. Return the seconds until it must look again."""
        with self._database.read() as connection:
            waiting = uploads.with_tasks(connection)
        for upload in waiting:
            lease = JobLease(self._database, f"upload {upload.id}", LEASE_S)
            with suppress(LeaseLost, _Abandoned), lease, TemporaryDirectory() as folder:
                running = _advance(lease, upload, state="running")
                outcome = self._run(running, Path(folder), lease)
                state = "imported" if outcome.get("counts") else "read"
                _advance(lease, upload, state=state, **outcome)
                self._database.scrub()
        return REPORT_S if waiting else None

    def _run(self, upload: Upload, folder: Path, lease: JobLease) -> dict[str, Any]:
        """Return the columns of the upload that its task has changed."""
        path = folder / "upload"
        outcome: dict[str, Any] = {}
        reported_at = time.monotonic()

        def hear(line: bytes) -> None:
            nonlocal reported_at
            if self._stop.is_set():
                raise _Abandoned
            if line.startswith(MARK):
                outcome.update(json.loads(line.removeprefix(MARK)))
            if time.monotonic() > reported_at + REPORT_S:
                reported_at = time.monotonic()
                _advance(lease, upload, progress=outcome.get("progress", 0))

        with self._database.read() as connection:
            cost = communities.get(connection, upload.community).rewards.toxic_cost
        try:
            with path.open("wb") as file:
                for part in uploads.content(self._database, upload.id):
                    file.write(part)
                    hear(b"")
            child_process.run(partial(upload_tasks.run, self._settings, upload, path, cost), hear)
        except (TactfulError, OSError) as error:
            outcome["error"] = str(error).replace(str(path), "the file")
        return outcome


def _advance(lease: JobLease, upload: Upload, **values: Any) -> Upload:
    with lease.write() as connection:
        advanced = uploads.advance(connection, upload.id, **values)
    if advanced is None:
        raise _Abandoned
    return advanced
