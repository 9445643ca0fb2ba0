"""These tests compare the samplers with their exact distributions, and run the `igw` policy."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import brentq

from tactful import policies
from tactful.bandit import igw
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.settings import Settings
from tests.support import RUDE, decide, settled, teach

MU, REWARD = np.array([0.5, 0.3, 0.15, 0.05]), np.array([0.1, 0.6, 0.4, 0.9])


def draw(rng):
    return int(np.searchsorted(MU.cumsum(), rng.random()))


def shares(actions):
    counts = Counter(actions)
    return [counts[a] / counts.total() for a in range(4)]


def exact_density(rewards, mass, gamma, tau):
    def density(beta):
        return tau / (1 + gamma * np.maximum(0, beta - rewards))

    return density(brentq(lambda beta: density(beta) @ mass - 1, -1, 100))


@pytest.mark.parametrize("best", [3, 1], ids=["exact", "approximate"])
def test_smoothed_draws_follow_the_inverse_gaps(best):
    rng = np.random.default_rng(0)
    exact = MU / (1 + 0.5 * 8 * np.maximum(0, REWARD[best] - REWARD))
    exact[best] += 1 - exact.sum()
    played = (igw.smoothed(best, draw, REWARD.__getitem__, 8, rng, h=0.5) for _ in range(20_000))
    assert shares(played) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(("gamma", "tau"), [(1, 1), (10, 3), (1000, 50)])
def test_the_capped_density_normalises_under_its_cap(gamma, tau):
    density = igw.capped_density(REWARD, MU, gamma, tau)
    assert density == pytest.approx(
        exact_density(REWARD, MU, gamma, tau) if tau > 1 else np.ones(4)
    )
    assert (density @ MU, density.max() <= tau) == (pytest.approx(1), True)


def test_capped_draws_follow_their_distribution_and_the_weights_lead_back_to_the_prior():
    rng, exact = np.random.default_rng(0), np.zeros(4)
    for drawn in map(list, itertools.product(range(4), repeat=3)):
        density = exact_density(REWARD[drawn], np.ones(3) / 3, 10, 3)
        np.add.at(exact, drawn, MU[drawn].prod() * density / 3)
    few = [igw.capped(draw, REWARD.__getitem__, 10, 3, rng, draws=3) for _ in range(4000)]
    assert shares(play.action for play in few) == pytest.approx(exact, abs=0.02)
    weighted = np.bincount([play.action for play in few], [play.weight for play in few]) / len(few)
    assert weighted == pytest.approx(MU, abs=0.03)

    many = (igw.capped(draw, REWARD.__getitem__, 10, 3, rng, draws=100).action for _ in range(1500))
    assert shares(many) == pytest.approx(MU * exact_density(REWARD, MU, 10, 3), abs=0.035)


@pytest.mark.parametrize("sampler", ["smoothed", "capped"])
def test_smoothed_regret_falls_on_a_continuum(sampler):
    """The reward is 1 - 4 (a - x)^2. Its smoothed optimum is uniform over a width h around x."""
    rng, h, regrets = np.random.default_rng(0), 0.1, []
    grid, A, b = np.linspace(0, 1, 101), 1e-3 * np.eye(6), np.zeros(6)
    for t in range(1200):
        x, w = rng.uniform(h, 1 - h), np.linalg.solve(A, b)

        def features(a, x=x):
            return np.array([a * a, a * x, a, x * x + 0 * a, x + 0 * a, 1 + 0 * a])

        def estimate(a, w=w, features=features):
            return w @ features(a)

        gamma, anywhere = igw.schedule(30, t), np.random.Generator.random
        if sampler == "smoothed":
            a = igw.smoothed(grid[estimate(grid).argmax()], anywhere, estimate, gamma, rng, h)
        else:
            a = igw.capped(anywhere, estimate, gamma, 1 / h, rng, draws=32).action
        reward = 1 - 4 * (a - x) ** 2
        A, b = A + np.outer(features(a), features(a)), b + features(a) * rng.normal(reward, 0.3)
        regrets.append(1 - h**2 / 3 - reward)
    first, middle, last = (np.mean(part) for part in np.split(regrets, [40, 300]))
    assert first > middle > last
    assert last < 0.02 < 0.45 < np.mean(4 * (grid[:, None] - grid[10:91]) ** 2)  # the prior's


@pytest.fixture(scope="module")
def igw_policy():
    return policies.load(Settings(policy="igw", gamma=0.5))


def test_igw_has_exact_propensities_and_explores_less_with_time(igw_policy):
    snapshot, [context] = igw_policy.prior(), igw_policy.read(RUDE[:1])

    def choices(snapshot, count):
        return snapshot.act([context] * count, np.random.default_rng(0).spawn(count), Rewards())

    early = choices(snapshot, 4000)
    chances = {choice.action: choice.propensity for choice in early}
    assert sum(chances.values()) == pytest.approx(1)
    assert np.mean([c.explored for c in early]) == pytest.approx(chances["publish"], abs=0.02)
    later = snapshot.update([Outcome(early[0].trace, "withhold", Rewards(), None)] * 15)[0]
    gap = early[0].risk * 3 - 1
    for each in (later, igw_policy.restore(later.tensors()).for_acting()):
        assert max(c.propensity for c in choices(each, 9)) == pytest.approx(1 - 0.5 / (1 + 2 * gap))


def test_igw_learns_in_the_service(serve, igw_policy):
    http = serve(igw_policy)
    spam = [f"Buy cheap watches, offer {n}" for n in range(9)]
    [before] = decide(http, spam[:1])
    teach(http, toxic=spam[1:])
    assert settled(http)["policy"] == "igw"
    assert decide(http, spam[:1])[0]["risk"] > before["risk"] + 0.2
