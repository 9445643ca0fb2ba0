"""Store how a community is joined to Coral or to Discourse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar
from urllib.parse import urlsplit

import sqlalchemy as sa

from tactful.store.db.database import insert_new
from tactful.store.db.tables import own_reviews
from tactful.store.db.tables import platforms as table
from tactful.store.queries import communities

MOST_IDS = 1000  # in each list of a forum's progress


@dataclass(frozen=True)
class Coral:
    secret: str


@dataclass(frozen=True)
class Discourse:
    url: str
    secret: str
    api_key: str
    api_username: str
    private_categories: Sequence[int] = ()  # those that Tactful reads all the same

    @property
    def shown_url(self) -> str:
        """Return its address without any user and password."""
        parts = urlsplit(self.url)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


@dataclass(frozen=True)
class ForumProgress:
    """How far Tactful has followed a forum. All numbers but the times are the ids of posts."""

    joined_at: float | None = None  # None: an earlier release joined it.
    is_key_tested: bool = False
    checked_up_to: int | None = None  # None: the forum's list has not been read yet.
    edits_until: float = 0  # by the forum's clock
    checked: Sequence[int] = ()  # later ones, so that none is stored again after its erasure
    waiting: Sequence[int] = ()  # These are checked once the forum answers again.
    deleted: Sequence[int] = ()  # by moderators, whose recovery of one is a verdict too

    def with_checked(self, post: int) -> Self:
        is_later = post > (self.checked_up_to or 0)
        checked = _with(self.checked, post) if is_later else self.checked
        return replace(self, checked=checked, waiting=_without(self.waiting, post))

    def with_waiting(self, post: int) -> Self:
        return replace(self, waiting=_with(self.waiting, post))

    def with_deleted(self, post: int) -> Self:
        return replace(self, deleted=_with(self.deleted, post))

    def with_recovered(self, post: int) -> Self:
        return replace(self, deleted=_without(self.deleted, post))

    def up_to(self, post: int, edits_until: float = 0) -> Self:
        """Return it with all posts checked up to one, and all edits until a time."""
        last = max(post, self.checked_up_to or 0)
        return replace(
            self,
            checked_up_to=last,
            edits_until=max(edits_until, self.edits_until),
            checked=[id for id in self.checked if id > last],
        )


def _with(ids: Sequence[int], last: int) -> list[int]:
    return [*_without(ids, last), last][-MOST_IDS:]


def _without(ids: Sequence[int], unwanted: int) -> list[int]:
    return [id for id in ids if id != unwanted]


_Row = Coral | Discourse | ForumProgress
Platform = TypeVar("Platform", Coral, Discourse)
_Kind = TypeVar("_Kind", Coral, Discourse, ForumProgress)


def _name(kind: type[_Row]) -> str:
    return kind.__name__.lower()


def _row_of(community: str, kind: type[_Row]) -> sa.ColumnElement[bool]:
    return (table.c.community == community) & (table.c.platform == _name(kind))


def get(connection: sa.Connection, community: str, kind: type[_Kind]) -> _Kind | None:
    settings = connection.scalar(sa.select(table.c.settings).where(_row_of(community, kind)))
    return kind(**settings) if settings else None


def forums(connection: sa.Connection) -> dict[str, Discourse]:
    """Return the forum of each community that has one."""
    query = sa.select(*table.c["community", "settings"]).where(table.c.platform == _name(Discourse))
    return {name: Discourse(**settings) for name, settings in connection.execute(query)}


def join(connection: sa.Connection, community: str, platform: Coral | Discourse) -> None:
    communities.create(connection, community)
    communities.lock(connection, community)
    put(connection, community, platform)


def put(connection: sa.Connection, community: str, settings: _Row) -> None:
    """Replace a row of a locked community."""
    leave(connection, community, type(settings))
    row = {"community": community, "platform": _name(type(settings)), "settings": vars(settings)}
    connection.execute(table.insert(), row)


def leave(connection: sa.Connection, community: str, kind: type[_Row]) -> bool:
    return bool(connection.execute(table.delete().where(_row_of(community, kind))).rowcount)


def progress(connection: sa.Connection, community: str) -> ForumProgress:
    return get(connection, community, ForumProgress) or ForumProgress()


def advance(
    connection: sa.Connection,
    community: str,
    url: str,
    change: Callable[[ForumProgress], ForumProgress],
) -> None:
    """Change a community's progress, unless it has left the forum at this address meanwhile."""
    communities.hold(connection, community)
    forum = get(connection, community, Discourse)
    if forum and forum.url == url:
        put(connection, community, change(progress(connection, community)))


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
