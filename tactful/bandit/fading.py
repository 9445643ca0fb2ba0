"""The clock by which old evidence fades.

The clock counts feedback and not time, so a rebuild repeats it exactly.
"""

from dataclasses import dataclass, replace

# Fading costs a matrix inverse, so it is done in steps of at least this many half-lives.
STEP = 1 / 16
MEMORY = 64  # the number of feedbacks that the moving averages span
# If a smaller share of feedback has a label, the clock slows: nothing would replace what fades.
SPARSE = 0.25
# Below this share, a stuck model cannot learn whether it is right to withhold, so it fades faster.
STARVED = 0.05
STARVED_HALF_LIFE = 200


@dataclass(frozen=True)
class Clock:
    """A clock counts the half-lives that have passed in one community.

    Args:
        faded: The half-lives by which the posterior has been faded so far.
        deferred: The half-lives that have passed since then. They are applied once they reach
            `STEP`.
        labelled: The share of recent feedback that had a label.
        withheld_share: The share of recent feedback that was a label on a withheld comment.

    >>> clock = Clock().after(feedbacks=200, labels=200, half_life=100)
    >>> clock.faded, clock.weight(since=0)
    (2.0, 0.25)
    """

    faded: float = 0.0
    deferred: float = 0.0
    labelled: float = 1.0
    withheld_share: float = 0.0

    def sighting(self, feedbacks: int, withheld_labels: int) -> "Clock":
        """Return the clock with a batch's labels averaged into `withheld_share`."""
        decay = (1 - 1 / MEMORY) ** feedbacks
        share = withheld_labels / max(1, feedbacks)
        return replace(self, withheld_share=decay * self.withheld_share + (1 - decay) * share)

    def after(self, feedbacks: int, labels: int, half_life: float, stuck: bool = True) -> "Clock":
        """Return the clock after a batch.

        Args:
            feedbacks: The number of feedbacks in the batch.
            labels: How many of them show whether the comment was toxic.
            half_life: The number of feedbacks in which evidence fades by half. 0 stops the clock.
            stuck: Whether the model withholds ordinary comments. If it does not, few labels only
                mean that the site sends few.
        """
        if not feedbacks or not half_life:
            return self
        decay = (1 - 1 / MEMORY) ** feedbacks
        labelled = decay * self.labelled + (1 - decay) * labels / feedbacks
        if stuck and labelled < STARVED:
            half_life = min(half_life, STARVED_HALF_LIFE)
        pace = 1 if stuck else min(1, labelled / SPARSE)
        deferred = self.deferred + pace * feedbacks / half_life
        if deferred < STEP:
            return replace(self, deferred=deferred, labelled=labelled)
        return replace(self, faded=self.faded + deferred, deferred=0.0, labelled=labelled)

    def weight(self, since: float) -> float:
        """Return the weight that is left of evidence that came when `faded` was `since`."""
        return float(0.5 ** max(0, self.faded - since))
