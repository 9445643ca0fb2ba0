"""One round of deciding: read the texts, draw, and commit before anyone is answered."""

import time
from collections import defaultdict
from collections.abc import Sequence

from tactful.bandit import draws
from tactful.bandit.policy import Policy
from tactful.encoder.text import clean
from tactful.errors import Unavailable
from tactful.store import decisions
from tactful.store.database import Database
from tactful.store.decisions import Comment, Decision, Row
from tactful_service.metrics import ServiceMetrics
from tactful_service.models import Model, Models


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
        models: dict[str, Model] = {}
        refused: dict[int, Exception] = {}
        for i, request in enumerate(requests):
            try:
                for name in {comment.community for comment in request} - models.keys():
                    models[name] = self._models.get(name, create=True)
            except Unavailable as error:
                refused[i] = error
        comments = [c for i, request in enumerate(requests) if i not in refused for c in request]
        made = iter(self._commit(self._choose(comments, models)) if comments else ())
        return [
            refused.get(i) or [next(made) for _ in request] for i, request in enumerate(requests)
        ]

    def _choose(self, comments: Sequence[Comment], models: dict[str, Model]) -> list[Row]:
        contexts = self._policy.read([comment.text for comment in comments])
        places = defaultdict(list)
        for i, comment in enumerate(comments):
            places[comment.community].append(i)
        rows, now = {}, time.time()
        for name, own in places.items():
            head, snapshot = models[name].head, models[name].snapshot
            rngs = [draws.generator(self._secret, name, clean(comments[i].text), now) for i in own]
            choices = snapshot.act([contexts[i] for i in own], rngs, head.rewards)
            for i, choice in zip(own, choices, strict=True):
                rows[i] = decisions.row(comments[i], choice, head, self._policy)
        return [rows[i] for i in range(len(comments))]

    def _commit(self, rows: Sequence[Row]) -> list[Decision]:
        with self._database.write() as connection:
            made = decisions.record(connection, rows)
        self._metrics.batch_size.observe(len(rows))
        for row, decision in zip(rows, made, strict=True):
            if row["id"] == decision.id:  # not a repeat
                self._metrics.decisions.labels(decision.action).inc()
                self._metrics.explored.labels(decision.action).inc(decision.explored)
        return made
