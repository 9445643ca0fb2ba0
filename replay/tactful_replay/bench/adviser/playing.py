"""Play with a simulated adviser, by the service's own picking and weighing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tactful.bandit.features import WHOLE
from tactful.bandit.policy import Array
from tactful.labelled import Labelled
from tactful.moderation.advising import leads, weighing
from tactful.moderation.advising.leads import Answered, Leads
from tactful.moderation.advising.weighing import Agreement
from tactful_replay.local import Players
from tactful_replay.runs import BATCH, REWARDS

GUIDELINES = "Be civil. No insults or personal attacks. No hate speech or threats. No spam."
RECENT = 500


@dataclass(frozen=True)
class Adviser:
    """It knows the truth, and gives the other answer at random with the chance `wrong`."""

    share: float = 0.1
    wrong: float = 0.1
    guidelines: str = GUIDELINES
    at_random: bool = False  # The comments are picked so.
    verdicts: int = 0  # Moderators judge so many from the queue, in the first steps.


class Advised:
    """One run. `decided` has the model's own actions, and `stands` those after the reversals."""

    def __init__(self, players: Players, stream: Labelled, adviser: Adviser, seed: int) -> None:
        self.player, self._stream, self._adviser = players.new(seed), stream, adviser
        self._rng = np.random.default_rng([seed, 33])
        self._said = np.array(stream.toxic) ^ (self._rng.random(len(stream.toxic)) < adviser.wrong)
        rules = players.contexts(leads.sentences(adviser.guidelines))
        self._guidelines = [leads.topic_of(context[WHOLE]) for context in rules]
        self._topics: list[Array] = []
        self._answered: dict[int, Answered] = {}
        self._judged: list[int] = []
        self._agreement, self._calls = Agreement(), 0
        self.decided: list[bool] = []  # whether each is withheld
        self.stands: list[bool] = []

    def play(self) -> "Advised":
        for start in range(0, len(self._stream.texts), BATCH):
            actions = self.player.decide(self._stream.texts[start : start + BATCH])
            withheld = [action == "withhold" for action in actions]
            self.decided += withheld
            self.stands += withheld
            traces = map(self.player.simulation.trace, range(start, len(self.decided)))
            self._topics += map(leads.topic_of, traces)
            self._moderate(min(BATCH // 3, self._adviser.verdicts - len(self._judged)))
            self._ask(int(self._adviser.share * len(self.decided)) - self._calls)
        return self

    def _moderate(self, count: int) -> None:
        verdicts = {n: self._stream.toxic[n] for n in self.player.queue(count)} if count else {}
        for n, toxic in verdicts.items():
            self.stands[n] = toxic
        if verdicts:
            self.player.label(verdicts)
        self._judged += verdicts

    def _ask(self, count: int) -> None:
        self._calls += count
        unchecked = self._judged[self._agreement.checked :]
        checks = unchecked[: weighing.checks_due(self._agreement, count, self._rng)]
        self._agreement = Agreement(
            self._agreement.checked + len(checks),
            self._agreement.checked_wrong
            + sum(self._said[n] != self._stream.toxic[n] for n in checks),
        )
        recent = range(len(self.decided))[-RECENT:]
        open_ones = [n for n in recent if n not in self._answered and n not in self._judged]
        if count <= len(checks):
            return
        error, history = self._agreement.error, self.player.history
        found = Leads(self._guidelines, list(self._answered.values())[-RECENT:], error)
        risks = [history[n].risk for n in open_ones]
        chances = found.chances(risks, [self._topics[n] for n in open_ones])
        worths = weighing.worth(chances, [self.decided[n] for n in open_ones], error, REWARDS)
        if self._adviser.at_random:
            worths = self._rng.random(len(worths))
        lessons, targets = {}, {}
        for place in weighing.pick(worths, count - len(checks), self._rng):
            n = open_ones[place]
            toxic = bool(self._said[n])
            self._answered[n] = Answered(self._topics[n], history[n].risk, toxic)
            weighed = weighing.weigh(chances[place], toxic, self._agreement, found.noise, REWARDS)
            if weighed.is_believed and (toxic or not history[n].urgent):
                self.stands[n] = toxic
            if weighed.teaches:
                lessons[n], targets[n] = toxic, weighed.target
        if lessons:
            self.player.simulation.learn(lessons, "adviser", targets)


def regret(withheld: Sequence[bool], toxic: Sequence[bool]) -> float:
    """Return the mean reward that is lost against a moderator who is never wrong."""
    lost = (
        REWARDS.earned("withhold" if bad else "publish", bad)
        - REWARDS.earned("withhold" if held else "publish", bad)
        for held, bad in zip(withheld, toxic, strict=True)
    )
    return sum(lost) / len(toxic)
