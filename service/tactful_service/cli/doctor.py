"""The checks of `tactful doctor`. They write no data and show no secret."""

import difflib
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import psutil
from numpy.random import default_rng

from tactful import policies
from tactful.bandit.policy import Policy
from tactful.bandit.rewards import Rewards
from tactful.bus import redis_streams
from tactful.errors import TactfulError
from tactful.process import machine
from tactful.settings import Settings
from tactful.store import snapshots, warnings
from tactful.store.catalogue import Catalogue
from tactful.store.db import engines, schema, traces
from tactful.store.db.database import Database
from tactful.store.queries import communities, keys, labels, ledger
from tactful_service.auth.callers import NO_KEY_YET, WAY_BACK
from tactful_service.cli import disk_forecast

State = Literal["ok", "warning", "failed"]
Found = Iterator[tuple[State, str]]

MOST_NAMED = 20  # At most this many damaged decisions are listed.
LATE_S = 60  # If feedback is overdue by this much, no trainer seems to be running.
# psycopg 3 needs PostgreSQL 10, and the bus uses XAUTOCLAIM, which came with Redis 6.2.
OLDEST = {"PostgreSQL": (10,), "Redis": (6, 2)}
_COMPOSE = ("TACTFUL_PORTS", "TACTFUL_GPU_PORTS")  # Only docker-compose.yml reads these.


@dataclass(frozen=True)
class CheckResult:
    check: str
    state: State
    detail: str


