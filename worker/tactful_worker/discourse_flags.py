"""Carry a reversal out on a Discourse forum, by raising or rejecting a flag."""

import asyncio
import logging
from typing import Any

import httpx

from tactful.bandit import scores
from tactful.store.db.database import Database
from tactful.store.queries import decisions, site_warnings
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Discourse, Review
from tactful.store.transactions.reversals import Reversal
from tactful_worker import webhook_request
from tactful_worker.webhook_request import TIMEOUT_S, Failure

log = logging.getLogger(__name__)

INAPPROPRIATE, SPAM = 4, 8  # the types of flag
_ABOUT_THE_POST = (403, 404, 422)  # Unless the key is at fault, trying again will not help.
_MAX_REVIEWABLES = 500  # in one topic


class Forum:
    def __init__(self, http: httpx.AsyncClient, database: Database, settings: Discourse) -> None:
        self._http, self._database, self._settings = http, database, settings

    async def apply(self, reversal: Reversal) -> Failure | None:
        """Hide or show a post, and return the failure if it is worth another try."""
        if not (reversal.id and reversal.id.isascii() and reversal.id.isdecimal()):
            return None  # This comment did not come from the forum.
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await self._apply_or_leave(reversal)
        except TimeoutError:
            return Failure(f"the forum did not answer within {TIMEOUT_S} s")
        except httpx.HTTPStatusError as error:
            return webhook_request.failure_of(error.response)
        except (httpx.HTTPError, UnicodeError) as error:
            return Failure(f"the forum was not reached: {type(error).__name__}")
        except (ValueError, KeyError, TypeError):
            return Failure("the answer is not Discourse's: check the forum's address")
        return None

    async def _apply_or_leave(self, reversal: Reversal) -> None:
        try:
            post = await self._call("GET", f"posts/{reversal.id}.json")
            if reversal.action == "publish":
                await self._show(reversal.community, post)
            elif not (post.get("hidden") or post.get("deleted_at")):
                await self._flag(reversal, post)
        except httpx.HTTPStatusError as error:
            if (status := error.response.status_code) not in _ABOUT_THE_POST:
                raise
            await self._call("GET", "review/count.json")  # This fails unless the key is staff's.
            if status != httpx.codes.NOT_FOUND:
                self._warn(reversal, status)

    async def _flag(self, reversal: Reversal, post: dict[str, Any]) -> None:
        with self._database.read() as connection:
            rows = decisions.columns(connection, [reversal.decision_id], "named_category", "scores")
        is_spam = any((named or scores.category(scored)) == "spam" for named, scored in rows)
        flag = {"id": post["id"], "post_action_type_id": SPAM if is_spam else INAPPROPRIATE}
        # This hides the post and leaves the verdict to a person. `take_action` would give it too.
        await self._call("POST", "post_actions.json", data=flag | {"queue_for_review": "true"})

    async def _show(self, community: str, post: dict[str, Any]) -> None:
        if not (pending := await self._pending_review(post)):
            if post.get("hidden"):
                await self._call("PUT", f"posts/{post['id']}/unhide.json")
            return
        review = Review(community, pending["id"], pending["version"] + 1)
        with self._database.write() as connection:
            platforms.note_own(connection, review)
        path = f"review/{pending['id']}/perform/disagree.json"
        try:
            await self._call("PUT", path, data={"version": pending["version"]})
        except httpx.HTTPStatusError as error:
            if error.response.is_client_error:  # It was not made, so that version is another's.
                with self._database.write() as connection:
                    platforms.forget_own(connection, review)
            raise

    async def _pending_review(self, post: dict[str, Any]) -> dict[str, Any] | None:
        query = {"type": "ReviewableFlaggedPost", "status": "pending", "topic_id": post["topic_id"]}
        seen = 0
        while seen < _MAX_REVIEWABLES:
            page = await self._call("GET", "review.json", params=query | {"offset": seen})
            listed: list[dict[str, Any]] = page["reviewables"]
            found = next((each for each in listed if each.get("post_id") == post["id"]), None)
            if found or not listed:
                return found
            seen += len(listed)
        return None

    async def _call(self, method: str, path: str, **options: Any) -> Any:
        forum = self._settings
        headers = {"Api-Key": forum.api_key, "Api-Username": forum.api_username}
        url = f"{forum.url}/{path}"
        answer = await self._http.request(method, url, headers=headers, timeout=None, **options)
        answer.raise_for_status()
        return answer.json() if method == "GET" else None

    def _warn(self, reversal: Reversal, status: int) -> None:
        message = (
            f"Discourse refused to {reversal.action} post {reversal.id} ({status}). Do it there."
        )
        log.warning(message, extra={"community": reversal.community})
        with self._database.write() as connection:
            site_warnings.note(connection, reversal.community, "Discourse refusal", message)
