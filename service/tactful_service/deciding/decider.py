"""The two steps before anyone is answered: read the texts and draw, then commit."""

import time
from collections import defaultdict
from collections.abc import Sequence

from tactful.bandit import draws
from tactful.bandit.controls import Controls, overrule
from tactful.bandit.policy import Array, Choice
from tactful.cleaning import clean, remembering
from tactful.errors import Unavailable
from tactful.moderation import likeness, precedent
from tactful.moderation.likeness import Likeness
from tactful.moderation.precedent import Precedent
from tactful.store.comments import decisions, precedents
from tactful.store.comments.decisions import Comment, Decision, Row
from tactful.store.communities import Community
from tactful.store.db.database import Database
from tactful.store.models.snapshots import Model
from tactful_service.deciding.languages import Languages
from tactful_service.deciding.model_cache import Models
from tactful_service.metrics import ServiceMetrics

_BEST_GUESS = Controls(exploring=False)


class Decider:
    def __init__(
        self,
        database: Database,
        models: Models,
        secret: str,
        languages: Languages,
        metrics: ServiceMetrics,
    ) -> None:
        self._database, self._models = database, models
        self._secret, self._languages, self._metrics = secret, languages, metrics

    @remembering()
    def choose(self, requests: Sequence[Sequence[Comment]]) -> list[list[Row] | Exception]:
        """A community whose model is not available fails its own requests only."""
        comments = [comment for request in requests for comment in request]
        owners = [n for n, request in enumerate(requests) for _ in request]
        places = defaultdict(list)
        for i, comment in enumerate(comments):
            places[comment.community].append(i)
        policies = {name: self._models.policy_for(name) for name in places}
        contexts: dict[int, Array] = {}
        for policy in set(policies.values()):
            own = [i for i, comment in enumerate(comments) if policies[comment.community] is policy]
            contexts.update(zip(own, policy.read([comments[i].text for i in own]), strict=True))

        rows: dict[int, Row] = {}
        refused: dict[int, Exception] = {}
        for name, own in places.items():  # one model at a time: all at once might not fit
            try:
                model, theirs = self._models.get(name, create=True), [comments[i] for i in own]
                read = [contexts[i] for i in own]
                if model.policy is not policies[name]:
                    read = model.policy.read([comment.text for comment in theirs])
                rows.update(zip(own, self._act(model, theirs, read), strict=True))
            except Unavailable as error:
                refused.update(dict.fromkeys((owners[i] for i in own), error))
        made = (rows[i] for i, owner in enumerate(owners) if owner not in refused)
        return [
            refused.get(n) or [next(made) for _ in request] for n, request in enumerate(requests)
        ]

    def _act(self, model: Model, comments: list[Comment], contexts: list[Array]) -> list[Row]:
        name, controls, now = model.head.name, model.head.controls, time.time()
        texts = [clean(comment.text) for comment in comments]
        pairs = zip(texts, comments, strict=True)
        self._languages.observe(name, [text for text, c in pairs if c.origin != "trial"])
        rngs = [draws.generator(self._secret, name, text, now) for text in texts]
        snapshot = model.snapshot.steered(controls.exploration, controls.risk_ceiling)
        choices = snapshot.act(contexts, rngs, model.head.rewards)
        likenesses = [likeness.of(comment.text) for comment in comments]
        earlier = self._precedents(model.head, likenesses, choices)
        rows = []
        for comment, choice, alike, found in zip(
            comments, choices, likenesses, earlier, strict=True
        ):
            own = controls if comment.origin == "decide" else _BEST_GUESS
            ruling = overrule(choice, own, found.action if found else None)
            keys, follows = precedents.stored(alike), found.decision_id if found else None
            rows.append(decisions.row(comment, ruling, model.head, model.policy, keys, follows))
        return rows

    def _precedents(
        self, head: Community, likenesses: Sequence[Likeness | None], choices: Sequence[Choice]
    ) -> list[Precedent | None]:
        """They are read from the database, so that a label holds on every replica at once."""
        if not (wanted := [each for each in likenesses if each]):
            return [None] * len(choices)
        with self._database.read() as connection:
            index = precedents.index(connection, head.name, wanted)
            return [
                precedent.find(index, each, choice.risk, head.rewards.threshold) if each else None
                for each, choice in zip(likenesses, choices, strict=True)
            ]

    def commit(self, requests: Sequence[Sequence[Row]]) -> list[list[Decision]]:
        rows = [row for request in requests for row in request if row["origin"] != "trial"]
        made = dict(zip([row["id"] for row in rows], self._record(rows), strict=True))
        return [[made.get(row["id"]) or Decision.of(row) for row in own] for own in requests]

    def _record(self, rows: Sequence[Row]) -> list[Decision]:
        if not rows:
            return []
        with self._database.write() as connection:
            made = decisions.record(connection, rows)
        self._metrics.batch_size.observe(len(rows))
        for row, decision in zip(rows, made, strict=True):
            if row["id"] == decision.id and row["meant"]:  # ours, and not a repeat
                self._metrics.decisions.labels(decision.action).inc()
                self._metrics.explored.labels(decision.action).inc(decision.explored)
        return made
