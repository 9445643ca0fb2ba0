"""A large store, from copies of a small one, and the processes that serve it."""

import contextlib
import time
from collections.abc import Iterator

import httpx
import sqlalchemy as sa

from tactful.bandit import worth
from tactful.labelled import Labelled
from tactful.store.comments import tallies
from tactful.store.db import tables
from tactful.store.db.database import Database
from tactful_replay.bench.speed import servers
from tactful_replay.bench.speed.servers import Server

SEED, DAYS = 4096, 30


@contextlib.contextmanager
def deployed(settings: dict[str, object]) -> Iterator[tuple[Server, Server]]:
    """The replica, and the process that trains."""
    with servers.tactful(settings) as replica:
        worker = servers.tactful(settings, "worker") if settings["redis_url"] else None
        with worker or contextlib.nullcontext(replica) as trainer:
            yield replica, trainer


def seed(url: str, data: Labelled) -> str:
    """Decide some comments, and label the audits and a tenth. Returns one decision's id."""
    with httpx.Client(base_url=url, timeout=120) as http:
        for start in range(0, SEED, 128):
            rows = range(start, start + 128)
            comments = [{"text": data.texts[n], "id": n, "author": f"u{n % 500}"} for n in rows]
            made = http.post("/decide/batch", json={"comments": comments}).json()["decisions"]
            listed = http.get("/decisions?limit=128").json()["decisions"]
            labels = [
                {"decision_id": each["decision_id"], "label": "toxic" if data.toxic[n] else "ok"}
                for each in listed
                if (n := int(each["id"])) % 12 == 0 or each["audit"]
            ]
            http.post("/feedback/batch", json={"feedback": labels}).raise_for_status()
        while http.get("/model").json()["pending"]:
            time.sleep(0.25)
    return made[0]["decision_id"]


def grow(database: Database, size: int) -> int:
    """Copy the decisions and their feedback, back over 30 days. Returns how many there are."""
    decisions, feedback, head = tables.decisions.c, tables.feedback.c, tables.communities.c
    with database.read() as connection:
        ids = sa.select(sa.func.min(decisions.id), sa.func.max(decisions.id), sa.func.count())
        first, last, count = connection.execute(ids).one()
        version, seen = connection.execute(sa.select(head.version, head.feedback_seen)).one()
        actions = list(connection.scalars(sa.select(decisions.meant)))
    copies = -(-size // count) - 1
    for n in range(copies):
        days, mark = (DAYS - 1) * (1 - n / copies), sa.literal(f"-{n:03}")
        back = days * worth.DAY_S
        shifted = worth.audit_order(time.time() - back) - worth.audit_order(time.time())
        changes = {
            decisions.id: {
                "id": mark + decisions.id,
                "external_id": mark + decisions.external_id,
                "created_at": decisions.created_at - back,
                "priority": decisions.priority - days,
                "audit_order": decisions.audit_order + shifted,
            },
            feedback.decision_id: {
                "decision_id": mark + feedback.decision_id,
                "created_at": feedback.created_at - back,
                "batch": feedback.batch + (n + 1) * version,
            },
        }
        with database.write() as connection:
            for key, changed in changes.items():
                cells = {c.name: c for c in key.table.c if c is not feedback.id} | changed
                own = sa.select(*cells.values()).where(key.between(first, last))
                own = own.where(sa.func.length(key) == len(first))
                connection.execute(key.table.insert().from_select(list(cells), own))
            counted = {"community": "default", "created_at": time.time() - back}
            tallies.add(connection, [counted | {"meant": action} for action in actions])
    with database.write() as connection:
        end = (copies + 1) * version
        connection.execute(tables.snapshots.delete().where(tables.snapshots.c.version < version))
        connection.execute(tables.snapshots.update().values(version=end))
        grown = {"version": end, "feedback_seen": (copies + 1) * seen}
        connection.execute(tables.communities.update().values(grown))
    if database.engine.name == "postgresql":  # as autovacuum would have
        with database.engine.connect().execution_options(
            isolation_level="AUTOCOMMIT"
        ) as connection:
            connection.execute(sa.text("VACUUM ANALYZE"))
            connection.execute(sa.text("CHECKPOINT"))
    return (copies + 1) * count


def stored(database: Database) -> dict[str, int]:
    size = {
        "postgresql": "SELECT pg_database_size(current_database())",
        "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    }[database.engine.name]
    with database.read() as connection:
        snapshots = connection.scalar(sa.select(sa.func.count()).select_from(tables.snapshots))
        return {"bytes": connection.scalar(sa.text(size)), "snapshots": snapshots}
