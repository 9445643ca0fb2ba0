"""Measure the time that the rules which count add to a decision, on a large store."""

import itertools
import time
from pathlib import Path

import numpy as np

from tactful import labelled, policies, settings
from tactful.moderation.records import Comment
from tactful.settings import DEFAULT_COMMUNITY
from tactful_replay.bench import markdown
from tactful_replay.bench.authors.forum import Forum, recommended
from tactful_replay.bench.scale import stores

TIMED = 2048  # comments with the rules, and as many without, in turns
GAP_S = 1  # between two comments, by the clock that the rules see


def run(file: Path, database_url: str, size: int) -> None:
    data = labelled.read(file)
    with stores.empty(database_url) as store:
        with store.served() as (replica, _):
            stores.replay(replica, data, min(size, stores.REPLAYED, len(data.texts)))
        stored = stores.grow(store, size)
        policy = policies.load(settings.load(policy="laplace"))
        forum, book = Forum(store.database, policy), recommended(only_counts=True)
        texts = data.texts[-min(size, TIMED) :]
        contexts, numbers, start = policy.read(texts), itertools.count(), time.time()
        print(f"{stored:,} decisions on {store.database.engine.name}")
        markdown.header("comments at once", "ms each, without", "with", "added")
        for at_once in (1, 16):
            took: dict[bool, list[float]] = {False: [], True: []}
            for first, has_rules in itertools.product(range(0, len(texts), at_once), took):
                rows = slice(first, first + at_once)
                numbered = [(text, next(numbers)) for text in texts[rows]]
                comments = [
                    Comment(t, DEFAULT_COMMUNITY, f"n{n}", f"u{n % 499}") for t, n in numbered
                ]
                at, began = start + GAP_S * numbered[0][1], time.perf_counter()
                forum.decide(comments, contexts[rows], book if has_rules else None, at)
                took[has_rules].append(1000 * (time.perf_counter() - began) / len(comments))
            without, with_rules = np.mean(took[False]), np.mean(took[True])
            markdown.row(
                at_once, *(f"{ms:.2f}" for ms in (without, with_rules, with_rules - without))
            )
