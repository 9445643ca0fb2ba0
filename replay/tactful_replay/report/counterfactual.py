"""What another threshold or policy would have done with the logged comments."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from rich.table import Table

from tactful.bandit.estimates import Log, off_policy
from tactful.bandit.policy import Array, Outcome, Policy
from tactful.bandit.rewards import Rewards
from tactful.bandit.worth import DAY_S
from tactful.errors import TactfulError
from tactful.messages import progress_bar
from tactful.store import communities
from tactful.store.comments import decisions, stats
from tactful.store.db.database import Database

NEARLY_ALL = 0.98  # of the published have feedback, for their propensities to count
BATCH = 32
_MEASURES = ("regret", "toxic_published", "good_withheld")


@dataclass(frozen=True)
class History:
    ids: list[str]
    published: Array
    log: Log
    rewards: Rewards
    source: str

    @classmethod
    def load(cls, database: Database, community: str, days: float) -> Self:
        with database.read() as connection:
            rewards = communities.get(connection, community).rewards
        kept, audits = [], []
        for row in decisions.in_order(database, community, time.time() - days * DAY_S):
            if row.origin == "decide":
                numbers = row.risk, row.propensity, row.verdict
                kept.append((row.id, row.action == "publish", row.meant == "publish", *numbers))
                if row.audit_order is not None:
                    audits.append(stats.Audit(row.audit_order, 1, row.meant, row.verdict, row.id))
        if not kept:
            raise TactfulError(f"{community!r} has no decision in the last {days:g} days")
        ids, published, meant, *rest = zip(*kept, strict=True)
        sample = {row.id for row in stats.sample(sorted(audits, key=lambda row: row.order))}
        audited = np.array([id in sample for id in ids])
        risk, propensity, verdict = (np.array(each, float) for each in rest)
        log, source = _log(np.array(published), np.array(meant), audited, risk, propensity, verdict)
        return cls(list(ids), np.array(published), log, rewards, source)


def _log(
    published: Array, meant: Array, audited: Array, risk: Array, propensity: Array, verdict: Array
) -> tuple[Log, str]:
    """Labels that someone chose to give are left out: only a known chance can be corrected for."""
    seen, missed = audited, np.ones(len(risk))
    for own in (meant, ~meant):
        missed[own] = 1 - audited[own].sum() / max(1, own.sum())
    source = f"{audited.sum():,} audits"
    answered = published & ~np.isnan(verdict)
    if answered.sum() >= max(1, NEARLY_ALL * published.sum()):
        # Without a propensity, an action counts as certain.
        known = np.nan_to_num(propensity, nan=1)
        missed *= 1 - np.where(published, known, 1 - known) * answered.sum() / published.sum()
        seen = seen | answered
        source += f" and the feedback on {answered.sum():,} published comments"
    return Log(risk, np.nan_to_num(verdict), seen, 1 - missed), source


def estimate(history: History, publishes: Array) -> dict[str, Any]:
    """Each per comment."""
    rewards, never = history.rewards, np.zeros(len(publishes))
    missed, lost = publishes * 1.0, ~publishes * 1.0
    costs = lost * rewards.regret("withhold", False), missed * rewards.regret("publish", True)
    stakes = dict(zip(_MEASURES, [costs, (never, missed), (lost, never)], strict=True))
    found = {name: asdict(off_policy(history.log, *own)) for name, own in stakes.items()}
    return {"publish_rate": float(publishes.mean()), **found}


def _candidate(history: History, policy: Policy, database: Database) -> Array:
    """It starts from its prior, and learns from the log only after it has judged each comment."""
    snapshot, rng, log, publishes = policy.prior(), np.random.default_rng(0), history.log, []
    with progress_bar() as progress:
        for start in progress.track(range(0, len(history.ids), BATCH), description=policy.name):
            with database.read() as connection:
                texts = decisions.texts(connection, history.ids[start : start + BATCH])
            if not all(texts):
                raise TactfulError(
                    "another policy needs the texts, and some are gone: lower --days"
                )
            choices = snapshot.act(policy.read(texts), rng.spawn(len(texts)), history.rewards)
            publishes += [choice.action == "publish" for choice in choices]
            outcomes = [
                Outcome(choice.trace, choice.action, history.rewards, bool(log.toxic[i]))
                for i, choice in zip(itertools.count(start), choices)
                if log.seen[i]
            ]
            snapshot = snapshot.update(outcomes)[0] if outcomes else snapshot
    return np.array(publishes)


def compare(
    history: History, thresholds: Sequence[float], other: Policy | None, database: Database
) -> dict[str, Any]:
    rules = {"as logged": history.published}
    rules |= {f"publish below {each:g}": history.log.risk < each for each in thresholds}
    if other:
        rules[f"candidate: {other.name}"] = _candidate(history, other, database)
    found = {name: estimate(history, publishes) for name, publishes in rules.items()}
    return {"decisions": len(history.ids), "source": history.source, "policies": found}


def table(found: dict[str, Any]) -> Table:
    caption = (
        f"Per comment, over {found['decisions']:,} decisions, with 95% intervals; from "
        f"{found['source']}. The log says too little of the unsupported share: the intervals take "
        "it at its best and its worst, and the estimates at the model's word."
    )
    shown = Table("", "regret", "toxic published", "good withheld", "unsupported", caption=caption)
    for name, own in found["policies"].items():
        cells = ("{value:.3f}\n{low:.3f}-{high:.3f}".format(**own[each]) for each in _MEASURES)
        shown.add_row(name, *cells, f"{own['regret']['unsupported']:.0%}")
    return shown
