"""Share the work of deciding between communities, by what each has asked for."""

import heapq
import itertools
from collections import Counter
from typing import Generic, TypeVar

T = TypeVar("T")

CROWD = 4  # With this many times the capacity waiting, even a community's first request is refused.


class FairQueue(Generic[T]):
    """Start-time fair queueing (Goyal et al. 1996). Its user must hold a lock.

    An item's cost is owed from when it is put until it is settled.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._waiting: list[tuple[int, int, T]] = []  # a heap of start tags, serials and items
        self._serials = itertools.count()
        self._now = 0  # the start tag of the item that was taken last
        self._next_start: dict[str, int] = {}
        self._owed: Counter[str] = Counter()
        self._crowd = 0  # In this sum, a community counts with the capacity at most.
        self.cost = 0

    def __len__(self) -> int:
        return len(self._waiting)

    def in_the_way(self, community: str, cost: int) -> int:
        """Return how much work must be done before a request fits, which is 0 if it fits now.

        Any request fits if its community owes nothing. Otherwise the largest could never be served.
        """
        crowded = self._crowd + 1 - CROWD * self._capacity
        if crowded > 0:
            return self.cost - self._crowd + crowded
        own, sharing = self._owed[community], max(1, len(self._owed))
        over_all = self.cost + cost - self._capacity
        over_own = own + cost - self._capacity // sharing
        return max(0, min(over_all, sharing * min(own, over_own), self.cost))

    def put(self, community: str, cost: int, item: T) -> None:
        start = max(self._now, self._next_start.get(community, 0))
        self._next_start[community] = start + cost
        heapq.heappush(self._waiting, (start, next(self._serials), item))
        self._owe(community, cost)

    def take(self) -> T:
        start, _, item = heapq.heappop(self._waiting)
        self._now = start
        return item

    def settle(self, community: str, cost: int) -> None:
        """Record that an item which was taken is done, or has been dropped."""
        self._owe(community, -cost)

    def _owe(self, community: str, cost: int) -> None:
        before = self._owed[community]
        self._owed[community] += cost
        self.cost += cost
        self._crowd += min(before + cost, self._capacity) - min(before, self._capacity)
        if not self._owed[community]:
            del self._owed[community], self._next_start[community]
