"""Put bounded queues before the threads that decide. One thread commits for all."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tactful.bandit.policy import Array
from tactful.errors import Overloaded, TactfulError, Unavailable
from tactful.moderation.records import Comment, Decision, NewDecision
from tactful.process.machine import give_way
from tactful_service.deciding import hanging_up
from tactful_service.deciding.contexts import Key
from tactful_service.deciding.decider import Decider
from tactful_service.deciding.fair_queue import FairQueue

log = logging.getLogger(__name__)

# A comment costs 1 in the queue, plus 1 for every 256 bytes. Its size bounds its tokens.
BYTES_PER_UNIT = 256
LONG = 12  # A request that costs more than this goes in the queue for long requests.
PIECE = 32  # A long request is read in pieces of this cost, between those of other communities.
ROUND = 64  # A costlier batch would delay its first comment without speeding up the rest.
MEMORY = 0.95  # This is the weight that earlier rounds keep in the estimate of the speed.
FULL = "the queue of comments is full; try again shortly"
STOPPED = "this replica has stopped deciding"
GONE = "no decision was recorded: the caller had closed the connection"

T = TypeVar("T")
U = TypeVar("U")


@dataclass(eq=False)
class _Request:
    comments: Sequence[Comment]
    is_abandoned: Callable[[], bool]
    pieces_left: int = 0
    contexts: dict[Key, Array] = field(default_factory=dict)
    rows: Sequence[NewDecision] = ()
    answer: Future[list[Decision]] = field(default_factory=Future)

    @property
    def community(self) -> str:
        """Return the community whose share it uses. In a mixed batch, that is the first."""
        return self.comments[0].community


@dataclass(frozen=True)
class _Piece:
    job: _Request
    comments: Sequence[Comment]
    cost: int


@dataclass
class _Queue:
    changed: threading.Condition
    pieces: FairQueue[_Piece]
    # These are fading sums over the rounds so far. They begin with a guess.
    seconds: float = 0.01
    done: float = 1


class Batcher:
    """A batcher never waits to fill a batch: requests gather while the previous one runs.

    Long requests have their own queue and threads, so that short ones can overtake them. In each
    queue, the communities take turns.
    """

    def __init__(self, decider: Decider, capacity: int, lanes: int) -> None:
        self._decider, self._lanes = decider, lanes
        self._lock = threading.Lock()
        self._short = _Queue(threading.Condition(self._lock), FairQueue(capacity))
        self._long = _Queue(threading.Condition(self._lock), FairQueue(capacity))
        self._decided: list[_Request] = []
        self._may_commit = threading.Condition(self._lock)
        self._unanswered: set[_Request] = set()
        self._open = True
        steps: list[Callable[[], bool]] = [
            partial(self._decide, self._short),
            self._decide_long,
        ] * lanes
        self._committer = self._thread("commit", self._commit)
        self._threads = [*(self._thread("decide", step) for step in steps), self._committer]

    def _thread(self, name: str, step: Callable[[], bool]) -> threading.Thread:
        return threading.Thread(target=self._repeat, args=[step], name=name, daemon=True)

    @property
    def alive(self) -> bool:
        return self._open and all(thread.is_alive() for thread in self._threads)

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
        self._committer.join(30)

    async def submit(self, comments: Sequence[Comment], *, finish: bool = False) -> list[Decision]:
        """Queue the comments, and return their decisions once these are committed.

        They are dropped if their caller hangs up first, unless `finish` is set.
        """
        if not comments:
            return []
        job = _Request(comments, hanging_up.never if finish else hanging_up.has_hung_up.get())
        pieces = list(_pieces(job))
        job.pieces_left = len(pieces)
        cost = sum(piece.cost for piece in pieces)
        queue = self._long if cost > LONG else self._short
        with self._lock:
            if not self._open:
                raise Unavailable(STOPPED)
            ahead = queue.pieces.in_the_way(job.community, cost)
            if ahead:
                raise Overloaded(FULL, math.ceil(ahead * queue.seconds / queue.done / self._lanes))
            self._unanswered.add(job)
            for piece in pieces:
                queue.pieces.put(job.community, piece.cost, piece)
            queue.changed.notify(len(pieces))
        return await asyncio.wrap_future(job.answer)

    def _repeat(self, step: Callable[[], bool]) -> None:
        """Repeat a step until it returns False. If it fails, refuse all requests from then on."""
        try:
            while step():
                pass
        except BaseException:
            log.exception("a deciding thread has died")
            with self._lock:
                self._open = False
                left = list(self._unanswered)
            for job in left:
                self._answer(job, Unavailable(STOPPED))

    def _decide_long(self) -> bool:
        give_way()
        while self._decide(self._long):
            pass
        return False

    def _decide(self, queue: _Queue) -> bool:
        with self._lock:
            queue.changed.wait_for(lambda: queue.pieces or not self._open)
            if not queue.pieces:
                return False
            # Take only this lane's share, so that the other lanes have work too.
            room = min(ROUND, queue.pieces.cost / self._lanes)
            taken: list[_Piece] = []
            while queue.pieces and (not taken or (room > 0 and queue is self._short)):
                taken.append(queue.pieces.take())
                room -= taken[-1].cost
        started = time.perf_counter()
        wanted = [piece for piece in taken if self._is_wanted(piece.job)]
        jobs = [piece.job for piece in wanted if self._read(piece)]
        known = {key: context for job in jobs for key, context in job.contexts.items()}
        requests = [job.comments for job in jobs]
        results = _attempt(lambda each: self._decider.choose(each, known), requests)
        with self._lock:
            for piece in taken:
                queue.pieces.settle(piece.job.community, piece.cost)
            if wanted:
                queue.seconds = MEMORY * queue.seconds + time.perf_counter() - started
                queue.done = MEMORY * queue.done + sum(piece.cost for piece in wanted)
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Exception):
                self._answer(job, result)
            else:
                job.rows = result
        with self._lock:
            self._decided += [job for job in jobs if job in self._unanswered]
            self._may_commit.notify()
        return True

    def _is_wanted(self, job: _Request) -> bool:
        if job.is_abandoned():
            self._answer(job, Unavailable(GONE))
        return job in self._unanswered

    def _read(self, piece: _Piece) -> bool:
        """Encode a piece of a larger request. Return whether the request can now be decided."""
        job = piece.job
        if len(piece.comments) == len(job.comments):
            return True
        [read] = _attempt(lambda _: [self._decider.read(piece.comments)], [piece])
        if isinstance(read, Exception):
            self._answer(job, read)
            return False
        with self._lock:
            job.contexts |= read
            job.pieces_left -= 1
            return not job.pieces_left

    def _commit(self) -> bool:
        """Commit in one transaction all that was decided during the previous commit."""
        with self._lock:
            self._may_commit.wait_for(lambda: self._decided or not (self._open or self._unanswered))
            taken, self._decided = self._decided, []
        results = _attempt(self._decider.commit, [job.rows for job in taken])
        for job, result in zip(taken, results, strict=True):
            self._answer(job, result)
        return bool(taken)

    def _answer(self, job: _Request, result: list[Decision] | Exception) -> None:
        with self._lock:
            if job not in self._unanswered:
                return
            self._unanswered.remove(job)
            if not self._open:
                self._wake_all()
        if not job.answer.set_running_or_notify_cancel():  # Its task has been cancelled.
            return
        if isinstance(result, Exception):
            job.answer.set_exception(result)
        else:
            job.answer.set_result(result)

    def _wake_all(self) -> None:
        for condition in (self._short.changed, self._long.changed, self._may_commit):
            condition.notify_all()


def _pieces(job: _Request) -> Iterator[_Piece]:
    start = cost = 0
    for end, comment in enumerate(job.comments, 1):
        cost += 1 + len(comment.text.encode()) // BYTES_PER_UNIT
        cost += sum(1 + len(part) // BYTES_PER_UNIT for part in comment.other_parts.values())
        if cost >= PIECE or end == len(job.comments):
            yield _Piece(job, job.comments[start:end], cost)
            start, cost = end, 0


def _attempt(step: Callable[[list[T]], Sequence[U]], requests: list[T]) -> Sequence[U | Exception]:
    """Run a step on a batch of requests. If it fails, return an error for each of them."""
    try:
        return step(requests) if requests else []
    except Exception as error:
        log.exception("deciding failed")
        cause = str(error) if isinstance(error, TactfulError) else "the model failed"
        return [Unavailable(f"no decision was recorded: {cause}") for _ in requests]
