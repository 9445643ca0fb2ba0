"""One community in memory, with the service's own pipeline and choice of stand-ins.

Replays, reports, the comparison before an upgrade and the check of a tuning all run this. It stores
nothing, and differs from a service in three ways: comments have no authors, ids or rules, the clock
stands still, and a stand-in that gets a label is taken out with no rebuild after it.
"""

import heapq
import itertools
import math
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Literal

from tactful.bandit import stand_ins
from tactful.bandit.controls import Controls
from tactful.bandit.policy import Array, Outcome, Policy, Term
from tactful.bandit.rewards import Rewards
from tactful.bandit.stand_ins import Label, Recent, Source, linear_head
from tactful.cleaning import remembering
from tactful.moderation import precedent, quoting
from tactful.moderation.exploring import DrawnTexts
from tactful.moderation.pipeline import Pipeline
from tactful.moderation.precedent import PER_KEY, Precedent
from tactful.moderation.records import Comment, Decision, NewDecision, Part

BEST_GUESS = Controls(exploring=False, audit_share=0)


@dataclass
class SimulatedCommunity:
    name: str = "simulation"
    rewards: Rewards = Rewards()  # noqa: RUF009
    controls: Controls = Controls(audit_share=0)  # noqa: RUF009
    version: int = 0
    watched_at: float = -math.inf


class Simulation:
    """A community whose comments are known by their positions, and get one feedback each.

    Args:
        policy: The policy, which starts from its prior.
        community: Its name, rewards and controls.
        secret: What seeds the draws, as `TACTFUL_SEED` does.
        now: The time of every comment.
    """

    def __init__(
        self, policy: Policy, community: SimulatedCommunity, secret: str = "", now: float = 0
    ) -> None:
        self.community, self.snapshot = community, policy.prior()
        self._policy, self._secret, self._now = policy, secret, now
        self._decided: list[NewDecision] = []
        self._drawn = DrawnTexts()
        self._precedents = _Precedents()
        self._known: set[int] = set()
        self._newest: deque[tuple[int, Label]] = deque(maxlen=stand_ins.HABIT_LABELS)
        self._standing_in: dict[int, tuple[Outcome, Term]] = {}

    @property
    def decisions(self) -> list[Decision]:
        return [new.decision for new in self._decided]

    def trace(self, position: int) -> Array:
        return self._decided[position].trace

    @remembering()
    def decide(self, texts: Sequence[str], contexts: Sequence[Array]) -> list[Decision]:
        """Decide on comments, given what `policy.read` has made of them."""
        pipeline = Pipeline(
            self.community,
            self._policy,
            self.snapshot,
            self._secret,
            open_precedents=lambda _: nullcontext(self._precedents.under),
            sources=self,
            clock=lambda: self._now,
        )
        comments = [Comment(text, self.community.name) for text in texts]
        decided = list(map(self._drawn.limit, pipeline.decide(comments, contexts)))
        self._decided += decided
        return [new.decision for new in decided]

    def parents(self, comment: Comment, even_withheld: bool) -> list[str]:
        return []

    def published(self, word: str) -> list[str]:
        recent = reversed(self._decided[-quoting.RECENT :])
        texts = (new.comment.text for new in recent if new.decision.meant == "publish")
        return list(itertools.islice((text for text in texts if word in text), quoting.CANDIDATES))

    def is_approved(self, part: Part, name: str) -> bool:
        return False

    def queue(self, count: int) -> list[int]:
        """Return the first comments of the review queue."""
        priorities = {
            position: new.priority
            for position, new in enumerate(self._decided)
            if position not in self._known and new.waiting
        }
        return heapq.nlargest(count, priorities, key=priorities.__getitem__)

    def learn(self, feedback: Mapping[int, bool | None], source: Source | Literal["reward"]) -> int:
        """Learn whether some comments are toxic, and return the new version.

        The reward of a withheld comment does not say, so its value is None.
        """
        labels = {}
        for position, toxic in feedback.items():
            new = self._decided[position]
            is_published = new.decision.action == "publish"
            if source == "reward" or (source == "site" and is_published):
                self.community.watched_at = self._now
            if toxic is None:
                continue
            if source not in ("reward", "adviser"):
                self._precedents.file(new, toxic)
            habit: Source = "site" if source == "reward" else source
            labels[position] = Label(toxic, new.decision.risk, not is_published, habit)
        self._known.update(labels)
        self._update(feedback, labels, source)
        self.community.version += 1
        return self.community.version

    def _update(
        self, feedback: Mapping[int, bool | None], labels: Mapping[int, Label], source: str
    ) -> None:
        chosen = {}
        head = linear_head(self.snapshot)
        if head:
            newest = [*self._newest, *labels.items()]
            chosen = stand_ins.choose(head, labels, newest, self._recent, self._traces)
        self._newest.extend(labels.items())
        outcomes = []
        presumed: dict[int, Outcome] = {}
        for position, toxic in feedback.items():
            new = self._decided[position]
            background, own = chosen.get(position, (0.0, {}))
            action = new.decision.action
            outcomes.append(Outcome(new.trace, action, new.rewards, toxic, background=background))
            presumed |= own
        entering = [
            replace(outcome, past=source == "import") for outcome in [*outcomes, *presumed.values()]
        ]
        leaving = [self._standing_in.pop(each) for each in labels if each in self._standing_in]
        self.snapshot, terms = self.snapshot.update(entering, leaving)
        for place, position in enumerate(presumed, len(outcomes)):
            term = terms[place]
            if term:
                self._standing_in[position] = entering[place], term

    def _recent(self) -> dict[int, Recent]:
        found = {}
        for position in reversed(range(len(self._decided))[-stand_ins.RECENT :]):
            new = self._decided[position]
            if new.decision.precedent is None:
                is_free = position not in self._known and position not in self._standing_in
                found[position] = Recent(new.trace, new.decision.meant == "withhold", is_free)
        return found

    def _traces(self, positions: Sequence[int]) -> list[Array]:
        return [self._decided[position].trace for position in positions]


class _Precedents:
    """The index of precedents, in memory."""

    def __init__(self) -> None:
        self._by_id: dict[str, Precedent] = {}
        self._filed: defaultdict[int, list[str]] = defaultdict(list)
        self._ranks = itertools.count()

    def file(self, new: NewDecision, toxic: bool) -> None:
        if new.likeness is None:
            return
        decision, rank = new.decision, next(self._ranks)
        self._by_id[decision.id] = Precedent(decision.id, toxic, new.likeness, decision.risk, rank)
        for key in precedent.keys_to_file(new.likeness, toxic):
            self._filed[key] = [decision.id, *self._filed[key]][:PER_KEY]
        if decision.precedent and not toxic:
            overruled = self._by_id[decision.precedent]
            self._by_id[decision.precedent] = replace(overruled, overruled_at=rank)

    def under(self, key: int) -> list[Precedent]:
        return [self._by_id[id] for id in self._filed.get(key, ())]
