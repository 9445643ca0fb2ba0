"""The five policies that fine-tune a language model.

`KINDS` has their snapshot classes by name. Each of the four that explore is `Greedy` with another
draw, and with what that draw needs to learn.

References:
    Felicioni, Maystre, Ghiassian and Ciosek, "On the Importance of Uncertainty in Decision-Making
    with Large Language Models". The numbers of equations and algorithms here are that paper's.
"""

from tactful.bandit.neural.diagonal import DiagonalLaplace
from tactful.bandit.neural.dropout import Dropout
from tactful.bandit.neural.epinet import Epinet
from tactful.bandit.neural.greedy import Greedy
from tactful.bandit.neural.last_layer import LastLayerLaplace

KINDS: dict[str, type[Greedy]] = {
    "greedy": Greedy,
    "dropout": Dropout,
    "diag-la": DiagonalLaplace,
    "last-la": LastLayerLaplace,
    "epinet": Epinet,
}
