"""Ask the adviser, in a thread for each community, so that a slow server holds up nothing else."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from tactful.moderation.advising.questions import Question
from tactful.process.scheduler import Scheduler
from tactful.settings import Settings
from tactful.store.catalogue import Catalogue
from tactful.store.db.database import Database
from tactful.store.queries import advice, communities, decisions, site_warnings
from tactful.store.queries.advice import Advice
from tactful.store.queries.communities import Community
from tactful.store.queries.job_leases import JobLease, LeaseLost
from tactful.store.transactions import answers
from tactful.store.views import advising
from tactful_worker.advising import picking
from tactful_worker.advising.server import AdviserServer, Reply

AT_ONCE = 4  # communities, and so requests, of one worker
TURN_S = 10  # After this long, a community makes room for others.
MOST_TRIES, MAX_WAIT_S = 5, 300
WARNING = "adviser"
NO_ADDRESS = "The adviser is switched on, but the operator has not set TACTFUL_ADVISER_URL."
_JOB = "adviser "


class Asker:
    def __init__(
        self, database: Database, catalogue: Catalogue, settings: Settings, scheduler: Scheduler
    ) -> None:
        self._database, self._catalogue = database, catalogue
        self._settings, self._scheduler = settings, scheduler
        self._failures = 0
        self._resting_until = 0.0  # All communities share the server.
        self._turns: dict[str, float] = {}

    def sweep(self) -> float | None:
        """Start a turn for each community that has something to ask. Return when to look again."""
        with self._database.read() as connection:
            advised = communities.with_an_adviser(connection)
        if not self._settings.adviser_url:
            self._warn_of_no_address(advised)
            return None
        rest_s = self._resting_until - time.monotonic()
        if rest_s > 0:
            return rest_s
        is_busy = False
        for community in sorted(advised, key=lambda each: self._turns.get(each.name, 0)):
            running = self._scheduler.running(_JOB)
            if len(running) >= AT_ONCE or _JOB + community.name in running:
                is_busy = True
            elif self._has_work(community):
                self._turns[community.name], is_busy = time.monotonic(), True
                turn = partial(self._take_turn, community.name)
                self._scheduler.spawn(_JOB + community.name, turn, "adviser")
        return 1 if is_busy else None

    def _warn_of_no_address(self, advised: list[Community]) -> None:
        for community in advised:
            with self._database.read() as connection:
                raised = site_warnings.open_ones(connection, community.name)
            if all(each.kind != WARNING for each in raised):
                with self._database.write() as connection:
                    site_warnings.note(connection, community.name, WARNING, NO_ADDRESS)

    def _has_work(self, community: Community) -> bool:
        with self._database.read() as connection:
            is_waiting = advice.next_waiting(connection, community.name) is not None
            return is_waiting or bool(self._picks(connection, community))

    def _picks(self, connection: sa.Connection, community: Community) -> list[advice.Pick]:
        policy = self._catalogue.untuned(community.model)
        return picking.pick(connection, community, policy, self._settings.adviser_model)

    def _take_turn(self, name: str) -> None:
        lease_s = 2 * self._settings.adviser_timeout_s + 30
        with suppress(LeaseLost), JobLease(self._database, _JOB + name, lease_s) as lease:
            asyncio.run(self._ask_in_turn(name, lease))

    async def _ask_in_turn(self, name: str, lease: JobLease) -> None:
        end = time.monotonic() + TURN_S
        async with AdviserServer(self._settings) as server:
            while self._resting_until <= time.monotonic() < end:
                found = self._next(name, lease)
                if found is None or self._scheduler.stopping.is_set():
                    return
                asked, question = found
                if question and not question.speaks_to_the_adviser:
                    self._store(lease, asked, question, await server.ask(question))
                    continue
                with lease.write() as connection:
                    answers.close(connection, asked, "refused" if question else "dropped")

    def _next(self, name: str, lease: JobLease) -> tuple[Advice, Question | None] | None:
        """Return the next comment to ask about, with no question if that is needless now."""
        with self._database.read() as connection:
            community = next(iter(communities.find(connection, [name])), None)
            if community is None or community.controls.adviser == "off":
                return None
            is_waiting = advice.next_waiting(connection, name) is not None
            picks = [] if is_waiting else self._picks(connection, community)
        if picks:
            with lease.write() as connection:
                communities.hold(connection, name)  # So none is erased between these two steps.
                stored = decisions.find(connection, [pick.decision_id for pick in picks])
                advice.add(connection, name, [pick for pick in picks if pick.decision_id in stored])
        with self._database.read() as connection:
            asked = advice.next_waiting(connection, name)
            if asked is None:
                return None
            decision = decisions.find(connection, [asked.decision_id]).get(asked.decision_id)
            if decision is None or not answers.is_wanted(asked, decision):
                return asked, None
            return asked, advising.question(connection, decision, community.controls.guidelines)

    def _store(self, lease: JobLease, asked: Advice, question: Question, reply: Reply) -> None:
        name, model = question.decision.community, self._settings.adviser_model
        self._failures = self._failures + 1 if reply.is_down else 0
        if reply.is_down:
            wait_s = max(min(2.0 ** min(self._failures - 1, 20), MAX_WAIT_S), reply.retry_after_s)
            self._resting_until = time.monotonic() + wait_s
        with lease.write() as connection:
            if reply.answer:
                answers.take(
                    connection, asked, question, reply.answer, model=model, saw_all=reply.saw_all
                )
            elif reply.is_down and asked.tries + 1 < MOST_TRIES:
                advice.update(connection, asked.decision_id, tries=asked.tries + 1)
            else:
                answers.close(connection, asked, "failed")
            advice.count_usage(connection, name, reply.usage)
            if reply.answer:
                site_warnings.end(connection, name, WARNING)
            else:
                message = f"The adviser fails: {reply.cause}. What it would decide is in the queue."
                site_warnings.note(connection, name, WARNING, message)
