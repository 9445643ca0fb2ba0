"""Work on single decisions: feedback, reports, the queue, search and the figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from tactful.bus.notices import Bus
from tactful.store.comments import decisions, reversals, review, stats
from tactful.store.comments.decisions import Reach, Row
from tactful.store.comments.reversals import Reversal
from tactful.store.comments.review import Search
from tactful.store.comments.stats import Stats
from tactful.store.db.database import AnyRow, Database
from tactful.store.feedback import floods, history, intake, undo
from tactful.store.feedback.floods import Alert
from tactful.store.feedback.history import History
from tactful.store.feedback.intake import Feedback, Giver, Receipt
from tactful.store.models import guard
from tactful_service.metrics import ServiceMetrics


@dataclass(frozen=True)
class Case:
    decision: AnyRow
    history: list[Row]  # what has stood, in turn
    report_reasons: list[str]
    whole: History | None = None  # with all that did not stand


class Desk:
    def __init__(self, database: Database, bus: Bus, metrics: ServiceMetrics) -> None:
        self._database, self._bus, self._metrics = database, bus, metrics

    def take(self, items: Sequence[Feedback], giver: Giver) -> list[Receipt]:
        with self._database.write() as connection:
            receipts, last_ids = intake.append(connection, items, giver)
        self._bus.send_feedback(last_ids)
        for receipt in receipts:
            self._metrics.feedback.labels(receipt.status).inc()
            if receipt.first:
                self._metrics.reward_sum.labels(receipt.action).inc(receipt.reward)
                self._metrics.reward_count.labels(receipt.action).inc()
        return receipts

    def undo(
        self,
        id: str,
        reach: Reach,
        key: str = intake.LOCAL,
        number: int | None = None,
        admin: bool = False,
    ) -> None:
        with self._database.write() as connection:
            decision = decisions.get(connection, id, reach, lock=True)
            last_ids = undo.last(connection, decision, key, number, admin)
        self._bus.send_feedback(last_ids)

    def report(self, id: str, reach: Reach, reporter: str | None, reason: str | None) -> int:
        with self._database.write() as connection:
            decision = decisions.get(connection, id, reach, lock=True)
            return review.report(connection, decision, reporter, reason)

    def case(self, id: str, reach: Reach) -> Case:
        with self._database.read() as connection:
            decision = decisions.get(connection, id, reach)
            whole = history.load(connection, [id]).get(id)
            stood = [entry.row for entry in whole.entries if not entry.reserve] if whole else []
            return Case(decision, stood, review.report_reasons(connection, id), whole)

    def queue(self, community: str, limit: int) -> list[AnyRow]:
        with self._database.read() as connection:
            return review.queue(connection, community, limit)

    def search(self, community: str, asked: Search) -> tuple[list[AnyRow], float | None]:
        with self._database.read() as connection:
            return review.search(connection, community, asked)

    def reversals(self, community: str, after: int, limit: int) -> list[Reversal]:
        with self._database.read() as connection:
            return reversals.after(connection, community, after, limit)

    def count_unsent(self, community: str) -> int:
        with self._database.read() as connection:
            return reversals.count_unsent(connection, community)

    def unsent(self, community: str, limit: int) -> list[AnyRow]:
        with self._database.read() as connection:
            return reversals.unsent(connection, community, limit)

    def send_unsent(self, community: str) -> int:
        sent = 0
        while True:
            with self._database.write() as connection:
                if not (some := reversals.unsent(connection, community, undo.CHUNK)):
                    return sent
                locked = decisions.find(connection, [row.id for row in some], lock=True)
                sent += reversals.send_unsent(connection, locked)

    def stats(self, community: str, days: int) -> Stats:
        with self._database.read() as connection:
            return stats.recent(connection, community, days)

    def alerts(self, community: str) -> list[Alert]:
        with self._database.read() as connection:
            return floods.open_ones(connection, community)

    def guard_alerts(self, community: str) -> list[guard.Alert]:
        with self._database.read() as connection:
            return guard.open_ones(connection, community)

    def dismiss_alerts(self, community: str) -> None:
        with self._database.write() as connection:
            guard.dismiss(connection, community)
            floods.dismiss(connection, community)
