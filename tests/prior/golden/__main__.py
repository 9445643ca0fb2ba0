"""Record the golden rows of each generation that has none yet."""

from tactful.prior.generations import GENERATIONS
from tests.prior.golden import file_of, record

for generation in GENERATIONS:
    if not file_of(generation).exists():
        record(generation)
