"""A reversal tells the site to publish or withhold a comment after all.

This module stores each community's feed of reversals, and the state of its webhook.
"""

import base64
import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from tactful.bandit.rewards import Action
from tactful.moderation.records import is_held
from tactful.store.comments.decisions import READABLE, find, listed
from tactful.store.db.database import AnyRow, insert_new, update_by_id
from tactful.store.db.tables import UNSENT, decisions, feeds
from tactful.store.db.tables import reversals as table
from tactful.store.reviewing import transparency
from tactful.store.reviewing.transparency import Event

SECRET_PREFIX = "whsec_"  # as Standard Webhooks specifies
SKEW_S = 60  # by which the clocks of two workers may differ


@dataclass(frozen=True)
class Reversal:
    number: int
    community: str
    decision_id: str
    id: str | None  # the site's own
    action: Action
    created_at: datetime
    appeal: Literal["granted", "refused"] | None = None  # the outcome, where it answers an appeal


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
    tried_at: float = 0
    gone: bool = False

    def is_due(self, now: float) -> bool:
        """Return whether a delivery may start.

        A wait that was set at a time still to come is over, since the clock has been set back.
        """
        return not self.gone and (self.due_at <= now or self.tried_at > now + SKEW_S)


def note(
    connection: sa.Connection,
    wanted: Sequence[tuple[AnyRow, Action]],
    tell: bool | Collection[str],
    appeals: Mapping[str, str] | None = None,
) -> None:
    """Record what the site should show of each locked decision. With `tell`, add reversals.

    `tell` may also be the ids of the only decisions that get one.

    `appeals` has the outcomes of appeals, which the site hears even where the action stays.
    """
    outcomes = appeals or {}
    news = [
        (decision, action)
        for decision, action in sorted(wanted, key=lambda pair: pair[0].community)
        if (action != _known_to_site(decision) or decision.id in outcomes)
        and not decision.superseded
    ]
    update_by_id(connection, decisions, {decision.id: {"shown": to} for decision, to in news})
    told = {d.id for d, _ in news if tell} if isinstance(tell, bool) else tell
    sent = [(d, to) for d, to in news if (d.id in told and d.meant) or d.id in outcomes]
    changed = (decision for decision, to in sent if to != (decision.shown or decision.action))
    transparency.count(connection, [Event(decision.community, "reversals") for decision in changed])
    for decision, action in sent:
        _add(connection, decision, action, outcomes.get(decision.id))


def withhold_once(connection: sa.Connection, id: str) -> None:
    """Tell a site that has shown a comment already to withhold it, unless it has been told."""
    decision = find(connection, [id], lock=True).get(id)
    is_told = connection.scalar(sa.select(sa.exists().where(table.c.decision_id == id)))
    if decision and not is_told and standing_action(decision) == "withhold":
        _add(connection, decision, "withhold")


def _add(
    connection: sa.Connection, decision: AnyRow, action: Action, appeal: str | None = None
) -> None:
    number = _change(connection, decision.community, last=feeds.c.last + 1).last
    row: dict[str, Any] = {"number": number, "created_at": time.time(), "action": action}
    row |= {"decision_id": decision.id, "external_id": decision.external_id}
    row |= {"community": decision.community, "appeal": appeal}
    connection.execute(table.insert(), row)


def _known_to_site(decision: AnyRow) -> str | None:
    """Return the action that the site last heard or said.

    A comment that is held for review has none, so its first verdict is news whatever it says.
    """
    held = is_held(decision.ground, decision.action, decision.urgent, decision.precedent)
    return decision.shown or (None if held else decision.action)


def unsent(connection: sa.Connection, community: str, limit: int) -> list[AnyRow]:
    """Return decisions where what the site last heard or said differs from what stands."""
    # PostgreSQL expects most rows to match, and would scan the table if it saw the limit.
    every = sa.select(decisions.c.id).where(decisions.c.community == community, sa.text(UNSENT))
    ids = every.cte().prefix_with("MATERIALIZED", dialect="postgresql")
    return listed(connection, connection.scalars(sa.select(ids).limit(limit)).all())


def count_unsent(connection: sa.Connection, community: str) -> int:
    conditions = decisions.c.community == community, sa.text(UNSENT)
    return connection.execute(sa.select(sa.func.count()).where(*conditions)).scalar_one()


def send_unsent(connection: sa.Connection, ids: Collection[str]) -> int:
    """Add a reversal for each of these locked decisions that is unsent, and return how many."""
    query = sa.select(*READABLE).where(decisions.c.id.in_(ids), sa.text(UNSENT))
    rows = connection.execute(query.order_by(decisions.c.id)).all()
    note(connection, [(row, standing_action(row)) for row in rows], tell=True)
    return len(rows)


def standing_action(decision: AnyRow) -> Action:
    """Return what the site should now do with the comment."""
    if decision.standing == "label":
        return "withhold" if decision.verdict else "publish"
    action: Action = decision.action
    return action


def after(connection: sa.Connection, community: str, number: int, limit: int) -> list[Reversal]:
    """Return the reversals after `number`, in order.

    Those of a text that has been edited since are left out, because its id now names another text.
    """
    edited = sa.exists().where(decisions.c.id == table.c.decision_id, decisions.c.superseded)
    query = table.select().where(table.c.community == community, table.c.number > number, ~edited)
    return [
        Reversal(
            r.number,
            community,
            r.decision_id,
            r.external_id,
            r.action,
            _time(r.created_at),
            r.appeal,
        )
        for r in connection.execute(query.order_by(table.c.number).limit(limit))
    ]


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def feed(connection: sa.Connection, community: str) -> Feed:
    found = _feeds(connection, feeds.c.community == community)
    return found[0] if found else Feed(community)


def set_webhook(
    connection: sa.Connection,
    community: str,
    url: str | None,
    new_secret: bool = False,
    skip_backlog: bool = False,
) -> Feed:
    """Set a webhook's address. Delivery to the first address starts at the next reversal.

    A later change keeps the secret and the backlog, unless the arguments say otherwise.
    """
    values: dict[str, Any] = {"url": url, "failures": 0, "due_at": 0, "error": None, "gone": False}
    first = url is not None and feed(connection, community).secret is None
    if first or new_secret:
        values["secret"] = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    if first or skip_backlog:
        values["delivered"] = feeds.c.last
    return _change(connection, community, **values)


def behind(connection: sa.Connection) -> list[Feed]:
    """Return the feeds whose webhook has reversals to deliver."""
    return _feeds(connection, feeds.c.url.is_not(None), feeds.c.delivered < feeds.c.last)


def advance(connection: sa.Connection, held: Feed, **values: Any) -> Feed | None:
    """Update a feed by compare-and-swap, and return it.

    Return None if another worker, or a new address, has changed it since `held` was read.
    """
    same = feeds.c.due_at == held.due_at, feeds.c.delivered == held.delivered
    update = feeds.update().where(
        feeds.c.community == held.community, feeds.c.url == held.url, *same
    )
    values["tried_at"] = time.time()
    row = connection.execute(update.values(values).returning(*_COLUMNS)).first()
    return None if row is None else Feed(*row)


_COLUMNS = [feeds.c[field.name] for field in fields(Feed)]


def _feeds(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Feed]:
    return [Feed(*row) for row in connection.execute(sa.select(*_COLUMNS).where(*where))]


def _change(connection: sa.Connection, community: str, **values: Any) -> Feed:
    connection.execute(insert_new(connection, feeds), {"community": community})
    update = feeds.update().where(feeds.c.community == community).values(values)
    return Feed(*connection.execute(update.returning(*_COLUMNS)).one())
