"""Explore by inverse gap weighting (IGW). Its samplers take any kind of action."""

from tactful.bandit.igw.samplers import (
    Weighted,
    acceptance,
    capped,
    capped_among,
    capped_density,
    schedule,
    smoothed,
)

__all__ = [
    "Weighted",
    "acceptance",
    "capped",
    "capped_among",
    "capped_density",
    "schedule",
    "smoothed",
]
