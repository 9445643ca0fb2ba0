"""Smoothed IGW, and Capped IGW (Rucker, Zhu and Mineiro 2023).

Each takes `draw`, which samples an action from the prior mu, and `estimate`, of an action's reward.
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
    action: A
    weight: float  # mu's density over the policy's, which turns its plays into a mean under mu


def schedule(scale: float, rounds: int) -> float:
    """gamma grows with the root of the rounds so far."""
    return scale * math.sqrt(1 + rounds)


def acceptance(gap: float, gamma: float, h: float = 1) -> float:
    """A gap is negative only where the best action was found approximately."""
    return 1 / (1 + h * gamma * max(0, gap))


def smoothed(
    best: A,
    draw: Callable[[Generator], A],
    estimate: Callable[[A], float],
    gamma: float,
    rng: Generator,
    h: float = 1,
) -> A:
    other = draw(rng)
    return other if rng.random() < acceptance(estimate(best) - estimate(other), gamma, h) else best


def capped_density(estimates: Array, mass: Array, gamma: float, tau: float) -> Array:
    """tau / (1 + gamma max(0, beta - estimate)), at the beta where its mean by `mass` is 1."""
    if tau < 1 or gamma <= 0:
        raise ValueError("tau is at least 1, and gamma is above 0")

    def density(beta: float) -> Array:
        return np.asarray(tau / (1 + gamma * np.maximum(0, beta - estimates)))

    low, high = estimates.min(), estimates.max() + tau / gamma  # the mean falls from tau to below 1
    for _ in range(60):
        beta = (low + high) / 2
        low, high = (beta, high) if density(beta) @ mass > mass.sum() else (low, beta)
    return density(beta)


def capped_among(
    actions: Sequence[A],
    mass: Array,
    estimate: Callable[[A], float],
    gamma: float,
    tau: float,
    rng: Generator,
) -> Weighted[A]:
    """Where mu is known, or stood in for, as some actions with their masses."""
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
    """It needs no best action: beta is found from the draws, and one of them is played.

    The weight is unbiased for any number of draws. The density is exact as they grow.
    """
    actions = [draw(rng) for _ in range(draws)]
    return capped_among(actions, np.ones(draws), estimate, gamma, tau, rng)
