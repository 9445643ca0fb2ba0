"""The clock by which old evidence fades. It counts feedback, so a rebuild repeats it exactly."""

from dataclasses import dataclass, replace

STEP = 1 / 16  # half-lives; fading costs a matrix inverse, so it is done in steps
MEMORY = 64  # feedbacks over which the share with a known label is averaged
SPARSE = 0.25  # below this share the clock slows, since nothing replaces what would be forgotten
STARVED = 0.05  # below this share, a model that is stuck cannot learn whether it should be
STARVED_HALF_LIFE = 200


@dataclass(frozen=True)
class Clock:
    faded: float = 0.0  # half-lives that the posterior has been through
    owed: float = 0.0  # and those that have passed since
    labelled: float = 1.0
    sighted: float = 0.0  # the share of recent feedback that was a label on a withheld comment

    def sighting(self, feedbacks: int, withheld_labels: int) -> "Clock":
        old = (1 - 1 / MEMORY) ** feedbacks
        share = withheld_labels / max(1, feedbacks)
        return replace(self, sighted=old * self.sighted + (1 - old) * share)

    def after(self, feedbacks: int, labels: int, half_life: float, stuck: bool = True) -> "Clock":
        """Let a batch pass. A half-life of 0 stops the clock.

        `stuck` says that the model withholds ordinary comments. Without that, few labels only mean
        that the site sends few.
        """
        if not feedbacks or not half_life:
            return self
        old = (1 - 1 / MEMORY) ** feedbacks
        labelled = old * self.labelled + (1 - old) * labels / feedbacks
        if stuck and labelled < STARVED:
            half_life = min(half_life, STARVED_HALF_LIFE)
        pace = 1 if stuck else min(1, labelled / SPARSE)
        owed = self.owed + pace * feedbacks / half_life
        if owed < STEP:
            return replace(self, owed=owed, labelled=labelled)
        return replace(self, faded=self.faded + owed, owed=0.0, labelled=labelled)

    def weight(self, since: float) -> float:
        """What is left of evidence that came when `faded` stood at `since`."""
        return float(0.5 ** max(0, self.faded - since))
