"""Estimate how another threshold or policy would have done on logged comments."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from rich.table import Table

from tactful.bandit.estimates import Log, off_policy
from tactful.bandit.policy import Array, Policy
from tactful.bandit.rewards import Rewards
from tactful.bandit.worth import DAY_S
from tactful.errors import TactfulError
from tactful.moderation.simulation import SimulatedCommunity, Simulation
from tactful.process.messages import progress_bar
from tactful.store.db.database import Database
from tactful.store.queries import communities, decisions
from tactful.store.views import stats
from tactful_replay.runs import BATCH

# Propensities count only if at least this share of the published comments have feedback.
NEARLY_ALL = 0.98
_TEXTS_GONE = "another policy needs the texts, and some are gone: lower --days"
_MEASURES = ("regret", "toxic_published", "good_withheld")


@dataclass(frozen=True)
class LoggedDecisions:
    """The decisions that no rule made, and the labels fit for an estimate."""

    ids: list[str]
    published: Array
    log: Log
    rewards: Rewards
    source: str  # where the labels came from, in words

    @classmethod
    def load(cls, database: Database, community: str, days: float) -> Self:
        with database.read() as connection:
            stored = communities.get(connection, community)
        # Of the time that has been pruned, mostly labelled decisions remain: they would mislead.
        since = max(time.time() - days * DAY_S, np.nextafter(stored.pruned_until, np.inf).item())
        kept, audits = [], []
        for row in decisions.in_order(database, community, since):
            if row.origin == "decide" and row.ruled_by is None and row.is_about_words:
                numbers = row.risk, row.propensity, row.verdict
                kept.append((row.id, row.action == "publish", row.meant == "publish", *numbers))
                if row.audit_order is not None and row.meant:
                    audits.append(stats.Audit(row.audit_order, 1, row.meant, row.verdict, row.id))
        if not kept:
            raise TactfulError(f"{community!r} has no decision in the last {days:g} days")
        ids, published, meant, *rest = zip(*kept, strict=True)
        sample = {row.id for row in stats.sample(sorted(audits, key=lambda row: row.order))}
        audited = np.array([id in sample for id in ids])
        risk, propensity, verdict = (np.array(each, float) for each in rest)
        log, source = _log(np.array(published), np.array(meant), audited, risk, propensity, verdict)
        return cls(list(ids), np.array(published), log, stored.rewards, source)


def _log(
    published: Array, meant: Array, audited: Array, risk: Array, propensity: Array, verdict: Array
) -> tuple[Log, str]:
    """Return the log for off-policy estimates, and a description of where its labels came from.

    Labels that someone chose to give are left out: only a known probability of being labelled can
    be corrected for.
    """
    seen = audited
    missed = np.ones(len(risk))  # the probability that a comment gets no label
    for stratum in (meant, ~meant):
        missed[stratum] = 1 - audited[stratum].sum() / max(1, stratum.sum())
    source = f"{audited.sum():,} audits"
    answered = published & ~np.isnan(verdict)
    if answered.sum() >= max(1, NEARLY_ALL * published.sum()):
        # Without a propensity, an action counts as certain.
        known = np.nan_to_num(propensity, nan=1)
        missed *= 1 - np.where(published, known, 1 - known) * answered.sum() / published.sum()
        seen = seen | answered
        source += f" and the feedback on {answered.sum():,} published comments"
    return Log(risk, np.nan_to_num(verdict), seen, 1 - missed), source


def estimate(history: LoggedDecisions, publishes: Array) -> dict[str, Any]:
    """Estimate the regret and both kinds of mistake, per comment, of publishing `publishes`."""
    published, withheld = publishes.astype(float), (~publishes).astype(float)
    regret, zero = history.rewards.regret, np.zeros(len(publishes))
    # Each measure has a value for every comment if it is ok, and another if it is toxic.
    costs = withheld * regret("withhold", False), published * regret("publish", True)
    values = zip(_MEASURES, [costs, (zero, published), (withheld, zero)], strict=True)
    estimates = {name: asdict(off_policy(history.log, *pair)) for name, pair in values}
    return {"publish_rate": float(publishes.mean()), **estimates}


def _candidate(history: LoggedDecisions, policy: Policy, database: Database) -> Array:
    """Return which of the logged comments another policy would have published.

    It starts from its prior, and learns a comment's label only after it has decided on it.
    """
    simulation = Simulation(policy, SimulatedCommunity(rewards=history.rewards))
    with progress_bar() as progress:
        for start in progress.track(range(0, len(history.ids), BATCH), description=policy.name):
            with database.read() as connection:
                texts = decisions.texts(connection, history.ids[start : start + BATCH])
            if not all(texts):
                raise TactfulError(_TEXTS_GONE)
            simulation.decide(texts, policy.read(texts))
            seen = [n for n in range(start, start + len(texts)) if history.log.seen[n]]
            if seen:
                simulation.learn({n: bool(history.log.toxic[n]) for n in seen}, "reward")
    return np.array([each.action == "publish" for each in simulation.decisions])


def compare(
    history: LoggedDecisions, thresholds: Sequence[float], other: Policy | None, database: Database
) -> dict[str, Any]:
    """Estimate the logged actions, each threshold and, if it is given, the other policy."""
    options = {"as logged": history.published}
    options |= {f"publish below {each:g}": history.log.risk < each for each in thresholds}
    if other:
        options[f"candidate: {other.name}"] = _candidate(history, other, database)
    estimates = {name: estimate(history, publishes) for name, publishes in options.items()}
    return {"decisions": len(history.ids), "source": history.source, "policies": estimates}


def table(found: dict[str, Any]) -> Table:
    caption = (
        f"Per comment, over {found['decisions']:,} decisions, with 95% intervals; from "
        f"{found['source']}. The log says too little of the unsupported share: the intervals take "
        "it at its best and its worst, and the estimates at the model's word."
    )
    result = Table("", "loss", "toxic published", "good withheld", "unsupported", caption=caption)
    for name, row in found["policies"].items():
        cells = ("{value:.3f}\n{low:.3f}-{high:.3f}".format(**row[each]) for each in _MEASURES)
        result.add_row(name, *cells, f"{row['regret']['unsupported']:.0%}")
    return result
