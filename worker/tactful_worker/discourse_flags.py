"""Carry a reversal out on a Discourse forum, by raising or rejecting a flag."""

import asyncio
import logging
from contextlib import suppress
from typing import Literal

import httpx
from pydantic import BaseModel

from tactful.bandit import scores
from tactful.moderation.state import StoredDecision
from tactful.store.db.database import Database
from tactful.store.queries import decisions, site_warnings
from tactful.store.transactions import platforms
from tactful.store.transactions.platforms import Review
from tactful.store.transactions.reversals import Reversal
from tactful_worker.discourse_api import (
    FLAGGED_POST,
    INAPPROPRIATE,
    NOTIFY_MODERATORS,
    SPAM,
    Forum,
    ForumFault,
    Post,
    Refused,
    Reviewable,
)
from tactful_worker.webhook_request import TIMEOUT_S, Failure

log = logging.getLogger(__name__)

_MAX_REVIEWABLES = 500  # in one topic
_MODERATORS = 2  # their group, whose name is in the forum's language
_DISTRESS = (
    "Tactful thinks that the writer of this post may want to harm themselves. "
    "It has not been hidden. Please read it soon."
)


class _Reviewables(BaseModel):
    reviewables: list[Reviewable]


class _Group(BaseModel):
    id: int
    name: str


class _Site(BaseModel):
    groups: list[_Group] = []


def is_distress(decision: StoredDecision) -> bool:
    """Return whether a post's writer may need help, and no person or rule has decided on it."""
    is_automatic = decision.settled_by in ("model", "precedent", "adviser")
    return is_automatic and scores.category(decision.scores) == "self_harm"


class Flags:
    def __init__(self, forum: Forum, database: Database) -> None:
        self._forum, self._database = forum, database

    async def apply(self, reversal: Reversal) -> Failure | None:
        """Hide or show a post, and return the failure if it is worth another try."""
        if not (reversal.id and reversal.id.isascii() and reversal.id.isdecimal()):
            return None  # This comment did not come from the forum.
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await self._apply_or_warn(reversal)
        except TimeoutError:
            return Failure(f"the forum did not answer within {TIMEOUT_S} s")
        except ForumFault as fault:
            return fault.failure
        return None

    async def _apply_or_warn(self, reversal: Reversal) -> None:
        post = await self._forum.find(f"posts/{reversal.id}", Post)
        with self._database.read() as connection:
            decision = decisions.find(connection, [reversal.decision_id]).get(reversal.decision_id)
        if post is None or post.deleted_at or decision is None:
            return
        try:
            if is_distress(decision) and not post.hidden:
                await self._report_distress(post)
            elif reversal.action == "publish":
                await self._show(decision, post)
            elif not post.hidden:
                await self._hide(decision, post)
        except Refused as refusal:
            await self._forum.test_key()
            self._warn(reversal, refusal.status)

    async def _report_distress(self, post: Post) -> None:
        try:
            await self._flag(post, NOTIFY_MODERATORS, hides=False, message=_DISTRESS)
        except Refused:
            await self._forum.test_key()
            if not await self._pending_review(post):
                await self._write_to_moderators(post, "A member may need help", _DISTRESS)

    async def _hide(self, decision: StoredDecision, post: Post) -> None:
        """Hide a post. If the forum refuses every way, tell its moderators and raise `Refused`."""
        kind = SPAM if decision.standing_category == "spam" else INAPPROPRIATE
        try:
            await self._flag(post, kind)
        except Refused:
            await self._forum.test_key()
            why = (decision.standing_category or "against your rules").replace("_", " ")
            message = f"Tactful would hide this post ({why})."
            if await self._flag_anew(post, kind, message) or await self._agree(decision, post):
                return
            message += " Discourse refused its flag, so the post is still shown. Please read it."
            await self._write_to_moderators(post, "A post that Tactful cannot hide", message)
            raise

    async def _flag(self, post: Post, kind: int, hides: bool = True, message: str = "") -> None:
        form: dict[str, str | int] = {"id": post.id, "post_action_type_id": kind}
        if hides:  # This leaves the verdict to a person. `take_action` would give it too.
            form["queue_for_review"] = "true"
        if kind == NOTIFY_MODERATORS:
            form["message"] = message
        await self._forum.call("POST", "post_actions", data=form)

    async def _flag_anew(self, post: Post, kind: int, message: str) -> bool:
        """Withdraw an earlier flag, which a user may do for a short while, and raise another."""
        for earlier in (INAPPROPRIATE, SPAM):
            with suppress(Refused):
                query = {"post_action_type_id": earlier}
                await self._forum.call("DELETE", f"post_actions/{post.id}", params=query)
        # A type that has just been reviewed is refused, unless the post has been edited since.
        for each in (kind, NOTIFY_MODERATORS):
            with suppress(Refused):
                await self._flag(post, each, message=message)
                return True
        return False

    async def _agree(self, decision: StoredDecision, post: Post) -> bool:
        """Hide a post by agreeing with its pending flags. That takes a person's verdict."""
        if not (decision.is_removed and await self._review(decision, post, "agree_and_hide")):
            return False
        # It hides nothing if the review's flags have all been removed.
        return (await self._forum.get(f"posts/{post.id}", Post)).hidden

    async def _show(self, decision: StoredDecision, post: Post) -> None:
        if not await self._review(decision, post, "disagree") and post.hidden:
            await self._forum.call("PUT", f"posts/{post.id}/unhide")

    async def _review(
        self, decision: StoredDecision, post: Post, action: Literal["disagree", "agree_and_hide"]
    ) -> bool:
        """Settle a post's flags. Return False if none wait, or a moderator has claimed them."""
        pending = await self._pending_review(post)
        if pending is None:
            return False
        review = Review(decision.community, pending.id, pending.version + 1)
        with self._database.write() as connection:
            platforms.note_own(connection, review)
        path = f"review/{pending.id}/perform/{action}"
        try:
            await self._forum.call("PUT", path, data={"version": pending.version})
        except ForumFault as fault:
            if httpx.codes.is_client_error(fault.status):
                # It was not made, so that version is another's.
                with self._database.write() as connection:
                    platforms.forget_own(connection, review)
            if not isinstance(fault, Refused):
                raise
            await self._forum.test_key()
            return False
        return True

    async def _pending_review(self, post: Post) -> Reviewable | None:
        seen = 0
        while seen < _MAX_REVIEWABLES:
            page = await self._forum.get(
                "review",
                _Reviewables,
                type=FLAGGED_POST,
                status="pending",
                topic_id=post.topic_id,
                priority="low",  # This is the lowest to list, so all are listed.
                offset=seen,
            )
            found = next((each for each in page.reviewables if each.post_id == post.id), None)
            if found or not page.reviewables:
                return found
            seen += len(page.reviewables)
        return None

    async def _write_to_moderators(self, post: Post, title: str, message: str) -> None:
        site = await self._forum.find("site", _Site) or _Site()
        names = {group.id: group.name for group in site.groups}
        form = {
            "archetype": "private_message",
            "target_recipients": names.get(_MODERATORS, "moderators"),
            "title": f"{title} (post {post.id})",
            "raw": f"{message}\n\n{self._forum.link(post.id)}",
        }
        await self._forum.call("POST", "posts", data=form)

    def _warn(self, reversal: Reversal, status: int) -> None:
        message = (
            f"Discourse refused to {reversal.action} post {reversal.id} ({status}). Do it there."
        )
        log.warning(message, extra={"community": reversal.community})
        with self._database.write() as connection:
            site_warnings.note(connection, reversal.community, "Discourse refusal", message)
