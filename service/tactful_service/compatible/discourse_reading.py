"""Make a comment of a forum's post, with what only the forum's API can say about it."""

import asyncio
import re
import time
from dataclasses import dataclass, field

from cachetools import TTLCache
from pydantic import BaseModel

from tactful.moderation.records import Comment, Role, if_late
from tactful.moderation.state import StoredDecision
from tactful.settings import MAX_TEXT_BYTES
from tactful.store.queries import decisions
from tactful_service.replica import Replica
from tactful_worker.discourse_api import Forum, Post, Reviewable, Topic, User, is_person
from tactful_worker.discourse_flags import is_distress

TRUSTED = 3  # the trust level of a regular member
MAX_QUOTED = 3  # Discourse allows its API 60 calls a minute, and the flags need some.
_QUOTE = re.compile(r"\[quote=[^\[\]]{0,200}?\bpost:(\d{1,12}), ?topic:(\d{1,12})")

_Key = tuple[str, int]  # the forum's address, and an id there


@dataclass(frozen=True)
class ForumFacts:
    """What a replica remembers of its forums' answers."""

    is_private: TTLCache[_Key, bool] = field(default_factory=lambda: TTLCache(10_000, ttl=60))
    users: TTLCache[_Key, User] = field(default_factory=lambda: TTLCache(10_000, ttl=3600))


class _Category(BaseModel):
    read_restricted: bool


class _CategoryPage(BaseModel):
    category: _Category


@dataclass(frozen=True)
class Reader:
    """A community's view of its forum. A method that asks the forum may raise `ForumFault`."""

    replica: Replica
    community: str
    forum: Forum
    facts: ForumFacts

    async def texts(self, post_id: int | None) -> list[StoredDecision]:
        """Return the decisions on a post's texts, the current first."""

        def read() -> list[StoredDecision]:
            with self.replica.database.read() as connection:
                ids = decisions.under_id(connection, self.community, str(post_id))
                return decisions.listed(connection, ids)

        return await asyncio.to_thread(read)

    async def current(self, id: int, known: Topic | None = None) -> tuple[Post, Topic] | None:
        """Return a post as it is now, with its topic, or None if it is gone."""
        post = await self.forum.find(f"posts/{id}", Post)
        if post is None:
            return None
        if known and post.post_number != 1:  # Only a first post's edit can change the topic.
            return post, known
        topic = await self._topic(post.topic_id) or known
        return (post, topic) if topic else None

    async def _topic(self, id: int) -> Topic | None:
        return await self.forum.find(f"t/{id}", Topic)

    async def may_read(self, topic: Topic) -> bool:
        """Return whether a topic is public, or in a private category that the admin has named."""
        id = topic.category_id
        if topic.archetype == "private_message":
            return False
        if id is None or id in self.forum.settings.private_categories:
            return True
        key = self.forum.settings.url, id
        is_private = self.facts.is_private.get(key)
        if is_private is None:
            page = await self.forum.find(f"c/{id}/show", _CategoryPage)
            is_private = page is None or page.category.read_restricted
            self.facts.is_private[key] = is_private
        return not is_private

    async def _user(self, id: int | None) -> User | None:
        if id is None or not is_person(id):
            return None
        key = self.forum.settings.url, id
        user = self.facts.users.get(key)
        if user is None:
            user = await self.forum.find(f"admin/users/{id}", User)
            if user:
                self.facts.users[key] = user
        return user

    async def comment(self, post: Post, topic: Topic) -> Comment | None:
        """Return a post as a comment, or None if Tactful does not read it."""
        if not (post.is_comment and _text(post.raw) and await self.may_read(topic)):
            return None
        author = await self._user(post.user_id)
        quoted = await self._quoted(post)
        parent = await self._parent(post, quoted)
        return Comment(
            _text(post.raw),
            self.community,
            str(post.id),
            _name(post.username),
            author_role=_role(post),
            author_since=author.created_at.timestamp() if author and author.created_at else None,
            parent_id=str(parent.id) if parent else None,
            parent_text=_text(parent.raw) if parent else None,
            thread=_title(topic.title),
            url=self.forum.link(post.id),
            title=_title(topic.title) if post.post_number == 1 else None,
            folds_case=True,
            posted_at=if_late(post.created_at.timestamp(), time.time()),
            quoted=tuple([_text(each.raw) for each in quoted if await self._is_shown(each)]),
        )

    async def rejected_comment(self, queued: Reviewable) -> Comment | None:
        """Return a queued post that never became a post, or None if Tactful does not read it."""
        draft = queued.payload
        if draft is None or not _text(draft.raw):
            return None
        topic = Topic(category_id=queued.category_id, archetype=draft.archetype)
        # A reply to a personal message has no category either.
        if topic.category_id is None or not await self.may_read(topic):
            return None
        author = await self._user(queued.target_created_by_id or queued.created_by_id)
        return Comment(
            _text(draft.raw),
            self.community,
            f"queued:{queued.id}",
            _name(author.username) if author else None,
            origin="suggestion",
            title=_title(draft.title),
            folds_case=True,
        )

    async def _by_number(self, topic_id: int, number: int) -> Post | None:
        post = await self.forum.find(f"posts/by_number/{topic_id}/{number}", Post)
        return post if post and post.is_comment and _text(post.raw) else None

    async def _parent(self, post: Post, quoted: list[Post]) -> Post | None:
        """Return the post that one answers, or else the first that it quotes from its topic."""
        number = post.reply_to_post_number
        for each in quoted:
            if each.topic_id == post.topic_id and number in (None, each.post_number):
                return each
        return await self._by_number(post.topic_id, number) if number else None

    async def _quoted(self, post: Post) -> list[Post]:
        """Return the posts that one's quotations name, of those that Tactful may read."""
        found = []
        for number, topic_id in list(dict.fromkeys(_QUOTE.findall(post.raw)))[:MAX_QUOTED]:
            source = await self._by_number(int(topic_id), int(number))
            if source and source.id != post.id and await self._is_readable(source, post):
                found.append(source)
        return found

    async def _is_shown(self, post: Post) -> bool:
        """Return False for a post that is hidden, or about to be. A quotation must not show it."""
        texts = await self.texts(post.id)
        is_withheld = bool(texts) and texts[0].judged == "withhold" and not is_distress(texts[0])
        return not (post.hidden or is_withheld)

    async def _is_readable(self, source: Post, quoting: Post) -> bool:
        if source.topic_id == quoting.topic_id:
            return True
        topic = await self._topic(source.topic_id)
        return topic is not None and await self.may_read(topic)


def _text(raw: str) -> str:
    return raw.replace("\0", " ").encode()[:MAX_TEXT_BYTES].decode(errors="ignore").strip()


def _title(title: str | None) -> str | None:
    return _text(title or "")[:1000] or None


def _name(username: str | None) -> str | None:
    return "".join(filter(str.isprintable, username or "")).strip()[:256] or None


def _role(post: Post) -> Role:
    if post.staff:
        return "staff"
    return "trusted" if (post.trust_level or 0) >= TRUSTED else "member"
