"""This module ends a rolling upgrade from 0.1.0.

A replica of 0.1.0 cannot load the models that this release trains, so training waits until the last
old process has gone. Those processes also stored decisions, labels and reports without the state
that this release derives from them. That is made up for here, in steps that are safe to repeat.
"""

import logging
import time
from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from tactful.bandit.policy import Policy
from tactful.moderation.records import Comment
from tactful.store.comments import authors, edits, precedents
from tactful.store.db import engines, overlap, tables
from tactful.store.db.database import Database
from tactful.store.db.tables import decisions, feedback, reports
from tactful.store.models import earlier, rebuilds

log = logging.getLogger(__name__)

CHUNK = 256
QUIET_S = 3  # An old process that has lost its connections makes a new one within this time.
REMIND_S = 60
MARGIN_S = 300  # A row may be dated before the overlap, if it waited for the migration.


class Handover:
    def __init__(self, database: Database, policy: Policy) -> None:
        self._database, self._policy = database, policy
        with database.read() as connection:
            self._since = overlap.since(connection)
        self._seen_at = time.monotonic()
        self._remind_at = 0.0
        if self.done:  # Another trainer may have ended the overlap while this one started.
            earlier.adopt(database, policy)

    @property
    def done(self) -> bool:
        return self._since is None

    def advance(self) -> None:
        """End the overlap if no process of 0.1.0 is left."""
        if self._since is None:
            return
        with self._database.read() as connection:
            remaining = overlap.earlier_connections(connection)
        now = time.monotonic()
        if remaining:
            self._seen_at = now
            if now >= self._remind_at:
                self._remind_at = now + REMIND_S
                log.warning("training waits for 0.1.0 to stop", extra={"connections": remaining})
        elif now > self._seen_at + QUIET_S:
            make_up_for_earlier_release(self._database, self._since)
            with self._database.write() as connection:
                overlap.end(connection)
            earlier.adopt(self._database, self._policy)
            with self._database.write() as connection:
                rebuilds.keep_model(connection, self._policy.fingerprint)
            self._since = None
            log.info("the upgrade from 0.1.0 is complete")


def make_up_for_earlier_release(database: Database, began: float) -> None:
    """Derive what 0.1.0 did not, for all that has been stored since the overlap began."""
    since = began - MARGIN_S
    touched = sa.union(
        sa.select(decisions.c.id).where(decisions.c.created_at >= since),
        *(sa.select(t.c.decision_id).where(t.c.created_at >= since) for t in (feedback, reports)),
    )
    with database.read() as connection:
        engines.be_patient(connection)
        ids = sorted(connection.scalars(touched))
    for start in range(0, len(ids), CHUNK):
        for step in (_supersede_earlier_texts, _refile_and_flag):
            with database.write() as connection:
                step(connection, ids[start : start + CHUNK])
    _finish_erasures(database)
    _recount_authors(database)


def _supersede_earlier_texts(connection: sa.Connection, ids: Sequence[str]) -> None:
    """Leave the newest current text under each comment's id. The authors are recounted later."""
    posted = decisions.c.origin == "decide", decisions.c.external_id.is_not(None)
    names = sa.select(*decisions.c["community", "external_id"]).where(*posted)
    rows = connection.execute(names.where(decisions.c.id.in_(ids))).all()
    edits.take_turns(connection, [Comment("", row.community, row.external_id) for row in rows])
    current = sa.select(*decisions.c["id", "community", "external_id", "origin", "superseded"])
    current = current.where(
        *posted,
        ~decisions.c.superseded,
        decisions.c.community.in_({row.community for row in rows}),
        decisions.c.external_id.in_({row.external_id for row in rows}),
    )
    oldest_first = current.order_by(decisions.c.created_at, decisions.c.id)
    edits.make_current(connection, connection.execute(oldest_first).all(), fresh=())


def _refile_and_flag(connection: sa.Connection, ids: Sequence[str]) -> None:
    """File the labels that stand as precedents, and flag the held and the reported comments."""
    locked = sa.select(decisions.c.id).where(decisions.c.id.in_(ids)).order_by(decisions.c.id)
    connection.execute(locked.with_for_update(key_share=True))
    precedents.refile(connection, ids)
    is_held = decisions.c.ground == "review"
    first_report = sa.select(sa.func.min(reports.c.created_at))
    reported_at = first_report.where(reports.c.decision_id == decisions.c.id).scalar_subquery()
    unflagged = decisions.update().where(
        decisions.c.id.in_(ids),
        decisions.c.flagged_at.is_(None),
        decisions.c.waiting,
        is_held | (decisions.c.reports > decisions.c.reports_seen),
    )
    flagged_at = sa.case((is_held, decisions.c.created_at), else_=reported_at)
    connection.execute(unflagged.values(flagged_at=flagged_at))


def _finish_erasures(database: Database) -> None:
    """Delete the rows of erased decisions from the tables that 0.1.0 does not know."""
    for table in tables.metadata.sorted_tables:
        if "decision_id" in table.c and not table.c.decision_id.foreign_keys:
            is_erased = ~sa.exists().where(decisions.c.id == table.c.decision_id)
            with database.write() as connection:
                engines.be_patient(connection)
                connection.execute(table.delete().where(is_erased))


def _recount_authors(database: Database) -> None:
    """Correct each author's count by its error, which new decisions meanwhile do not change."""
    counted = tables.authors.c
    both = sa.union_all(
        sa.select(*decisions.c["community", "author"], sa.literal(1).label("approved")).where(
            authors.APPROVED
        ),
        sa.select(counted.community, counted.author, -counted.approved),
    ).subquery()
    error = sa.func.sum(both.c.approved)
    wrong = sa.select(both.c.community, both.c.author, error).having(error != 0)
    with database.write() as connection:
        engines.be_patient(connection)
        if not overlap.lock(connection):  # Two trainers must not both apply the correction.
            return
        rows = connection.execute(wrong.group_by(both.c.community, both.c.author))
        authors.change(connection, Counter({(name, who): int(by) for name, who, by in rows}))
