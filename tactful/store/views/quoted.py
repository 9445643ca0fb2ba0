"""Find the comments that a new one may be quoting, and the labels on its author's name."""

from dataclasses import dataclass

import sqlalchemy as sa

from tactful.moderation import quoting
from tactful.moderation.records import Comment, Part
from tactful.moderation.state import StoredDecision
from tactful.store.db import states
from tactful.store.db.database import Database
from tactful.store.db.tables import decisions as table
from tactful.store.queries import decisions

OWN_RECENT = 20


@dataclass(frozen=True)
class StoredSources:
    """The pipeline's `Sources`, in the database."""

    database: Database
    community: str

    def parents(self, comment: Comment, even_withheld: bool) -> list[str]:
        with self.database.read() as connection:
            parent = decisions.parent_of(connection, comment) or _own_with_text(connection, comment)
        if parent and parent.judged == "withhold":
            is_own = comment.author is not None and parent.author == comment.author
            if is_own or not even_withheld:
                return []
        return list(filter(None, [comment.parent_text, parent.text if parent else None]))

    def published(self, word: str) -> list[str]:
        is_shown = sa.literal_column(states.JUDGED) == "publish"
        is_shown &= table.c.origin.in_(["decide", "import"])
        recent = (
            sa.select(table.c.id)
            .where(table.c.community == self.community)
            .order_by(table.c.created_at.desc())
            .limit(quoting.RECENT)
            .subquery()
        )
        query = sa.select(table.c.text).join_from(recent, table, table.c.id == recent.c.id)
        query = query.where(is_shown, table.c.text.contains(word, autoescape=True))
        newest = query.order_by(table.c.created_at.desc()).limit(quoting.CANDIDATES)
        with self.database.read() as connection:
            return list(connection.scalars(newest))

    def is_approved(self, part: Part, name: str) -> bool:
        query = sa.select(table.c.verdict).where(
            table.c.community == self.community,
            table.c[part] == name,
            table.c.part == part,
            table.c.teaches,
            states.where(states.JUDGES_A_NAME),
        )
        with self.database.read() as connection:
            return connection.scalar(query.order_by(table.c.judged_at.desc()).limit(1)) is False


def _own_with_text(connection: sa.Connection, comment: Comment) -> StoredDecision | None:
    """Return the author's own recent comment that has come as `parent_text`, if there is one."""
    if not (comment.author and comment.parent_text):
        return None
    theirs = table.c.community == comment.community, table.c.author == comment.author
    newest = decisions.ALL.where(*theirs).order_by(table.c.created_at.desc()).limit(OWN_RECENT)
    found = decisions.fetch(connection, newest)
    return next((each for each in found if each.text == comment.parent_text), None)
