"""Inverse gap weighting. The samplers are public, and take any kind of action."""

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
