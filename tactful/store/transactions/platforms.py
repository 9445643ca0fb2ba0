"""Store how a community is joined to Coral or to Discourse."""

from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from tactful.store.db.database import insert_new
from tactful.store.db.tables import own_reviews
from tactful.store.db.tables import platforms as table
from tactful.store.queries import communities


@dataclass(frozen=True)
class Coral:
    secret: str


@dataclass(frozen=True)
class Discourse:
    url: str
    secret: str
    api_key: str
    api_username: str


Platform = TypeVar("Platform", Coral, Discourse)


def _row_of(community: str, kind: type[Coral | Discourse]) -> sa.ColumnElement[bool]:
    return (table.c.community == community) & (table.c.platform == kind.__name__.lower())


def get(connection: sa.Connection, community: str, kind: type[Platform]) -> Platform | None:
    settings = connection.scalar(sa.select(table.c.settings).where(_row_of(community, kind)))
    return kind(**settings) if settings else None


def join(connection: sa.Connection, community: str, platform: Coral | Discourse) -> None:
    communities.create(connection, community)
    communities.lock(connection, community)
    leave(connection, community, type(platform))
    row = {"platform": type(platform).__name__.lower(), "settings": vars(platform)}
    connection.execute(table.insert(), row | {"community": community})


def leave(connection: sa.Connection, community: str, kind: type[Coral | Discourse]) -> bool:
    return bool(connection.execute(table.delete().where(_row_of(community, kind))).rowcount)


@dataclass(frozen=True)
class Review:
    """A review takes one of Discourse's reviewables to a version."""

    community: str
    reviewable: int
    version: int


def note_own(connection: sa.Connection, review: Review) -> None:
    """Record that Tactful makes this review, so that its webhook is not taken for a label."""
    connection.execute(insert_new(connection, own_reviews), vars(review))


def forget_own(connection: sa.Connection, review: Review) -> None:
    connection.execute(own_reviews.delete().filter_by(**vars(review)))


def is_own(connection: sa.Connection, review: Review) -> bool:
    return connection.execute(own_reviews.select().filter_by(**vars(review))).first() is not None