class Doctor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._policy: Policy | None = None
        self._keys: list[keys.Key] = []
        # This says whether a key is required. It stays None if the database cannot tell.
        self._locked: bool | None = None
        self._is_current = False  # This says whether the database answers, in today's format.

    def examine(self) -> Iterator[CheckResult]:
        """Run every check and yield its findings. A failed check does not stop the others."""
        checks: dict[str, Callable[[], Found]] = {
            "settings": self._variables,
            "device": self._device,
            "model": self._model,
            "database": self._database,
            "disk": self._disk,
            "redis": self._redis,
            "access": self._access,
        }
        for name, check in checks.items():
            try:
                yield from (CheckResult(name, *found) for found in check())
            except (TactfulError, OSError) as error:
                yield CheckResult(name, "failed", str(error))

    def _variables(self) -> Found:
        settings = self._settings
        known = [f"TACTFUL_{name.upper()}" for name in Settings.model_fields]
        policies.check(settings.policy)
        trains = "`tactful worker` trains" if settings.redis_url else "`tactful serve` trains"
        yield "ok", f"policy {settings.policy}; {trains}"
        for name in sorted(map(str.upper, os.environ)):
            if name.startswith("TACTFUL_") and name not in (*known, *_COMPOSE):
                close = difflib.get_close_matches(name, known, 1, 0.85)
                yield "warning", f"{name} is no setting" + (f": {close[0]}?" if close else "")

    def _device(self) -> Found:
        device = machine.device(self._settings.device)
        memory = psutil.virtual_memory().available
        yield "ok", f"{device}; {machine.cores()} cores, {memory / 1e9:.1f} GB of memory free"

    def _model(self) -> Found:
        policy = policies.load(self._settings)
        for text in ("The first comment loads the model.", "Thanks, that fixed it!"):
            started = time.perf_counter()
            [choice] = policy.prior().act(policy.read([text]), [default_rng(0)], Rewards())
        spent = 1000 * (time.perf_counter() - started)
        self._policy = policy
        yield "ok", f"its prior gives {text!r} a risk of {choice.risk:.2f}, in {spent:.0f} ms"

    def _database(self) -> Found:
        url = engines.url_of(self._settings)
        if file := engines.sqlite_file(url):
            folder = next(each for each in file.absolute().parents if each.exists())
            if not (folder.is_dir() and os.access(file if file.exists() else folder, os.W_OK)):
                raise TactfulError(f"cannot write to {file}")
            if not file.exists():
                yield "ok", f"there is none yet: `tactful serve` will make {file}"
                self._locked = False
                return
        with closing(Database(url, migrate=False)) as database:
            with database.read() as connection:
                found = schema.found(connection)
                if found is None:
                    self._locked = False
                elif found >= "0004":
                    self._locked, self._keys = keys.ever_any(connection), keys.listed(connection)
                if file and (fault := connection.exec_driver_sql(engines.CHECK).scalar()) != "ok":
                    raise TactfulError(f"{file} is damaged: restore a backup ({fault!r:.200})")
            if file:
                where = f"SQLite in {file}"
            else:
                server = check_version("PostgreSQL", database.server_version())
                where = f"{server}, database {url.database}"
            if found == schema.CURRENT:
                self._is_current = True
                yield "ok", f"{where}, format {found}"
                yield from self._stored(database)
            elif found:
                yield "warning", f"{where}: the next start migrates it from format {found}"
            else:
                yield "ok", f"{where} is empty"

    def _stored(self, database: Database) -> Found:
        settings, policy = self._settings, self._policy
        with database.read() as connection:
            backlogs = ledger.backlogs(connection)
            catalogue = Catalogue(database, policy) if policy else None
            staying = catalogue.on_others(connection) if catalogue else []
            misfits = communities.misfits(connection, catalogue.fingerprints) if catalogue else []
            lost = {name: labels.without_text(connection, name) for name in misfits}
            found = warnings.open_ones(connection)
            erasures = communities.pending_erasures(connection)
        for name, count in erasures.items():
            yield "warning", f"{count:,} erased decisions await a rebuild of the model of {name!r}"
        for warning in found:
            if warning.is_a_surge:  # That is for moderators to mend.
                continue
            place = f"in {warning.community!r}: " if warning.community else ""
            yield "warning", place + warning.message
        for name, backlog in backlogs.items():
            if (waited := time.time() - backlog.since) > settings.train_wait_s + LATE_S:
                late = f"feedback of {name!r} has waited {waited:,.0f} s"
                yield "warning", f"{late}: is a trainer running, with the settings of the service?"
        if staying:
            yield "ok", f"communities on an earlier model: {len(staying):,}. See `tactful upgrade`"
        for name, count in lost.items():
            if count and not settings.accept_text_loss:
                yield "failed", labels.text_loss(name, count)
            else:
                yield "warning", f"{name!r} has a model from other settings: a start rebuilds it"
        for name in snapshots.damaged(database, settings.data_dir):
            yield "warning", f"the model of {name!r} is damaged: it is rebuilt when next loaded"
        for name, id, has_text in itertools.islice(traces.damaged(database), MOST_NAMED):
            fate = "training computes them again" if has_text else "its label is set aside"
            yield "warning", f"decision {id} of {name!r} has damaged features: {fate}"

    def _disk(self) -> Found:
        if not self._is_current:
            yield "ok", "there is no forecast until the service has run on this database"
            return
        with closing(Database(self._settings, migrate=False)) as database:
            yield from disk_forecast.findings(database, self._settings.keep_unlabelled_days)

    def _access(self) -> Found:
        if self._settings.admin_key or any(key.manages_keys for key in self._keys):
            yield "ok", "every caller needs a key"
        elif self._locked is not None:
            yield "warning", WAY_BACK if self._locked else NO_KEY_YET

    def _redis(self) -> Found:
        if url := self._settings.redis_url:
            version = redis_streams.server_version(url.get_secret_value())
            yield "ok", check_version("Redis", version)
        else:
            yield "ok", "not used"


def check_version(server: str, reported: str) -> str:
    """Return a server's name and version, or raise if that version is too old.

    `reported` is the version as the server gives it, which may go on with the name of its build.

    >>> check_version("PostgreSQL", "15.4 (Debian 15.4-1)")
    'PostgreSQL 15.4'
    """
    if not (found := re.match(r"\d+(\.\d+)*", reported)):
        raise TactfulError(f"{server} gives its version as {reported!r:.60}, which is no number")
    if tuple(map(int, found[0].split("."))) < OLDEST[server]:
        oldest = ".".join(map(str, OLDEST[server]))
        raise TactfulError(f"{server} {found[0]} is too old: Tactful needs {oldest} or later")
    return f"{server} {found[0]}"
