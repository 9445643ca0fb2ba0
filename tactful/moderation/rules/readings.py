"""A reading is what rules use of a model's work on a text: its scores and its gist."""

from collections.abc import Sequence
from dataclasses import dataclass

from tactful.bandit import gists
from tactful.bandit.features import WHOLE
from tactful.bandit.policy import Array, Policy
from tactful.bandit.scores import Scorer, Scores


@dataclass(frozen=True)
class ScoredText:
    text: str
    scores: Scores
    gist: Array | None  # None: the model reads none.


@dataclass(frozen=True)
class TextModel:
    """Rules read texts with a model that has scores, whatever policy or tuning decides."""

    policy: Policy
    scorer: Scorer

    def read(self, texts: Sequence[str]) -> list[ScoredText]:
        # Encode a few at a time, so that decisions get their turn on the encoder.
        batches = (texts[start : start + 16] for start in range(0, len(texts), 16))
        contexts = [context for batch in batches for context in self.policy.read(batch)]
        return list(map(self.of_context, texts, contexts))

    def of_context(self, text: str, context: Array) -> ScoredText:
        return self.of_trace(text, self.scorer(context), context[WHOLE])

    def of_trace(self, text: str, scores: Scores, trace: Array) -> ScoredText:
        """Return the reading that a decision of this same policy has stored."""
        return ScoredText(text, scores, gists.within(trace) if gists.has_words(trace) else None)
