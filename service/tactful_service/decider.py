"""One round of deciding: read the texts, draw, and commit before anyone is answered."""

import time
from collections import defaultdict
from collections.abc import Sequence

from tactful.bandit import draws
from tactful.bandit.policy import Array, Policy
from tactful.encoder.text import clean
from tactful.errors import Unavailable
from tactful.store import decisions
from tactful.store.database import Database
from tactful.store.decisions import Comment, Decision, Row
from tactful_service.metrics import ServiceMetrics
from tactful_service.models import Models


class Decider:
    def __init__(
        self,
        database: Database,
        policy: Policy,
        models: Models,
        secret: str,
        metrics: ServiceMetrics,
    ) -> None:
        self._database, self._policy, self._models = database, policy, models
        self._secret, self._metrics = secret, metrics

    def __call__(self, requests: Sequence[Sequence[Comment]]) -> list[list[Decision] | Exception]:
        """A community whose model is not available fails its own requests only."""
        comments = [comment for request in requests for comment in request]
        owners = [n for n, request in enumerate(requests) for _ in request]
        contexts = self._policy.read([comment.text for comment in comments])
        places = defaultdict(list)
        for i, comment in enumerate(comments):
            places[comment.community].append(i)

        rows: dict[int, Row] = {}
        refused: dict[int, Exception] = {}
        for name, own in places.items():  # one model at a time: all at once might not fit
            try:
                chosen = self._choose(name, [comments[i] for i in own], [contexts[i] for i in own])
                rows.update(zip(own, chosen, strict=True))
            except Unavailable as error:
                refused.update(dict.fromkeys((owners[i] for i in own), error))
        kept = [rows[i] for i, owner in enumerate(owners) if owner not in refused]
        made = iter(self._commit(kept) if kept else ())
        return [
            refused.get(n) or [next(made) for _ in request] for n, request in enumerate(requests)
        ]

    def _choose(self, name: str, comments: list[Comment], contexts: list[Array]) -> list[Row]:
        model, now = self._models.get(name, create=True), time.time()
        rngs = [draws.generator(self._secret, name, clean(each.text), now) for each in comments]
        choices = model.snapshot.act(contexts, rngs, model.head.rewards)
        return [
            decisions.row(comment, choice, model.head, self._policy)
            for comment, choice in zip(comments, choices, strict=True)
        ]

    def _commit(self, rows: Sequence[Row]) -> list[Decision]:
        with self._database.write() as connection:
            made = decisions.record(connection, rows)
        self._metrics.batch_size.observe(len(rows))
        for row, decision in zip(rows, made, strict=True):
            if row["id"] == decision.id:  # not a repeat
                self._metrics.decisions.labels(decision.action).inc()
                self._metrics.explored.labels(decision.action).inc(decision.explored)
        return made
