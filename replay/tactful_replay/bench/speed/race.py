"""Measure the throughput and the latency of Tactful and its peers.

They get the same comments and take turns, so that noise falls on all alike.
"""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from tactful.encoder.frozen import Encoder
from tactful.encoder.model_files import ModelFiles
from tactful.process.messages import messages
from tactful_replay.bench.speed import baselines, infinity, load
from tactful_replay.bench.speed.servers import Server

CALLERS = 32
ROUND_CHARACTERS = 30_000  # for each second asked


def measure(
    ours: Server,
    earlier: Server | None,
    encoder: Encoder,
    unmodified: ModelFiles,
    program: str | None,
    texts: Sequence[str],
    rounds: int,
    seconds: float,
) -> dict[str, Any]:
    """Return the medians over the rounds. Each ratio is taken within a round."""
    bare = baselines.BareLoop(unmodified, encoder)
    samples = _samples(texts, seconds * ROUND_CHARACTERS)
    trial, figures = next(samples), defaultdict(list)
    bare.seconds(trial[0])
    for server in filter(None, (ours, earlier)):
        load.decide(server.port, trial, CALLERS)
    half = trial[: len(trial) // 2 + 1]
    batching = infinity.fastest(program, unmodified, encoder, half, CALLERS) if program else None
    with batching or nullcontext() as peer:
        for number, sample in enumerate(itertools.islice(samples, rounds), 1):
            rate = load.per_second(load.decide(ours.port, sample, CALLERS))
            before = load.decide(earlier.port, sample, CALLERS) if earlier else None
            peak = baselines.peak_rate(encoder)
            alone = load.milliseconds(load.decide(ours.port, sample, 1))
            bare_s = [bare.seconds(text) for text in sample]
            others = {
                "bare_loop": len(sample) / sum(bare_s),
                "limit": peak / baselines.operations(encoder, sample),
                **({"batching_server": peer.rate(sample, CALLERS)} if peer else {}),
                **({"earlier": load.per_second(before)} if before else {}),
            }
            of_round = {
                "comments": len(sample),
                "tactful_per_s": rate,
                **{f"{name}_per_s": other for name, other in others.items()},
                **{f"over_{name}": rate / other for name, other in others.items()},
                "tactful_ms": alone,
                "bare_loop_ms": 1000 * statistics.median(bare_s),
                "latency_share": alone / 1000 / statistics.median(bare_s),
                "giga_operations_per_s": peak / 1e9,
            }
            for name, value in of_round.items():
                figures[name].append(value)
            messages.print(f"round {number}: {rate:.1f} a second, limit {others['limit']:.1f}")
    medians = {name: statistics.median(values) for name, values in figures.items()}
    return medians | {"batching_server_options": peer.options if peer else None}


def _samples(texts: Sequence[str], characters: float) -> Iterator[list[str]]:
    sample, size = [], 0
    for text in itertools.cycle(texts):
        sample.append(text)
        if (size := size + len(text)) >= characters:
            yield sample
            sample, size = [], 0
