"""Report on a community's adviser, and try guidelines on it, for the routes and the console."""

import asyncio
import time
from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa

from tactful.bandit.controls import Controls
from tactful.bandit.worth import DAY_S
from tactful.errors import Conflict, Unavailable
from tactful.moderation.advising.questions import Answer, Question
from tactful.moderation.state import StoredDecision
from tactful.settings import Settings
from tactful.store.queries import advice, communities, decisions
from tactful.store.queries.advice import Usage
from tactful.store.views import advising
from tactful_service.replica import Replica
from tactful_service.schemas.adviser import AdviserOut, AdviserTrialIn, Week
from tactful_worker.advising.server import AdviserServer

WEEKS, TRIED = 12, 10
_NOT_ASKED = "It speaks to the adviser, so it would go to a person and not be sent."


def report(connection: sa.Connection, community: str, settings: Settings) -> AdviserOut:
    guidelines = _controls(connection, community).guidelines
    setup = advice.setup_of(guidelines, settings.adviser_model)
    agreement = advising.agreement(connection, community, setup)
    outdated, last = advice.under_other_guidelines(connection, community, guidelines)
    return AdviserOut(
        configured=settings.adviser_url is not None,
        model=settings.adviser_model,
        judged=agreement.checked + agreement.judged,
        error=agreement.error,
        trusted=agreement.is_trusted,
        outdated=outdated,
        outdated_until=datetime.fromtimestamp(last, UTC) if last else None,
        weeks=_weeks(connection, community),
    )


def _controls(connection: sa.Connection, community: str) -> Controls:
    found = communities.find(connection, [community])
    return found[0].controls if found else Controls()


def _weeks(connection: sa.Connection, community: str) -> list[Week]:
    first = monday(int(time.time() // DAY_S)) - 7 * (WEEKS - 1)
    used, agreed = defaultdict(list), defaultdict(list)
    for day, usage in advice.usage_since(connection, community, first).items():
        used[monday(day)].append(usage)
    for day, agrees in advising.agreement_by_day(connection, community, first):
        agreed[monday(day)].append(agrees)
    return [
        Week(
            since=datetime.fromtimestamp(start * DAY_S, UTC).date(),
            judged=len(agreed[start]),
            agreed=sum(agreed[start]),
            **Usage(*map(sum, zip(*used[start], strict=True)))._asdict(),
        )
        for start in sorted(used, reverse=True)
    ]


def monday(day: int) -> int:
    """Return the Monday of a day's week. Both count from 1 January 1970, a Thursday."""
    return day - (day + 3) % 7


def to_try(connection: sa.Connection, community: str) -> list[StoredDecision]:
    """Return a few comments that show what guidelines do: removed, approved and new ones."""
    labelled = advising.labelled(connection, community)
    kinds = ([row.id for row in labelled if row.verdict is toxic][:3] for toxic in (True, False))
    newest = advising.newest_with_text(connection, community, TRIED)
    ids = dict.fromkeys([*(id for kind in kinds for id in kind), *newest])
    return decisions.listed(connection, list(ids)[:TRIED])


async def trial(replica: Replica, community: str, asked: AdviserTrialIn) -> Answer:
    """Ask about one stored comment. Only the call and its tokens are counted."""
    if replica.settings.adviser_url is None:
        raise Conflict("there is no adviser: the operator has not set TACTFUL_ADVISER_URL")
    question = await asyncio.to_thread(replica.read, _question, community, asked)
    if question is None:
        return Answer(verdict="unsure", reason=_NOT_ASKED)
    async with await asyncio.to_thread(AdviserServer, replica.settings) as server:
        reply = await server.ask(question)
    await asyncio.to_thread(replica.write, advice.count_usage, community, reply.usage)
    if reply.answer is None:
        raise Unavailable(f"the adviser fails: {reply.cause}")
    return reply.answer


def _question(connection: sa.Connection, community: str, asked: AdviserTrialIn) -> Question | None:
    decision = decisions.get(connection, asked.decision_id, [community])
    if not decision.text:
        raise Conflict("that comment's text is not stored")
    guidelines = _controls(connection, community).guidelines
    if "guidelines" in asked.model_fields_set:
        guidelines = asked.guidelines
    question = advising.question(connection, decision, guidelines)
    return None if question.speaks_to_the_adviser else question
