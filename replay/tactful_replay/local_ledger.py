"""This module keeps a run's ledger in memory, and chooses stand-ins as a worker would."""

from collections import deque
from collections.abc import Mapping

from tactful.bandit import stand_ins
from tactful.bandit.policy import Choice, Outcome, Snapshot, Term
from tactful.bandit.stand_ins import Label, LinearHead, Plan, Recent, linear_head
from tactful_replay.runs import REWARDS


class LocalLedger:
    """This ledger identifies a comment by its position in the run, and takes one label for each.

    When a stand-in gets a label of its own, its term is removed at once. A service would also
    rebuild the model later.
    """

    def __init__(self) -> None:
        self.choices: list[Choice] = []
        self.by_precedent: set[int] = set()
        self.known: set[int] = set()  # the comments that have a label
        self._newest: deque[tuple[int, Label]] = deque(maxlen=stand_ins.HABIT_LABELS)
        self._standing_in: dict[int, tuple[Outcome, Term]] = {}

    def learn(
        self, snapshot: Snapshot, feedback: Mapping[int, bool | None], reviewed: bool
    ) -> Snapshot:
        """Return the snapshot updated with this feedback and with its stand-ins."""
        labels = {n: self._label(n, y, reviewed) for n, y in feedback.items() if y is not None}
        self.known.update(labels)
        head = linear_head(snapshot)
        plans = self._plans(head, labels) if head else {}
        self._newest += labels.items()
        batch = [
            self._outcome(n, toxic, reviewed, plans[n].background if n in plans else 0)
            for n, toxic in feedback.items()
        ]
        presumed = {
            n: self._recent(n).presumed(target)
            for plan in plans.values()
            for n, target in plan.own.items()
        }
        displaced = [self._standing_in.pop(n) for n in labels if n in self._standing_in]
        snapshot, terms = snapshot.update([*batch, *presumed.values()], displaced)
        for (n, outcome), term in zip(presumed.items(), terms[len(batch) :], strict=True):
            if term:
                self._standing_in[n] = outcome, term
        return snapshot

    def _plans(self, head: LinearHead, labels: Mapping[int, Label]) -> dict[int, Plan]:
        """Return each label's plan, with its stand-ins keyed by their positions in the run."""
        newest = [*self._newest, *labels.items()]
        needs = stand_ins.needs(list(labels.values()), [label for _, label in newest])
        if not any(needs):
            return {}
        newest_first = reversed(range(len(self.choices))[-stand_ins.RECENT :])
        positions = [n for n in newest_first if n not in self.by_precedent]
        removed = [self.choices[n].trace for n, label in newest if label.toxic]
        plans = head.allot(
            list(zip(labels.values(), needs, strict=True)),
            [self._recent(n) for n in positions],
            removed[-stand_ins.REMOVED :],
        )
        return {
            n: Plan(plan.background, {positions[i]: target for i, target in plan.own.items()})
            for n, plan in zip(labels, plans, strict=True)
        }

    def _outcome(self, n: int, toxic: bool | None, reviewed: bool, background: float) -> Outcome:
        choice = self.choices[n]
        return Outcome(choice.trace, choice.action, REWARDS, toxic, False, reviewed, background)

    def _label(self, n: int, toxic: bool, reviewed: bool) -> Label:
        choice = self.choices[n]
        source: stand_ins.Source = "queue" if reviewed else "site"
        return Label(toxic, choice.risk, choice.action == "withhold", source)

    def _recent(self, n: int) -> Recent:
        free = n not in self.known and n not in self._standing_in
        return Recent(self.choices[n].trace, self.choices[n].action == "withhold", free)
