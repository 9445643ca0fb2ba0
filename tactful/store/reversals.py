"""What the site must hear of: comments that a moderator has published or withheld after all."""

import base64
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.store.database import AnyRow, insert_new
from tactful.store.tables import decisions, feeds
from tactful.store.tables import reversals as table

SECRET_PREFIX = "whsec_"


@dataclass(frozen=True)
class Reversal:
    number: int
    community: str
    decision_id: str
    id: str | None  # the site's own
    action: Action
    created_at: datetime


@dataclass(frozen=True)
class Feed:
    community: str
    last: int = 0
    url: str | None = None
    secret: str | None = None
    delivered: int = 0
    failures: int = 0
    due_at: float = 0
    error: str | None = None


def note(connection: sa.Connection, wanted: Sequence[tuple[AnyRow, Action]], tell: bool) -> None:
    """Record what the site shows of each locked decision, and add to its feed where it must hear.

    The first verdict on a comment that was sent to review is news whatever it says.
    """
    news = [
        (decision, action)
        for decision, action in sorted(wanted, key=lambda pair: pair[0].community)
        if action != (decision.shown or (decision.ground != "review" and decision.action))
    ]
    if news:
        update = decisions.update().where(decisions.c.id == sa.bindparam("decision"))
        connection.execute(update, [{"decision": d.id, "shown": action} for d, action in news])
    for decision, action in news:
        if tell and decision.meant is not None:
            number = _change(connection, decision.community, last=feeds.c.last + 1).last
            row = {"number": number, "created_at": time.time(), "action": action}
            row |= {"decision_id": decision.id, "external_id": decision.external_id}
            connection.execute(table.insert(), row | {"community": decision.community})


def after(connection: sa.Connection, community: str, number: int, limit: int) -> list[Reversal]:
    query = table.select().where(table.c.community == community, table.c.number > number)
    return [
        Reversal(r.number, community, r.decision_id, r.external_id, r.action, _time(r.created_at))
        for r in connection.execute(query.order_by(table.c.number).limit(limit))
    ]


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def feed(connection: sa.Connection, community: str) -> Feed:
    found = _feeds(connection, feeds.c.community == community)
    return found[0] if found else Feed(community)


def set_webhook(connection: sa.Connection, community: str, url: str | None) -> Feed:
    """A first address starts at the next reversal. A changed one keeps the secret and backlog."""
    values: dict[str, Any] = {"url": url, "failures": 0, "due_at": 0, "error": None}
    if url is None:
        values["secret"] = None
    elif feed(connection, community).url is None:
        secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        values |= {"secret": secret, "delivered": feeds.c.last}
    return _change(connection, community, **values)


def behind(connection: sa.Connection) -> list[Feed]:
    """Those whose webhook has reversals to deliver."""
    return _feeds(connection, feeds.c.url.is_not(None), feeds.c.delivered < feeds.c.last)


def advance(connection: sa.Connection, held: Feed, **values: Any) -> Feed | None:
    """None if another trainer, or a new address, has changed it since."""
    same = feeds.c.due_at == held.due_at, feeds.c.delivered == held.delivered
    update = feeds.update().where(
        feeds.c.community == held.community, feeds.c.url == held.url, *same
    )
    row = connection.execute(update.values(values).returning(*_COLUMNS)).first()
    return None if row is None else Feed(*row)


_COLUMNS = [feeds.c[field.name] for field in fields(Feed)]


def _feeds(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Feed]:
    return [Feed(*row) for row in connection.execute(sa.select(*_COLUMNS).where(*where))]


def _change(connection: sa.Connection, community: str, **values: Any) -> Feed:
    connection.execute(insert_new(connection, feeds), {"community": community})
    update = feeds.update().where(feeds.c.community == community).values(values)
    return Feed(*connection.execute(update.returning(*_COLUMNS)).one())
