"""Choose the model with which each community's rules read comments.

It is that of the community's generation, so a limit on a score keeps its meaning until a move.
"""

from collections.abc import Collection

from tactful.settings import Settings
from tactful.store.catalogue import Catalogue
from tactful.store.db.database import Database
from tactful.store.queries import communities
from tactful.store.queries.communities import ModelId
from tactful_service.deciding.rule_examples import ExampleLearner


class RuleModels:
    """There is one learner for each generation in use."""

    def __init__(self, database: Database, catalogue: Catalogue, settings: Settings) -> None:
        self._database, self._catalogue, self._settings = database, catalogue, settings
        self._learners: dict[str, ExampleLearner] = {}

    def of(self, community: str) -> ExampleLearner:
        with self._database.read() as connection:
            found = communities.find(connection, [community])
        return self._learner(found[0].model if found else None)

    def of_each(self, names: Collection[str]) -> dict[str, ExampleLearner]:
        with self._database.read() as connection:
            models = {each.name: each.model for each in self._catalogue.on_others(connection)}
        return {name: self._learner(models.get(name)) for name in names}

    def _learner(self, model: ModelId | None) -> ExampleLearner:
        policy = self._catalogue.untuned(model)
        if getattr(policy, "scorer", None) is None:
            policy = self._catalogue.default
        if policy.fingerprint not in self._learners:
            made = ExampleLearner(self._database, policy, self._settings)
            self._learners.setdefault(policy.fingerprint, made)
        return self._learners[policy.fingerprint]
