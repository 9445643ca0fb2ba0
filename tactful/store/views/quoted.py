"""Find the comments that a new one may be quoting."""

from dataclasses import dataclass

import sqlalchemy as sa

from tactful.moderation import quoting
from tactful.moderation.records import Comment
from tactful.store.db import states
from tactful.store.db.database import Database
from tactful.store.db.tables import decisions as table
from tactful.store.queries import decisions


@dataclass(frozen=True)
class StoredSources:
    """The pipeline's `Sources`, in the database."""

    database: Database
    community: str

    def parents(self, comment: Comment) -> list[str]:
        """Return the texts that a comment answers. An author's own withheld one excuses nothing."""
        with self.database.read() as connection:
            parent = decisions.parent_of(connection, comment)
        if parent and parent.judged == "withhold" and parent.author == comment.author is not None:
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
