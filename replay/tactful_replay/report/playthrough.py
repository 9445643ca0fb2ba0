"""Play a file in random order, deciding on each comment before learning its label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.table import Table

from tactful.bandit import estimates
from tactful.bandit.policy import Array
from tactful.bandit.rewards import Rewards
from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful.process.messages import progress_bar
from tactful.settings import Settings
from tactful_replay import runs
from tactful_replay.local import local_players

LEAST = 64  # the fewest comments for a report
POINTS, BINS, WORST = 8, 10, 10  # how many curve points, calibration bins and listed mistakes
COSTS = (0.25, 0.5, 1, 2, 4, 8)


@dataclass(frozen=True)
class Played:
    texts: list[str]
    toxic: Array
    risk: Array
    prior_risk: Array
    rewards: Rewards


def play(settings: Settings, data: Labelled, rows: int, rewards: Rewards) -> Played:
    """Play up to `rows` comments through a model that learns, and through one that does not."""
    if len(data.texts) < LEAST or len(set(data.toxic)) < 2:
        raise TactfulError(f"a report takes {LEAST} comments or more, with both labels among them")
    order = runs.stream(len(data.texts), 0, 1, rows)[0]
    texts, toxic = [data.texts[row] for row in order], [data.toxic[row] for row in order]
    size = min(32, len(order) // 16)
    with local_players(settings) as players, progress_bar() as progress:
        learning, frozen = players.new(0), players.new(0)
        for start in progress.track(range(0, len(order), size), description="playing"):
            for player in (learning, frozen):
                player.decide(texts[start : start + size])
            learning.take(toxic[start : start + size])
    risk, prior_risk = (np.array([c.risk for c in each.history]) for each in (learning, frozen))
    return Played(texts, np.array(toxic), risk, prior_risk, rewards)


def _share(hits: Array) -> dict[str, float] | None:
    share = estimates.share([(hit, 1) for hit in hits.tolist()])
    return {"value": share.value, "low": share.low, "high": share.high} if share else None


def _errors(risk: Array, toxic: Array, rewards: Rewards) -> dict[str, Any]:
    published = risk < rewards.threshold
    mistakes = rewards.toxic_cost * (published & toxic) + (~published & ~toxic)
    return {
        "toxic_cost": rewards.toxic_cost,
        "publish_below": rewards.threshold,
        "publish_rate": float(published.mean()),
        "toxic_published": _share(published[toxic]),
        "good_withheld": _share(~published[~toxic]),
        "cost": float(100 * mistakes.mean()),
        "cost_stderr": float(100 * mistakes.std() / np.sqrt(len(mistakes))),
    }


def findings(played: Played) -> dict[str, Any]:
    """Return the figures of the report.

    All but the curve describe the second half, by when the model has learned from the first.
    """
    count, rewards = len(played.texts), played.rewards
    late = slice(count // 2, None)
    risk, toxic, texts = played.risk[late], played.toxic[late], played.texts[late]
    bins = np.minimum((risk * BINS).astype(int), BINS - 1)
    calibration = [
        {"risk": float(risk[rows].mean()), "toxic": _share(toxic[rows]), "comments": len(rows)}
        for rows in (np.flatnonzero(bins == each) for each in np.unique(bins))
    ]

    def point(part: Array) -> dict[str, Any]:
        risks = {"learned": played.risk[part], "prior": played.prior_risk[part]}
        costs = {name: _errors(each, played.toxic[part], rewards) for name, each in risks.items()}
        return {"labels": int(part.mean()), **costs}

    def worst(label: bool) -> list[dict[str, Any]]:
        wrong = np.flatnonzero((toxic == label) & ((risk < rewards.threshold) == label))
        first = sorted(wrong, key=lambda i: risk[i] if label else -risk[i])[:WORST]
        return [{"text": texts[i], "risk": float(risk[i])} for i in first]

    parts = np.array_split(np.arange(count), min(POINTS, count // 32))
    return {
        "comments": count,
        "judged": len(risk),
        "learned": _errors(risk, toxic, rewards),
        "prior": _errors(played.prior_risk[late], toxic, rewards),
        "curve": [point(part) for part in parts],
        "calibration": calibration,
        "calibration_error": float(np.abs(np.bincount(bins, risk - toxic)).sum() / len(risk)),
        "trade_off": [
            _errors(risk, toxic, rewards.at_cost(cost))
            for cost in sorted({*COSTS, round(rewards.toxic_cost, 9)})
        ],
        "worst_published": worst(True),
        "worst_withheld": worst(False),
    }


def shown(share: dict[str, float] | None) -> str:
    """Format a share and its interval as percentages."""
    return "{value:.0%} ({low:.0%} to {high:.0%})".format(**share) if share else "none"


def table(found: dict[str, Any]) -> Table:
    caption = f"On the last {found['judged']:,} comments, with 95% intervals"
    result = Table("", "of the toxic, published", "of the good, withheld", caption=caption)
    for name, key in {"with no labels": "prior", "having learned": "learned"}.items():
        result.add_row(name, *(shown(found[key][e]) for e in ("toxic_published", "good_withheld")))
    return result
