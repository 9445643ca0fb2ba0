"""Sample actions by Smoothed IGW, and by Capped IGW (Rucker, Zhu and Mineiro 2023).

Both start from a prior mu over the actions, and play an action less often the larger the gap by
which its estimated reward falls short.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.random import Generator

from tactful.bandit.policy import Array

A = TypeVar("A")


@dataclass(frozen=True)
class Weighted(Generic[A]):
    """A sampled action with its importance weight.

    Args:
        action: The action to play.
        weight: The density of mu over that of the policy. Weighting plays by it gives a mean under
            mu.
    """

    action: A
    weight: float


def schedule(scale: float, rounds: int) -> float:
    """Return gamma, which grows with the square root of the number of rounds.

    Args:
        scale: The value of gamma at the start.
        rounds: The number of rounds so far.

    >>> schedule(2.0, rounds=0), schedule(2.0, rounds=99)
    (2.0, 20.0)
    """
    return scale * math.sqrt(1 + rounds)


def acceptance(gap: float, gamma: float, h: float = 1) -> float:
    """Return 1 / (1 + h gamma gap), the probability that Smoothed IGW plays a drawn action.

    Args:
        gap: The best action's estimate minus the drawn action's. It is negative only where the best
            action was found approximately, and then counts as 0.
        gamma: The strength of exploitation. The higher it is, the less the policy explores.
        h: The smoothing. The policy competes with those whose density is at most 1 / h times mu's.

    >>> acceptance(gap=0.5, gamma=6), acceptance(gap=-0.5, gamma=6)
    (0.25, 1.0)
    """
    return 1 / (1 + h * gamma * max(0, gap))


def smoothed(
    best: A,
    draw: Callable[[Generator], A],
    estimate: Callable[[A], float],
    gamma: float,
    rng: Generator,
    h: float = 1,
) -> A:
    """Sample by Smoothed IGW: draw an action from mu, and play the best one if it is rejected.

    Args:
        best: The action with the highest estimate.
        draw: A function that samples an action from mu.
        estimate: A function that returns an action's estimated reward.
        gamma, h: The strength of exploitation and the smoothing, as in `acceptance`.
        rng: The source of all randomness.

    The worse action is drawn half of the time, and accepted a quarter of the time.

    >>> rng, reward = np.random.default_rng(0), [0.5, 1.0]
    >>> def draw(rng):
    ...     return int(rng.integers(2))
    >>> plays = [smoothed(1, draw, lambda a: reward[a], 6, rng) for _ in range(1000)]
    >>> abs(plays.count(0) / 1000 - 1 / 8) < 0.03
    True
    """
    other = draw(rng)
    return other if rng.random() < acceptance(estimate(best) - estimate(other), gamma, h) else best


def capped_density(estimates: Array, mass: Array, gamma: float, tau: float) -> Array:
    """Return each action's density under Capped IGW, relative to mu.

    It is tau / (1 + gamma max(0, beta - estimate)), at the beta where its mean under mu is 1.

    Args:
        estimates: The estimated reward of each action.
        mass: The mass of each action under mu. It need not add up to 1.
        gamma: The strength of exploitation. The higher it is, the less the policy explores.
        tau: The cap on the density.

    Raises:
        ValueError: `tau` is below 1, or `gamma` is not positive.

    >>> capped_density(np.array([0.0, 1.0]), np.ones(2), gamma=4, tau=1.5).round(2).tolist()
    [0.5, 1.5]
    """
    if tau < 1 or gamma <= 0:
        raise ValueError("tau is at least 1, and gamma is above 0")

    def density(beta: float) -> Array:
        return np.asarray(tau / (1 + gamma * np.maximum(0, beta - estimates)))

    # Find beta by bisection. Between these two ends, the mean density falls from tau to below 1.
    low, high = estimates.min(), estimates.max() + tau / gamma
    for _ in range(60):
        beta = (low + high) / 2
        if density(beta) @ mass > mass.sum():
            low = beta
        else:
            high = beta
    return density(beta)


def capped_among(
    actions: Sequence[A],
    mass: Array,
    estimate: Callable[[A], float],
    gamma: float,
    tau: float,
    rng: Generator,
) -> Weighted[A]:
    """Sample by Capped IGW, where a list of actions with their masses gives or approximates mu.

    Args:
        actions: The actions to choose from.
        mass, gamma, tau: The actions' masses, the strength of exploitation and the cap, as in
            `capped_density`.
        estimate: A function that returns an action's estimated reward.
        rng: The source of all randomness.

    Raises:
        ValueError: `tau` is below 1, or `gamma` is not positive.

    >>> reward, rng = {"low": 0.0, "high": 1.0}, np.random.default_rng(0)
    >>> play = capped_among(["low", "high"], np.ones(2), reward.get, gamma=4, tau=1.5, rng=rng)
    >>> play.action, round(play.weight, 2)
    ('high', 0.67)
    """
    density = capped_density(np.array([estimate(action) for action in actions]), mass, gamma, tau)
    i = rng.choice(len(actions), p=density * mass / (density @ mass))
    return Weighted(actions[i], 1 / float(density[i]))


def capped(
    draw: Callable[[Generator], A],
    estimate: Callable[[A], float],
    gamma: float,
    tau: float,
    rng: Generator,
    draws: int = 64,
) -> Weighted[A]:
    """Sample by Capped IGW: draw actions from mu, find beta from them, and play one of them.

    This needs no best action. The weight is unbiased for any number of draws, and the density
    becomes exact as their number grows.

    Args:
        draw: A function that samples an action from mu.
        estimate: A function that returns an action's estimated reward.
        gamma, tau: The strength of exploitation and the cap, as in `capped_density`.
        rng: The source of all randomness.
        draws: The number of actions to draw.

    Raises:
        ValueError: `tau` is below 1, or `gamma` is not positive.

    The actions are the numbers from 0 to 1, and the reward peaks at 0.7.

    >>> rng = np.random.default_rng(0)
    >>> play = capped(Generator.random, lambda a: -abs(a - 0.7), gamma=1e4, tau=10, rng=rng)
    >>> abs(play.action - 0.7) < 0.1
    True
    """
    actions = [draw(rng) for _ in range(draws)]
    return capped_among(actions, np.ones(draws), estimate, gamma, tau, rng)
