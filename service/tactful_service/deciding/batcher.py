"""This module puts bounded queues before the threads that decide. One thread commits for all."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TypeVar

from tactful.errors import Overloaded, TactfulError, Unavailable
from tactful.moderation.records import Comment, Decision, NewDecision
from tactful.threads import give_way
from tactful_service.deciding.decider import Decider

log = logging.getLogger(__name__)

BYTES_PER_UNIT = 256  # A comment costs 1 in the queue, plus 1 for every 256 bytes.
LONG = 12  # A request that costs more than this goes in the queue for long requests.
ROUND = 64  # A costlier batch would delay its first comment without speeding up the rest.
FULL = "the queue of comments is full; try again shortly"
STOPPED = "this replica has stopped deciding"

T = TypeVar("T")
U = TypeVar("U")


@dataclass(eq=False)
class _Job:
    comments: Sequence[Comment]
    cost: int
    rows: Sequence[NewDecision] = ()
    answer: Future[list[Decision]] = field(default_factory=Future)


@dataclass
class _Queue:
    changed: threading.Condition
    waiting: deque[_Job] = field(default_factory=deque)
    cost: int = 0  # This is the sum over all its jobs that are not answered yet.


class Batcher:
    """A batcher never waits to fill a batch: requests gather while the previous one runs.

    Long requests have their own queue and threads, so that short ones can overtake them.
    """

    def __init__(self, decider: Decider, capacity: int, lanes: int) -> None:
        self._decider, self._capacity, self._lanes = decider, capacity, lanes
        self._lock = threading.Lock()
        self._short = _Queue(threading.Condition(self._lock))
        self._long = _Queue(threading.Condition(self._lock))
        self._decided = _Queue(threading.Condition(self._lock))
        self._unanswered: set[_Job] = set()
        self._open = True
        self._threads = [
            threading.Thread(target=self._run, args=[queue], name="decide", daemon=True)
            for queue in [*[self._short, self._long] * lanes, self._decided]
        ]

    @property
    def alive(self) -> bool:
        return self._open and all(thread.is_alive() for thread in self._threads)

    @property
    def full(self) -> bool:
        return self._short.cost >= self._capacity

    def depth(self) -> int:
        with self._lock:
            return sum(len(job.comments) for job in self._unanswered)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Refuse new requests, and answer those that are waiting."""
        with self._lock:
            self._open = False
            self._wake_all()
        self._threads[-1].join(30)  # The committing thread is the last one.

    async def submit(self, comments: Sequence[Comment]) -> list[Decision]:
        """Queue the comments, and return their decisions once these are committed."""
        job = _Job(comments, sum(1 + len(c.text.encode()) // BYTES_PER_UNIT for c in comments))
        queue = self._queue_of(job)
        with self._lock:
            if not self._open:
                raise Unavailable(STOPPED)
            # An empty queue accepts any request. Otherwise the largest could never be served.
            if queue.cost and queue.cost + job.cost > self._capacity:
                raise Overloaded(FULL)
            self._unanswered.add(job)
            queue.cost += job.cost
            queue.waiting.append(job)
            queue.changed.notify()
        return await asyncio.wrap_future(job.answer)

    def _queue_of(self, job: _Job) -> _Queue:
        return self._long if job.cost > LONG else self._short

    def _run(self, queue: _Queue) -> None:
        step = self._commit if queue is self._decided else self._decide
        if queue is self._long:
            give_way()
        try:
            while step(queue):
                pass
        except BaseException:
            log.exception("a deciding thread has died")
            with self._lock:
                self._open = False
                left = list(self._unanswered)
            for job in left:
                self._answer(job, Unavailable(STOPPED))

    def _decide(self, queue: _Queue) -> bool:
        with self._lock:
            queue.changed.wait_for(lambda: queue.waiting or not self._open)
            if not queue.waiting:
                return False
            # Take only this lane's share, so that the other lanes have work too.
            room = min(ROUND, queue.cost / self._lanes)
            taken: list[_Job] = []
            while queue.waiting and (not taken or (room > 0 and queue is self._short)):
                taken.append(queue.waiting.popleft())
                room -= taken[-1].cost
        results = _attempt(self._decider.choose, [job.comments for job in taken])
        for job, result in zip(taken, results, strict=True):
            if isinstance(result, Exception):
                self._answer(job, result)
            else:
                job.rows = result
        with self._lock:
            self._decided.waiting += [job for job in taken if job in self._unanswered]
            self._decided.changed.notify()
        return True

    def _commit(self, queue: _Queue) -> bool:
        """Commit in one transaction all that was decided during the previous commit."""
        with self._lock:
            queue.changed.wait_for(lambda: queue.waiting or not (self._open or self._unanswered))
            if not (taken := list(queue.waiting)):
                return False
            queue.waiting.clear()
        results = _attempt(self._decider.commit, [job.rows for job in taken])
        for job, result in zip(taken, results, strict=True):
            self._answer(job, result)
        return True

    def _answer(self, job: _Job, result: list[Decision] | Exception) -> None:
        with self._lock:
            if job not in self._unanswered:
                return
            self._unanswered.remove(job)
            self._queue_of(job).cost -= job.cost
            if not self._open:
                self._wake_all()
        if not job.answer.set_running_or_notify_cancel():  # Its caller has gone away.
            return
        if isinstance(result, Exception):
            job.answer.set_exception(result)
        else:
            job.answer.set_result(result)

    def _wake_all(self) -> None:
        for queue in (self._short, self._long, self._decided):
            queue.changed.notify_all()


def _attempt(step: Callable[[list[T]], Sequence[U]], requests: list[T]) -> Sequence[U | Exception]:
    """Run a step on a batch of requests. If it fails, return an error for each of them."""
    try:
        return step(requests)
    except Exception as error:
        log.exception("deciding failed")
        cause = str(error) if isinstance(error, TactfulError) else "the model failed"
        return [Unavailable(f"no decision was recorded: {cause}") for _ in requests]
