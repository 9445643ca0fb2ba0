"""Pruning deletes old decisions that nothing needs any more, and keeps what they counted for.

The tallies, the transparency counts and the authors' counts are kept up as decisions come, so they
are left as they are. Audits and the hits of rules are counted from the decisions themselves, so
their counts are moved to tables of their own.
"""

import time
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from tactful.store.db import states, tables
from tactful.store.db.database import AnyRow, Database
from tactful.store.db.tables import decisions
from tactful.store.queries import communities, edits, rule_hits
from tactful.store.transactions import copies
from tactful.store.views import stats

CHUNK = 128  # One transaction deletes at most this many decisions.

_sibling = decisions.alias()
# A rebuild of the model reads these again.
_is_learned_from = sa.or_(
    sa.exists().where(tables.feedback.c.decision_id == decisions.c.id),
    sa.exists().where(tables.stand_ins.c.decision_id == decisions.c.id),
)
_awaits_a_person = states.value(states.IS_FLAGGED)
# An erasure finds the example through it.
_is_an_example = sa.exists().where(tables.example_sources.c.decision_id == decisions.c.id)
_awaits_delivery = sa.exists().where(
    tables.reversals.c.decision_id == decisions.c.id,
    tables.feeds.c.community == tables.reversals.c.community,
    tables.feeds.c.delivered < tables.reversals.c.number,
)
# Without the current text, a label under the site's id would land on another text that is kept.
_hides_another_text = ~decisions.c.superseded & sa.exists().where(
    _sibling.c.community == decisions.c.community,
    _sibling.c.external_id == decisions.c.external_id,
    _sibling.c.id != decisions.c.id,
    _sibling.c.superseded | _sibling.c.standing.is_not(None),
)
# Inside CASE, its negation too is tested row by row, and not planned as joins of whole tables.
NEEDED = sa.case(
    (_awaits_a_person | _is_learned_from | _awaits_delivery, sa.true()),
    (_hides_another_text | _is_an_example, sa.true()),
    else_=sa.false(),
)
_DEPENDENT = (
    *(tables.reports, tables.appeals, tables.leases, tables.reversals, tables.other_authors),
    *(tables.recent_texts, tables.surge_comments),
)


def prune(database: Database, community: str, before: float) -> Iterator[int]:
    """Go through a community's decisions from before a time, oldest first and a chunk at a time.

    Yield how many of each chunk were deleted. No transaction is open between two chunks.
    """
    query = sa.select(*decisions.c["id", "created_at"]).where(
        decisions.c.community == community, decisions.c.created_at < before
    )
    chunk = query = query.order_by(decisions.c.created_at, decisions.c.id).limit(CHUNK)
    with database.read() as connection:
        examples = copies.all_examples(connection)
    while True:
        with database.read() as connection:
            rows = connection.execute(chunk).all()
            unneeded = _unneeded(connection, community, [row.id for row in rows])
        deleted = 0
        if unneeded:
            with database.write() as connection:
                copies.note_examples(connection, [row.id for row in unneeded], examples)
                deleted = _delete(connection, community, unneeded)
        yield deleted
        if len(rows) < CHUNK:
            return
        since, id = rows[-1].created_at, rows[-1].id
        later = (decisions.c.created_at > since) | (decisions.c.id > id)
        chunk = query.where(decisions.c.created_at >= since, later)


def due(connection: sa.Connection, before: float) -> dict[str, float]:
    """Return the communities that have old decisions, each with the time to prune up to.

    Where silence counts as approval, a decision waits until it has had its chance of that label.
    """
    columns = tables.communities.c
    oldest = sa.select(sa.func.min(decisions.c.created_at))
    oldest = oldest.where(decisions.c.community == columns.name)
    query = sa.select(*columns["name", "silence_hours", "silence_until"])
    rows = connection.execute(query.where(oldest.scalar_subquery() < before))
    return {name: before if hours is None else min(before, swept) for name, hours, swept in rows}


def _unneeded(connection: sa.Connection, community: str, ids: Sequence[str]) -> Sequence[AnyRow]:
    """Return those of the decisions that nothing needs, and that no moderator has on the screen."""
    leased = sa.select(tables.leases.c.decision_id).where(
        tables.leases.c.community == community, tables.leases.c.until > time.time()
    )
    about = sa.select(*decisions.c["id", "created_at", "external_id", "author", "superseded"])
    query = about.where(decisions.c.id.in_(ids), decisions.c.id.not_in(leased), ~NEEDED)
    return connection.execute(query).all()


def _delete(connection: sa.Connection, community: str, found: Sequence[AnyRow]) -> int:
    """Delete those of the decisions that are still not needed, and return how many."""
    # A trainer holds this lock while it records stand-ins, and a moderator while taking leases.
    communities.hold(connection, community)
    # A superseded text becomes current if the site posts it again.
    edited = [(community, row.external_id) for row in found if row.superseded]
    edits.lock_comment_ids(connection, edited)
    # A locked decision is getting a label, a report or an appeal.
    wanted = sa.select(decisions.c.id).where(decisions.c.id.in_([row.id for row in found]))
    locked = connection.scalars(wanted.with_for_update(skip_locked=True)).all()
    # This is a statement of its own, so that it sees all that was committed before the locks.
    rows = _unneeded(connection, community, locked)
    if not rows:
        return 0
    ids = [row.id for row in rows]
    stats.keep_audits(connection, ids)
    rule_hits.keep(connection, ids)
    # Erasing an author could no longer find the copies of their comments, so these go now.
    authored = [r.external_id for r in rows if r.external_id and r.author and not r.superseded]
    if authored:
        copies.erase_as_parent(connection, [community], authored)
    for table in _DEPENDENT:
        connection.execute(table.delete().where(table.c.decision_id.in_(ids)))
    connection.execute(decisions.delete().where(decisions.c.id.in_(ids)))
    communities.note_pruned(connection, community, max(row.created_at for row in rows))
    return len(rows)
