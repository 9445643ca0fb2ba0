"""Throughput and latency on the same comments. The contenders take turns, to share the noise."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from tactful.encoder.frozen import Encoder
from tactful.messages import messages
from tactful_replay.bench.speed import baselines, infinity, load
from tactful_replay.bench.speed.servers import Server

CALLERS = 32
ROUND_CHARACTERS = 30_000  # for each second asked


def measure(
    ours: Server,
    encoder: Encoder,
    program: str | None,
    texts: Sequence[str],
    rounds: int,
    seconds: float,
) -> dict[str, Any]:
    """Medians over the rounds. A ratio is taken within each round."""
    bare, samples = baselines.BareLoop(encoder), _samples(texts, seconds * ROUND_CHARACTERS)
    trial, figures = next(samples), defaultdict(list)
    bare.seconds(trial[0])
    _decide(ours, trial, CALLERS)
    peer = program and infinity.fastest(program, encoder, trial[: len(trial) // 2 + 1], CALLERS)
    with peer or nullcontext() as server:
        for number, sample in enumerate(itertools.islice(samples, rounds), 1):
            rate = load.per_second(_decide(ours, sample, CALLERS))
            peak = baselines.peak_rate(encoder)
            alone, each = load.milliseconds(_decide(ours, sample, 1)), [*map(bare.seconds, sample)]
            others = {
                "bare_loop": len(sample) / sum(each),
                "limit": peak / baselines.operations(encoder, sample),
                **({"batching_server": server.rate(sample, CALLERS)} if server else {}),
            }
            found = {
                "comments": len(sample),
                "tactful_per_s": rate,
                **{f"{name}_per_s": other for name, other in others.items()},
                **{f"over_{name}": rate / other for name, other in others.items()},
                "tactful_ms": alone,
                "bare_loop_ms": 1000 * statistics.median(each),
                "latency_share": alone / 1000 / statistics.median(each),
                "giga_operations_per_s": peak / 1e9,
            }
            for name, value in found.items():
                figures[name].append(value)
            messages.print(f"round {number}: {rate:.1f} a second, limit {others['limit']:.1f}")
    medians = {name: statistics.median(values) for name, values in figures.items()}
    return medians | {"batching_server_options": server.options if server else None}


def _decide(server: Server, texts: Sequence[str], callers: int) -> list[load.Answer]:
    return load.callers(server.port, "/decide", [{"text": text} for text in texts], callers)


def _samples(texts: Sequence[str], characters: float) -> Iterator[list[str]]:
    sample, size = [], 0
    for text in itertools.cycle(texts):
        sample.append(text)
        if (size := size + len(text)) >= characters:
            yield sample
            sample, size = [], 0
