"""A bounded queue in front of one thread, which decides all that waits in a single round."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from tactful.errors import Overloaded, TactfulError, Unavailable
from tactful.store.decisions import Comment, Decision

log = logging.getLogger(__name__)

Decide = Callable[[Sequence[Sequence[Comment]]], Sequence[list[Decision] | Exception]]

ROUND = 64  # places; more would delay the first comment without speeding up the rest
CHARACTERS_PER_PLACE = 1024


@dataclass(frozen=True)
class _Job:
    comments: Sequence[Comment]
    places: int
    answer: Future[list[Decision]] = field(default_factory=Future)


class Batcher:
    """It never waits to fill a batch: requests gather while the last round runs."""

    def __init__(self, decide: Decide, capacity: int) -> None:
        self._decide, self._capacity = decide, capacity
        self._jobs: deque[_Job] = deque()  # a job stays here until it is answered
        self._changed = threading.Condition()
        self._open = True
        self._thread = threading.Thread(target=self._run, name="decide", daemon=True)

    @property
    def alive(self) -> bool:
        return self._open and self._thread.is_alive()

    def depth(self) -> int:
        with self._changed:
            return sum(len(job.comments) for job in self._jobs)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Take no more, and answer those that wait."""
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join(30)

    async def submit(self, comments: Sequence[Comment]) -> list[Decision]:
        job = _Job(comments, sum(1 + len(c.text) // CHARACTERS_PER_PLACE for c in comments))
        with self._changed:
            if not self._open:
                raise Unavailable("this replica has stopped deciding")
            # An empty queue takes any request, or the largest could never be served.
            if self._jobs and sum(j.places for j in self._jobs) + job.places > self._capacity:
                raise Overloaded("the queue of comments is full; try again shortly")
            self._jobs.append(job)
            self._changed.notify()
        return await asyncio.wrap_future(job.answer)

    def _run(self) -> None:
        try:
            while jobs := self._next_round():
                # A cancelled job has no caller left.
                self._answer([job for job in jobs if job.answer.set_running_or_notify_cancel()])
                with self._changed:
                    for _ in jobs:
                        self._jobs.popleft()
        except BaseException:
            log.exception("the deciding thread has died")
        finally:
            with self._changed:
                self._open = False
                for job in self._jobs:
                    if not job.answer.done():
                        job.answer.set_exception(Unavailable("this replica has stopped deciding"))

    def _next_round(self) -> list[_Job]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or not self._open)
            jobs: list[_Job] = []
            places = 0
            for job in self._jobs:
                places += job.places
                if jobs and places > ROUND:
                    break
                jobs.append(job)
            return jobs

    def _answer(self, jobs: Sequence[_Job]) -> None:
        try:
            results = self._decide([job.comments for job in jobs])
        except Exception as error:
            log.exception("deciding failed")
            cause = str(error) if isinstance(error, TactfulError) else "the model failed"
            results = [Unavailable(f"no decision was recorded: {cause}") for _ in jobs]
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Exception):
                job.answer.set_exception(result)
            else:
                job.answer.set_result(result)
