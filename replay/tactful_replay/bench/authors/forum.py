"""Decide on comments in this process, with a real store, real rules and a made-up clock."""

from collections.abc import Sequence
from contextlib import nullcontext

from tactful.bandit.policy import Array, Policy
from tactful.cleaning import remembering
from tactful.moderation.pipeline import Pipeline
from tactful.moderation.records import Comment, Decision
from tactful.moderation.rules import definitions, starters
from tactful.moderation.rules.applying import Rules
from tactful.moderation.rules.readings import TextModel
from tactful.moderation.rules.rulebook import Rulebook
from tactful.moderation.rules.words import lexicon_of
from tactful.moderation.simulation import BEST_GUESS, SimulatedCommunity
from tactful.settings import DEFAULT_COMMUNITY
from tactful.store.db.database import Database
from tactful.store.queries import authors, communities
from tactful.store.transactions import recording
from tactful.store.views.quoted import StoredSources


def recommended(only_counts: bool = False) -> Rulebook:
    listed = map(definitions.stored, starters.added([], list(starters.RECOMMENDED)))
    kept = [rule for rule in listed if rule.when.has_counts or not only_counts]
    return Rulebook(kept, lambda: lexicon_of("english"))


class Forum:
    """The default community of a store. Its model does not learn, and it has no precedents."""

    def __init__(self, database: Database, policy: Policy) -> None:
        self._database, self._policy, self._prior = database, policy, policy.prior()
        with database.write() as connection:
            communities.create(connection, DEFAULT_COMMUNITY)

    @remembering()
    def decide(
        self,
        comments: Sequence[Comment],
        contexts: Sequence[Array],
        book: Rulebook | None,
        at: float,
    ) -> list[Decision]:
        database, rules = self._database, None
        if book:
            with database.read() as connection:
                approvals = authors.approvals(connection, DEFAULT_COMMUNITY, comments)
            rules = Rules(book, _no_model, approvals)
        pipeline = Pipeline(
            SimulatedCommunity(DEFAULT_COMMUNITY, controls=BEST_GUESS),
            self._policy,
            self._prior,
            secret="",
            open_precedents=lambda _: nullcontext(lambda key: []),
            sources=StoredSources(database, DEFAULT_COMMUNITY),
            rules=rules,
            clock=lambda: at,
        )
        decided = pipeline.decide(comments, contexts)
        with database.write() as connection:
            return recording.record(connection, decided)


def _no_model() -> TextModel:
    raise AssertionError("none of these rules needs the model")
