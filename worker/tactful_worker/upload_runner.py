"""This module does the tasks that are asked on uploaded files, each in a process of its own."""

import json
import threading
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tactful import child_process
from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful.store import communities, uploads
from tactful.store.db.database import Database
from tactful.store.uploads import Upload
from tactful_worker import upload_tasks
from tactful_worker.upload_tasks import MARK


class _Abandoned(Exception):
    """The upload was discarded or taken over, or this worker is stopping."""


class UploadRunner:
    _held: Upload

    def __init__(self, database: Database, settings: Settings, stop: threading.Event) -> None:
        self._database, self._settings, self._stop = database, settings, stop

    def work(self) -> None:
        with self._database.read() as connection:
            upload = uploads.due(connection)
        if upload is None:
            return
        self._held = upload
        try:
            self._advance(state="running")
            with TemporaryDirectory() as folder:
                outcome = self._run(upload, Path(folder))
            self._advance(state="imported" if outcome.get("counts") else "read", **outcome)
            self._database.scrub()
        except _Abandoned:
            with self._database.write() as connection:
                uploads.advance(connection, self._held, state="queued")

    def _run(self, upload: Upload, folder: Path) -> dict[str, Any]:
        """Return the columns of the upload that its task has changed."""
        path, outcome = folder / "upload", dict[str, Any]()

        def hear(line: bytes) -> None:
            if self._stop.is_set():
                raise _Abandoned
            if line.startswith(MARK):
                outcome.update(json.loads(line.removeprefix(MARK)))
            if time.time() > self._held.updated_at + 1 or time.time() < self._held.updated_at:
                self._advance(progress=outcome.get("progress", 0))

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

    def _advance(self, **values: Any) -> None:
        with self._database.write() as connection:
            held = uploads.advance(connection, self._held, **values)
        if held is None:
            raise _Abandoned
        self._held = held
