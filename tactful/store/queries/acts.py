"""A moderator's acts, in order. An act is one click, with all the verdicts that it gave."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.bandit.worth import DAY_S
from tactful.store.db.database import AnyRow, Database, insert_new
from tactful.store.db.tables import acts as table
from tactful.store.db.tables import feedback, reserves

KEPT = 50  # A person can undo this many acts in turn, for a day.


@dataclass(frozen=True)
class Act:
    """An act, with those of its verdicts that have not been taken back."""

    id: str
    decision_ids: list[str]
    toxic: int  # how many of them are toxic
    teaches: bool  # whether any of them does


def record(connection: sa.Connection, person: str, id: str, communities: Collection[str]) -> None:
    """Put an act after a person's others. One that comes in several requests is recorded once."""
    for community in sorted(communities):
        theirs = table.c.person == person, table.c.community == community
        last = connection.scalar(sa.select(sa.func.max(table.c.position)).where(*theirs)) or 0
        row = {"person": person, "community": community, "id": id}
        row_with_time = row | {"position": last + 1, "created_at": time.time()}
        connection.execute(insert_new(connection, table), row_with_time)


def undoable(connection: sa.Connection, person: str, key: str, community: str) -> list[Act]:
    """Return a person's acts that can be undone, newest first."""
    theirs = sa.select(table.c.id).where(table.c.person == person, table.c.community == community)
    ids = connection.scalars(theirs.order_by(table.c.position.desc()).limit(KEPT)).all()
    verdicts: dict[str, list[AnyRow]] = defaultdict(list)
    for source in (feedback, reserves) if ids else ():
        columns = source.c[
            "act", "decision_id", "toxic", "key", "community", "withdrawn", "teaches"
        ]
        query = sa.select(*columns).where(source.c.act.in_(ids), sa.text("act IS NOT NULL"))
        for row in connection.execute(query.order_by(source.c.created_at)):
            if (row.key, row.community) == (key, community) and not row.withdrawn:
                verdicts[row.act].append(row)
    return [_act(id, verdicts[id]) for id in ids if id in verdicts]


def _act(id: str, rows: Sequence[AnyRow]) -> Act:
    ids = [row.decision_id for row in rows]
    return Act(id, ids, sum(row.toxic for row in rows), any(row.teaches for row in rows))


def expire(database: Database, after_s: float = DAY_S) -> int:
    """Forget the order of the acts that are too old to undo, and return how many there were."""
    is_old = table.c.created_at < time.time() - after_s
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(is_old))):
            return 0
    with database.write() as connection:
        return connection.execute(table.delete().where(is_old)).rowcount
