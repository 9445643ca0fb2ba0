"""A replica decides in two steps: it runs the pipeline, and then it commits."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from tactful.bandit.policy import Array, Policy
from tactful.cleaning import remembering
from tactful.errors import Unavailable
from tactful.moderation.likeness import Likeness
from tactful.moderation.pipeline import Pipeline
from tactful.moderation.precedent import Index
from tactful.moderation.records import Comment, Decision, NewDecision
from tactful.store.db.database import BrokenReference, Database
from tactful.store.queries import communities, precedents
from tactful.store.snapshots import Model
from tactful.store.transactions import counting, recording
from tactful.store.views.quoted import StoredSources
from tactful_service.deciding.contexts import Contexts, Key
from tactful_service.deciding.languages import Languages
from tactful_service.deciding.model_cache import ModelCache
from tactful_service.deciding.rulebooks import Rulebooks
from tactful_service.metrics import ServiceMetrics


class Decider:
    def __init__(
        self,
        database: Database,
        models: ModelCache,
        rulebooks: Rulebooks,
        secret: str,
        languages: Languages,
        metrics: ServiceMetrics,
        contexts: Contexts,
    ) -> None:
        self._database, self._models, self._rulebooks = database, models, rulebooks
        self._secret, self._languages, self._metrics = secret, languages, metrics
        self._contexts = contexts

    def read(self, comments: Sequence[Comment]) -> dict[Key, Array]:
        """Encode some comments of a request, for `choose` to decide on with all the rest."""
        read: dict[Key, Array] = {}
        for name in dict.fromkeys(comment.community for comment in comments):
            policy = self._models.get_or_prior(name).policy
            own = [comment for comment in comments if comment.community == name]
            read |= self._contexts.ahead(policy, own)
        return read

    @remembering()
    def choose(
        self, requests: Sequence[Sequence[Comment]], known: Mapping[Key, Array]
    ) -> list[list[NewDecision] | Exception]:
        """Decide on each request. A model that is not available fails only its own requests."""
        comments: dict[str, list[Comment]] = defaultdict(list)
        for request in requests:
            for comment in request:
                comments[comment.community].append(comment)
        decided: dict[str, Iterator[NewDecision]] = {}
        failures: dict[str, Exception] = {}
        names = list(comments)
        at_once = self._models.capacity  # More models than this might not fit in memory.
        for start in range(0, len(names), at_once):
            by_policy: dict[Policy, list[Model]] = defaultdict(list)
            for name in names[start : start + at_once]:
                try:
                    model = self._models.get_or_prior(name)
                    by_policy[model.policy].append(model)
                except Unavailable as error:
                    failures[name] = error
            for policy, models in by_policy.items():
                decided |= self._run_pipelines(policy, models, comments, known)

        results: list[list[NewDecision] | Exception] = []
        for request in requests:
            made = [next(decided[c.community]) for c in request if c.community in decided]
            failed = (failures[c.community] for c in request if c.community in failures)
            results.append(next(failed, made))
        return results

    def _run_pipelines(
        self,
        policy: Policy,
        models: Sequence[Model],
        comments: Mapping[str, Sequence[Comment]],
        known: Mapping[Key, Array],
    ) -> dict[str, Iterator[NewDecision]]:
        """Encode the comments of all these communities together, since they share an encoder."""
        in_order = [comment for model in models for comment in comments[model.community.name]]
        contexts = iter(self._contexts.of(policy, in_order, known))
        decided = {}
        for model in models:
            name = model.community.name
            real = [comment for comment in comments[name] if comment.origin != "trial"]
            self._languages.observe(name, policy, [comment.text for comment in real])
            index = functools.partial(self._open_precedents, name)
            rules = self._rulebooks.for_batch(name, comments[name])
            sources = StoredSources(self._database, name)
            pipeline = Pipeline(
                model.community,
                policy,
                model.snapshot,
                self._secret,
                index,
                sources,
                rules,
                read_cached=functools.partial(self._read_cached, policy, name),
            )
            read = [next(contexts) for _ in comments[name]]
            decided[name] = iter(pipeline.decide(comments[name], read))
        return decided

    def _read_cached(self, policy: Policy, community: str, texts: Sequence[str]) -> list[Array]:
        return self._contexts.of(policy, [Comment(text, community) for text in texts], {})

    @contextmanager
    def _open_precedents(self, community: str, wanted: Sequence[Likeness]) -> Iterator[Index]:
        """Read precedents from the database, so that a label holds on every replica at once."""
        with self._database.read() as connection:
            yield precedents.index(connection, community, wanted)

    def commit(self, requests: Sequence[Sequence[NewDecision]]) -> list[list[Decision]]:
        """Store all but trials in one transaction, and return the answers to each request."""
        stored = [new for request in requests for new in request if new.comment.origin != "trial"]
        answers = {}
        if stored:
            recorded = self._record(stored)
            self._metrics.batch_size.observe(len(stored))
            for new, answer in zip(stored, recorded, strict=True):
                answers[new.decision.id] = answer
                # Count only automated decisions, and not the repeat of an earlier one.
                if answer.id == new.decision.id and answer.meant:
                    self._metrics.decisions.labels(answer.action).inc()
                    self._metrics.explored.labels(answer.action).inc(answer.explored)
        return [[answers.get(n.decision.id) or self._tried(n) for n in each] for each in requests]

    def _tried(self, trial: NewDecision) -> Decision:
        """Answer a trial as its counts stand, and add to none of them."""
        if not trial.counting.rules:
            return trial.decision
        with self._database.read() as connection:
            return counting.Counter(connection).settle(trial).decision

    def _record(self, stored: Sequence[NewDecision]) -> list[Decision]:
        try:
            with self._database.write() as connection:
                return recording.record(connection, stored)
        except BrokenReference:  # A community was deleted after its comment had been admitted.
            with self._database.write() as connection:
                for name in sorted({new.comment.community for new in stored}):
                    communities.create(connection, name)
                return recording.record(connection, stored)
