"""The comments that wait for the adviser, its answers, and what they cost."""

import hashlib
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.bandit.scores import Category
from tactful.bandit.worth import DAY_S
from tactful.moderation.advising.leads import PRIOR_NOISE
from tactful.moderation.advising.questions import Verdict
from tactful.store.db.database import Database, insert_new
from tactful.store.db.tables import advice as table
from tactful.store.db.tables import advice_sources, adviser_usage

# A check is on a comment that has a label, and only measures the adviser.
Cause = Literal["pick", "check", "rule"]
# `refused`: the comment speaks to the adviser. `dropped`: no answer was needed any more.
State = Literal["waiting", "answered", "refused", "failed", "dropped"]

_WAITS = sa.text("state = 'waiting'")


@dataclass(frozen=True)
class Advice:
    decision_id: str
    cause: Cause
    state: State
    tries: int
    chance: float
    noise: float
    verdict: Verdict | None
    category: Category | None
    reason: str | None
    action: Action | None
    retracted: bool


class Pick(NamedTuple):
    decision_id: str
    cause: Cause
    chance: float  # that the comment is toxic, before the answer
    noise: float = PRIOR_NOISE  # in the adviser's answers, as far as that was known then


class Usage(NamedTuple):
    calls: int = 0
    failures: int = 0
    tokens_in: int = 0
    tokens_out: int = 0


_ALL = sa.select(*(table.c[field.name] for field in fields(Advice)))
_USE = sa.text(
    f"INSERT INTO adviser_usage (community, day, {', '.join(Usage._fields)}) "
    f"SELECT name, :day, :{', :'.join(Usage._fields)} FROM communities WHERE name = :community "
    "ON CONFLICT (community, day) DO UPDATE SET "
    + ", ".join(f"{name} = adviser_usage.{name} + excluded.{name}" for name in Usage._fields)
)


def setup_of(guidelines: str | None, model: str | None = None) -> str:
    """Return what names some guidelines, and then a model. The first is a prefix of the whole."""
    parts = [" ".join((guidelines or "").split()), *([] if model is None else [model])]
    return "".join(hashlib.sha256(part.encode()).hexdigest()[:12] for part in parts)


def find(connection: sa.Connection, ids: Collection[str]) -> dict[str, Advice]:
    rows = connection.execute(_ALL.where(table.c.decision_id.in_(ids))) if ids else ()
    return {row.decision_id: Advice(*row) for row in rows}


def add(connection: sa.Connection, community: str, picks: Sequence[Pick]) -> None:
    """Have the adviser asked about some decisions."""
    common = {"community": community, "created_at": time.time()}
    rows = [common | pick._asdict() for pick in picks]
    if rows:
        connection.execute(insert_new(connection, table), rows)


def next_waiting(connection: sa.Connection, community: str) -> Advice | None:
    query = _ALL.where(table.c.community == community, _WAITS)
    row = connection.execute(query.order_by(table.c.tries, table.c.created_at).limit(1)).first()
    return Advice(*row) if row else None


def picked_since(connection: sa.Connection, community: str, since: float) -> int:
    """Count the comments that have used up the community's share."""
    query = sa.select(sa.func.count()).where(
        table.c.community == community, table.c.created_at >= since, table.c.cause != "rule"
    )
    return connection.execute(query).scalar_one()


def update(connection: sa.Connection, id: str, **values: Any) -> None:
    connection.execute(table.update().where(table.c.decision_id == id).values(values))


def note_sources(connection: sa.Connection, id: str, sources: Collection[str]) -> None:
    if sources:
        rows = [{"decision_id": id, "source": source} for source in set(sources)]
        connection.execute(insert_new(connection, advice_sources), rows)


def forget_reasons(connection: sa.Connection, ids: Collection[str]) -> None:
    """Delete the reasons that may repeat the words of these decisions."""
    is_a_source = advice_sources.c.source.in_(ids)
    shown_to = connection.scalars(sa.select(advice_sources.c.decision_id).where(is_a_source)).all()
    theirs = table.c.decision_id.in_({*ids, *shown_to}), table.c.reason.is_not(None)
    connection.execute(table.update().where(*theirs).values(reason=None))
    either = is_a_source | advice_sources.c.decision_id.in_(ids)
    connection.execute(advice_sources.delete().where(either))


def expire(database: Database) -> int:
    """Stop waiting for answers after a day, and return for how many."""
    is_old = _WAITS, table.c.created_at < time.time() - DAY_S
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().select_from(table).where(*is_old))):
            return 0
    with database.write() as connection:
        return connection.execute(table.update().where(*is_old).values(state="dropped")).rowcount


def count_usage(connection: sa.Connection, community: str, usage: Usage) -> None:
    today = int(time.time() // DAY_S)
    connection.execute(_USE, usage._asdict() | {"community": community, "day": today})


def usage_since(connection: sa.Connection, community: str, first: int) -> dict[int, Usage]:
    query = sa.select(*adviser_usage.c[("day", *Usage._fields)]).where(
        adviser_usage.c.community == community, adviser_usage.c.day >= first
    )
    return {day: Usage(*counts) for day, *counts in connection.execute(query)}


def under_other_guidelines(
    connection: sa.Connection, community: str, guidelines: str | None
) -> tuple[int, float | None]:
    """Count the standing answers that other guidelines led to, and return the time of the last."""
    query = sa.select(sa.func.count(), sa.func.max(table.c.answered_at)).where(
        table.c.community == community,
        table.c.verdict.in_(["ok", "toxic"]),
        table.c.cause != "check",
        ~table.c.retracted,
        ~table.c.setup.startswith(setup_of(guidelines)),
    )
    count, last = connection.execute(query).one()
    return count, last
