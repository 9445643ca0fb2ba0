"""Make a large store from copies of a small one, and run the servers on it."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from tactful import settings
from tactful.bandit import worth
from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful.store.queries import tallies
from tactful_replay.bench.speed import load, servers
from tactful_replay.bench.speed.servers import Server

REPLAYED = 4096  # comments that are really decided; a larger store holds copies of them
DAYS = 30


@dataclass(frozen=True)
class Store:
    database: Database
    settings: dict[str, object]  # of its servers

    @contextmanager
    def served(self) -> Iterator[tuple[Server, Server]]:
        """Yield a replica and the process that trains: a worker with Redis, or else the replica."""
        with servers.tactful(self.settings) as replica:
            worker = servers.tactful(self.settings, "worker")
            with worker if self.settings["redis_url"] else nullcontext(replica) as trainer:
                yield replica, trainer

    def size(self) -> int:
        """Return the size of the database in bytes."""
        query = {
            "postgresql": "SELECT pg_database_size(current_database())",
            "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        }[self.database.engine.name]
        return int(self.first_row(query)[0])

    def snapshots(self) -> int:
        return int(self.first_row("SELECT count(*) FROM snapshots")[0])

    def first_row(self, query: str) -> Any:
        with self.database.read() as connection:
            return connection.execute(sa.text(query)).one()


@contextmanager
def empty(database_url: str, redis_url: str = "") -> Iterator[Store]:
    """Open the database, or a temporary SQLite file. Refuse one that has tables already."""
    with TemporaryDirectory() as folder:
        url = database_url or f"sqlite:///{folder}/db"
        with closing(Database(settings.load(database_url=url), migrate=False)) as database:
            with database.read() as connection:
                if sa.inspect(connection).get_table_names():
                    raise TactfulError("give an empty database: this benchmark rewrites its rows")
            urls = {"database_url": url, "redis_url": redis_url}
            yield Store(database, servers.inherited_settings() | urls)


def replay(replica: Server, data: Labelled, count: int) -> str:
    """Decide the first comments, and label the audits and a twelfth. Return one decision's id."""
    for start in range(0, count, 128):
        rows = range(start, min(start + 128, count))
        comments = [{"text": data.texts[n], "id": n, "author": f"u{n % 500}"} for n in rows]
        decided = replica.call("/decide/batch", {"comments": comments}).json()["decisions"]
        labels = [
            load.label(record, data.toxic[n])
            for record in replica.call(f"/decisions?limit={len(rows)}").json()["decisions"]
            if (n := int(record["id"])) % 12 == 0 or record["audit"]
        ]
        if labels:
            replica.call("/feedback/batch", {"feedback": labels})
    replica.wait_until_learned()
    return str(decided[0]["decision_id"])


def grow(store: Store, size: int) -> int:
    """Copy the decisions and their feedback back over 30 days. Return the number of decisions."""
    database, decisions, feedback = store.database, tables.decisions.c, tables.feedback.c
    first, last, count = store.first_row("SELECT min(id), max(id), count(*) FROM decisions")
    version, seen = store.first_row("SELECT version, feedback_seen FROM communities")
    with database.read() as connection:
        actions = list(connection.scalars(sa.select(decisions.meant)))
    copies = math.ceil(size / count) - 1
    for n in range(copies):
        prefix = sa.literal(f"-{n:03}")
        days = (DAYS - 1) * (1 - n / copies)
        back = days * worth.DAY_S
        shifted = worth.audit_order(time.time() - back) - worth.audit_order(time.time())
        changes = {
            decisions.id: {
                "id": prefix + decisions.id,
                "external_id": prefix + decisions.external_id,
                "created_at": decisions.created_at - back,
                "priority": decisions.priority - days,
                "audit_order": decisions.audit_order + shifted,
            },
            feedback.decision_id: {
                "decision_id": prefix + feedback.decision_id,
                "created_at": feedback.created_at - back,
                "batch": feedback.batch + (n + 1) * version,
            },
        }
        with database.write() as connection:
            for key, changed in changes.items():
                cells = {c.name: c for c in key.table.c if c is not feedback.id} | changed
                originals = key.between(first, last), sa.func.length(key) == len(first)
                copy = sa.select(*cells.values()).where(*originals)
                connection.execute(key.table.insert().from_select(list(cells), copy))
            day = int((time.time() - back) // worth.DAY_S)
            counted = tallies.Day(decided=len(actions), published=actions.count("publish"))
            tallies.add(connection, {("default", day): counted})
    with database.write() as connection:
        end = (copies + 1) * version
        connection.execute(tables.snapshots.delete().where(tables.snapshots.c.version < version))
        connection.execute(tables.snapshots.update().values(version=end))
        grown = {"version": end, "feedback_seen": (copies + 1) * seen}
        connection.execute(tables.communities.update().values(grown))
    if database.engine.name == "postgresql":  # Do what autovacuum would have done by now.
        with database.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as outside:
            outside.execute(sa.text("VACUUM ANALYZE"))
            outside.execute(sa.text("CHECKPOINT"))
    return int((copies + 1) * count)
