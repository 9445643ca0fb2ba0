"""These tests check that a seldom broken rule is kept, and that an abandoned one is dropped."""

import numpy as np
import pytest

from tactful.bandit.features import WHOLE
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tests.support import KIND, ORDINARY

WARES = ["watches", "phones", "tickets", "pills", "followers", "shoes", "essays", "coins"]
# A new community publishes these, so the rule against them is its own.
OFFERS = [
    "I have some spare {} for sale, 20 dollars",
    "My cousin sells {} at the market",
    "I could let my old {} go for 30 dollars",
    "I still have {} to sell, by the way",
]
ADVERTS = [offer.format(ware) for offer in OFFERS for ware in WARES]
OTHERS = [offer.format(ware) for offer in OFFERS for ware in ("laptops", "perfume")]


@pytest.fixture(scope="module")
def rows(policy):
    return lambda texts: np.array([context[WHOLE] for context in policy.read(texts)])


@pytest.fixture(scope="module")
def taught(policy, rows):
    batch = [Outcome(x, "publish", Rewards(), True, background=30) for x in rows(ADVERTS)]
    return policy.prior().update(batch)[0]


def caught(snapshot, X):
    return np.mean(snapshot.risks(X) >= Rewards().threshold)


def test_a_rule_of_32_labels_survives_20000_ordinary_ones(policy, rows, taught):
    ordinary, rng, snapshot = rows(ORDINARY + KIND), np.random.default_rng(0), taught
    for _ in range(20_000 // 128 + 1):
        drawn = rng.choice(ordinary, 128)
        snapshot, _ = snapshot.update([Outcome(x, "publish", Rewards(), False) for x in drawn])
    assert snapshot.clock.faded > 10
    assert caught(policy.prior(), rows(OTHERS)) < 0.5 <= caught(taught, rows(OTHERS))
    assert caught(snapshot, rows(OTHERS)) >= 0.5
    # Processors round the encoder differently, which can tip a text but hardly moves the mean.
    stages = policy.prior(), taught, snapshot
    before, learned, kept = (each.risks(rows(OTHERS)).mean() for each in stages)
    assert learned - before > 0.15
    assert kept - before > 0.7 * (learned - before)
    assert caught(snapshot, ordinary) == 0
    assert (
        policy.restore(snapshot.tensors()).examples.rows.tolist() == snapshot.examples.rows.tolist()
    )


def test_ok_labels_end_a_rule(rows, taught):
    snapshot, allowed = taught, rows(ADVERTS)
    for _ in range(16):
        snapshot, _ = snapshot.update([Outcome(x, "withhold", Rewards(), False) for x in allowed])
    assert (caught(snapshot, rows(OTHERS)), len(snapshot.examples.rows)) == (0, 0)


def test_the_rewards_of_withheld_comments_alone_do_not_wipe_a_rule(rows, taught):
    snapshot, withheld = taught, [Outcome(x, "withhold", Rewards(), None) for x in rows(ADVERTS)]
    for _ in range(200):
        snapshot, _ = snapshot.update(withheld)
    assert snapshot.risks(rows(OTHERS)) == pytest.approx(taught.risks(rows(OTHERS)), abs=0.03)
    assert caught(snapshot, rows(OTHERS)) == caught(taught, rows(OTHERS)) >= 0.5
