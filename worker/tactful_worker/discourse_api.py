"""Call Discourse's API, and read its posts, topics and reviewables."""

import asyncio
import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Annotated, Any, Self, TypeVar

import httpx
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from tactful.process.loopback import may_proxy
from tactful.store.transactions.platforms import Discourse
from tactful_worker import webhook_request
from tactful_worker.webhook_request import Failure

INAPPROPRIATE, NOTIFY_MODERATORS, SPAM = 4, 7, 8  # the types of flag
FLAGGED_POST, QUEUED_POST = "ReviewableFlaggedPost", "ReviewableQueuedPost"
PAGE = 50  # posts in the list of the latest
CALL_S = 10
KEY_WARNING, READING_WARNING = "Discourse key", "Discourse reading"
_REGULAR = 1  # a post's type
_REFUSALS = (403, 404, 422)
_NEEDED_KEY = "Make a key with the scope Global, for the user system or another admin"

_LONG_AGO = datetime.fromtimestamp(0, UTC)
_tls = functools.cache(httpx.create_ssl_context)

Number = Annotated[int, Field(gt=-(2**62), lt=2**62)]
Model = TypeVar("Model", bound=BaseModel)


class ForumFault(Exception):
    """A call failed, and may succeed later. `status` is 0 unless the forum answered an error."""

    def __init__(self, failure: Failure, status: int = 0) -> None:
        super().__init__(failure.cause)
        self.failure, self.status = failure, status


class Refused(ForumFault):
    """The forum refused a call. Unless the key is at fault, trying again will not help."""


def is_person(user_id: int | None) -> bool:
    """Return whether a user is a person. `system` and the bots have ids below 1."""
    return user_id is not None and user_id > 0


class User(BaseModel):
    id: Number
    username: str | None = None
    created_at: AwareDatetime | None = None


class Topic(BaseModel):
    title: str | None = None
    category_id: Number | None = None
    archetype: str | None = None


class _Action(BaseModel):
    id: int
    can_act: bool = False


class Post(BaseModel):
    id: Number
    raw: str = ""
    user_id: Number | None = None
    username: str | None = None
    staff: bool = False
    trust_level: int | None = None
    post_type: int = _REGULAR
    topic_id: Number = 0
    post_number: Number = 0
    reply_to_post_number: Number | None = None
    created_at: AwareDatetime = _LONG_AGO
    updated_at: AwareDatetime = _LONG_AGO
    hidden: bool = False
    user_deleted: bool = False
    deleted_at: str | None = None
    deleted_by: User | None = None
    actions_summary: list[_Action] | None = None  # A webhook has none.
    # A webhook and the list have these, and a post that is read alone does not.
    topic_title: str | None = None
    category_id: Number | None = None
    topic_archetype: str | None = None

    @property
    def topic(self) -> Topic:
        return Topic(
            title=self.topic_title, category_id=self.category_id, archetype=self.topic_archetype
        )

    @property
    def is_comment(self) -> bool:
        """Return whether a person wrote it for all readers of its topic, and it is still there."""
        is_deleted = self.user_deleted or self.deleted_at is not None
        return is_person(self.user_id) and self.post_type == _REGULAR and not is_deleted

    @property
    def can_be_flagged(self) -> bool:
        """Return whether it is shown, and has no flag of the key's user."""
        if self.actions_summary is None:
            return not self.hidden
        flags = (INAPPROPRIATE, SPAM)
        return any(action.can_act and action.id in flags for action in self.actions_summary)


class _Draft(BaseModel):
    raw: str = ""
    title: str | None = None
    archetype: str | None = None


class Reviewable(BaseModel):
    id: Number
    type: str
    status: int | str
    version: Number = 0
    post_id: Number | None = None
    target_id: Number | None = None  # Only this is left once the post is deleted.
    category_id: Number | None = None
    created_at: AwareDatetime | None = None
    created_by_id: Number | None = None
    target_created_by_id: Number | None = None
    payload: _Draft | None = None  # of a queued post


class _Latest(BaseModel):
    latest_posts: list[Post]


class Forum:
    """A forum, as its API's user sees it. Any call may raise `ForumFault`."""

    def __init__(self, http: httpx.AsyncClient, settings: Discourse) -> None:
        self._http, self.settings = http, settings

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Discourse) -> AsyncIterator[Self]:
        async with httpx.AsyncClient(verify=_tls(), trust_env=may_proxy(settings.url)) as http:
            yield cls(http, settings)

    def link(self, post_id: int) -> str:
        return f"{self.settings.shown_url}/p/{post_id}"

    async def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        headers = {"Api-Key": self.settings.api_key, "Api-Username": self.settings.api_username}
        url = f"{self.settings.url}/{path}.json"
        try:
            async with asyncio.timeout(CALL_S):
                answer = await self._http.request(
                    method, url, headers=headers, timeout=None, **options
                )
        except TimeoutError:
            raise ForumFault(Failure(f"the forum did not answer within {CALL_S} s")) from None
        except (httpx.HTTPError, UnicodeError) as error:
            cause = f"the forum was not reached: {type(error).__name__}"
            raise ForumFault(Failure(cause)) from None
        if not answer.is_success:
            fault = Refused if answer.status_code in _REFUSALS else ForumFault
            raise fault(webhook_request.failure_of(answer), answer.status_code)
        return answer

    async def get(self, path: str, model: type[Model], **query: str | int) -> Model:
        answer = await self.call("GET", path, params=query)
        try:
            return model.model_validate_json(answer.content)
        except ValidationError:
            cause = "the answer is not Discourse's: check the forum's address"
            raise ForumFault(Failure(cause)) from None

    async def find(self, path: str, model: type[Model]) -> Model | None:
        """Return something, or None if it is gone or a working key's user may not see it."""
        try:
            return await self.get(path, model)
        except Refused:
            await self.test_reading()
            return None

    async def latest(self, before: int | None = None) -> list[Post]:
        """Return the newest `PAGE` posts that are shown, of all or of those before an id."""
        query = {"before": before} if before else {}
        return (await self.get("posts", _Latest, **query)).latest_posts

    async def test_reading(self) -> None:
        """Raise `ForumFault` unless the key is that of a member of staff."""
        try:
            await self.call("GET", "review/count")
        except Refused as refusal:
            cause = f"the forum answered {refusal.status}: check its address and the API key"
            raise ForumFault(Failure(f"{cause}. {_NEEDED_KEY}")) from None

    async def test_key(self) -> None:
        """Raise `ForumFault` unless the key may read and flag."""
        await self.test_reading()
        try:
            # There is no such post, so a key that may flag gets a 404.
            await self.call("POST", "post_actions", data={"id": 0, "post_action_type_id": SPAM})
        except Refused as refusal:
            if refusal.status == httpx.codes.FORBIDDEN:
                cause = "the forum answered 403, as the API key may only read"
                raise ForumFault(Failure(f"{cause}. {_NEEDED_KEY}")) from None
