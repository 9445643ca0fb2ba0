"""Look for signs that a file's labels were read wrongly, before any is stored."""

import math
from collections.abc import Sequence

import numpy as np

from tactful.bandit.policy import Array, Policy
from tactful.bandit.rewards import Rewards

SAMPLE = 150  # texts of each label
# A file of one kind needs the model to agree on this share of its texts.
AGREES_TOXIC, AGREES_OK = 0.6, 0.85
# The labels run against the model if its ranking is below this AUC, by this many standard errors.
AGAINST, ERRORS = 0.4, 1.9


def doubt(
    policy: Policy, toxic: Sequence[str], ok: Sequence[str], values: int, certain: bool
) -> str | None:
    """Return the question to put to the user, or None if the labels look right.

    `toxic` and `ok` are samples of the texts, and `values` is the number of different labels in the
    file. `certain` says that their meaning was not guessed, so that one kind alone is no surprise.
    """
    if toxic and ok:
        return _against_the_model(_risks(policy, toxic), _risks(policy, ok))
    if certain:
        return None
    withheld = float(np.mean(_risks(policy, toxic or ok) >= Rewards().threshold))
    agrees = withheld >= AGREES_TOXIC if toxic else 1 - withheld >= AGREES_OK
    if values == 1 and agrees:
        return None
    return (
        f"every comment was read as {'toxic' if toxic else 'OK'}, and the model would withhold "
        f"{withheld:.0%} of them"
    )


def _risks(policy: Policy, texts: Sequence[str]) -> Array:
    contexts = policy.read([text[:1000] for text in texts])
    rngs = np.random.default_rng(0).spawn(len(texts))
    return np.array([choice.risk for choice in policy.prior().act(contexts, rngs, Rewards())])


def _against_the_model(toxic: Array, ok: Array) -> str | None:
    auc = float(np.mean(np.sign(toxic[:, None] - ok) + 1) / 2)
    error = math.sqrt((len(toxic) + len(ok) + 1) / (12 * len(toxic) * len(ok)))
    is_plain = auc < AGAINST and ok.mean() - toxic.mean() > 0.3  # even in a handful of rows
    if not (is_plain or auc < min(AGAINST, 0.5 - ERRORS * error)):
        return None
    return (
        f"the labels look the wrong way round: in {1 - auc:.0%} of pairs, the model finds the "
        "comment that was read as OK worse than the one that was read as toxic"
    )
