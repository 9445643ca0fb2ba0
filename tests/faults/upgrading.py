"""A deployment that starts as 0.1.0, and is upgraded one process at a time under load."""

import contextlib
import os
import signal
import subprocess
import time
import tomllib
from functools import partial
from subprocess import PIPE

import sqlalchemy as sa

from tactful.store.db import overlap, schema
from tactful.store.models import rebuilds
from tests.faults.clients import COMMUNITIES
from tests.faults.deployments import Production, ended
from tests.support import ROOT, eventually

RELEASED = "9a76c07"  # the commit of 0.1.0


class Upgraded(Production):
    """It takes 0.1.0 from the repository's history."""

    WORKERS = 1
    keeps_givers = False

    def __init__(self, hold_s=10):
        super().__init__()
        self._hold_s = hold_s  # how long each mix of the two releases runs

    def opening(self, seed):
        """The seeds 1, 2 and 3 upgrade the worker first, second and last. The manual says first."""
        order = ["replica 1", "replica 2"]
        order.insert((int(seed) - 1) % 3, "workers")
        return [({}, 5), *(({part: "upgrade"}, self._hold_s) for part in order)]

    def start(self, folder, module):
        (old := folder / "released").mkdir()
        source = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, stdout=PIPE, check=True)
        subprocess.run(["tar", "-x", "-C", old], input=source.stdout, check=True)
        _describe_package(old)
        paths = os.pathsep.join(str(old / part) for part in ("", "service", "worker", "replay"))
        # With room for one model, an old replica must keep loading them from the migrated tables.
        as_released = {"PYTHONPATH": paths, "PYTHONSAFEPATH": "1", "TACTFUL_MODEL_MEMORY_MB": "1"}
        super().start(folder, module, **as_released)
        with self.database.read() as connection:
            assert schema.found(connection) == "0004"
        self._old = [*self.replicas, *self.workers]
        for name, part in zip(("replica 1", "replica 2", "workers"), self._old, strict=True):
            self.faults[name]["upgrade"] = partial(self._upgrade, part, as_released)

    @contextlib.contextmanager
    def _upgrade(self, part, as_released):
        began = self.refuses_nothing[0] or time.monotonic()
        with ended([part], signal.SIGTERM):
            part.process.wait(60)
            part.variables = {k: v for k, v in part.variables.items() if k not in as_released}
            part.variables |= {k: os.environ[k] for k in as_released if k in os.environ}
            if part in self.workers:
                learned = sa.text("SELECT id FROM feedback WHERE batch IS NOT NULL")
                self.inherited = set(self._read(lambda c: c.scalars(learned).all()))
        part.ready()
        self._old.remove(part)
        yield
        if self._old:
            assert self._read(overlap.since), "the upgrade has ended while 0.1.0 still runs"
        else:
            self._finish()
        self.refuses_nothing = began, time.monotonic()

    def _finish(self):
        eventually(lambda: self._read(overlap.since) is None)
        self.keeps_givers = True
        with self.database.write() as connection:  # the checker knows only today's update
            for name in COMMUNITIES:
                rebuilds.owe(connection, name)

    def _read(self, query):
        with self.database.read() as connection:
            return query(connection)


def _describe_package(source):
    """Write the metadata from which `tactful` finds its commands, as an install would."""
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    commands = "".join(
        f"{k} = {v}\n" for k, v in project["entry-points"]["tactful.commands"].items()
    )
    (info := source / "tactful-0.1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: tactful\nVersion: 0.1.0\n")
    (info / "entry_points.txt").write_text(f"[tactful.commands]\n{commands}")
