"""These tests check how old evidence fades toward the prior."""

import numpy as np
import pytest

from tactful.bandit.laplace import Laplace, LaplaceConfig
from tactful.bandit.policy import Outcome
from tactful.bandit.posterior import Posterior
from tactful.bandit.rewards import Rewards

PRIOR = Posterior(np.array([0.5, -1.0]), np.array([[4.0, 1.0], [1.0, 2.0]]))
X = np.array([1.0, 0.0])


def outcomes(toxic, count=32, x=X):
    return [Outcome(x, "publish", Rewards(), toxic)] * count


def start(half_life):
    return Laplace(PRIOR, LaplaceConfig(PRIOR, 0.35, 0.8, half_life))


def mixed(snapshot, batches, toxic_of_32):
    """Return the snapshot after some batches of 32 labels, each with the same number toxic."""
    for _ in range(batches):
        snapshot, _ = snapshot.update(
            outcomes(True, toxic_of_32) + outcomes(False, 32 - toxic_of_32)
        )
    return snapshot


def act(snapshot, seed=0, count=1):
    return snapshot.act([X[None]] * count, np.random.default_rng(seed).spawn(count), Rewards())


def test_fading_mixes_the_natural_parameters():
    learned = PRIOR.update(np.array([[1.0, 2.0], [0.5, -1.0]]), np.array([1.0, 0.0]))
    P, P0 = np.linalg.inv(learned.covariance), np.linalg.inv(PRIOR.covariance)
    covariance = np.linalg.inv(0.3 * P + 0.7 * P0)
    faded = learned.fade(PRIOR, 0.3)
    np.testing.assert_allclose(faded.covariance, covariance)
    np.testing.assert_allclose(
        faded.mean, covariance @ (0.3 * P @ learned.mean + 0.7 * P0 @ PRIOR.mean)
    )


def test_evidence_counts_half_after_a_half_life():
    def evidence(snapshot):
        return np.linalg.inv(snapshot.posterior.covariance) - np.linalg.inv(PRIOR.covariance)

    before = mixed(start(320), 1, 16)
    after = before
    for _ in range(10):
        after, _ = after.update(outcomes(False, x=np.zeros(2)))
    np.testing.assert_allclose(evidence(after), evidence(before) / 2, atol=1e-9)


def test_a_change_of_rules_is_followed_only_with_a_half_life():
    fading, fixed = (act(mixed(mixed(start(h), 100, 28), 40, 4))[0] for h in (200, 0))
    assert fading.risk == pytest.approx(4 / 32, abs=0.03)
    assert fixed.risk > 0.5


def test_a_retraction_takes_out_what_is_left_of_a_label():
    label = outcomes(True, 1)
    snapshot, [term] = start(100).update(label)
    for _ in range(3):
        snapshot, _ = snapshot.update(outcomes(False, x=np.zeros(2)))
    undone, _ = snapshot.update([], [(label[0], term)])
    np.testing.assert_allclose(undone.posterior.mean, PRIOR.mean, atol=1e-5)
    np.testing.assert_allclose(undone.posterior.covariance, PRIOR.covariance, atol=1e-5)


def test_a_community_that_withholds_everything_recovers_from_rewards_alone():
    prior = Posterior(np.array([-1.0, 0.0]), PRIOR.covariance)
    snapshot = mixed(Laplace(prior, LaplaceConfig(prior, 0.35, 0.8, 20_000)), 30, 32)
    assert act(snapshot)[0].propensity == 1
    for step in range(100):  # from here on, every comment is harmless
        choices = act(snapshot, step, 32)
        seen = [False if choice.action == "publish" else None for choice in choices]
        snapshot, _ = snapshot.update([Outcome(X, "publish", Rewards(), y) for y in seen])
    assert {choice.action for choice in act(snapshot, count=32)} == {"publish"}


def test_the_clock_is_stored_with_the_snapshot():
    snapshot = mixed(start(1000), 5, 8)
    assert snapshot.clock.faded > 0
    assert Laplace.restore(snapshot.config, snapshot.tensors()).clock == snapshot.clock
