"""The models that a process can run, and moving a community between them."""

import threading
from collections.abc import Callable

import sqlalchemy as sa

from tactful.bandit.policy import Policy, other_generations, tunable
from tactful.errors import Conflict
from tactful.store.db.database import Database
from tactful.store.queries import communities, labels
from tactful.store.queries.communities import Community, ModelId
from tactful.store.transactions import tunings


class Catalogue:
    """The model that the settings name, the other shipped generations, and their tunings.

    Each is loaded when a community first needs it.
    """

    def __init__(self, database: Database, default: Policy) -> None:
        self._database, self.default = database, default
        self._loaders: dict[str, Callable[[], Policy]] = {default.fingerprint: lambda: default}
        self._loaders |= other_generations(default)
        self.fingerprints = frozenset(self._loaders)
        self._others = self.fingerprints - {default.fingerprint}
        self._tuned: dict[ModelId, Policy] = {}
        self._live_tunings: set[str] | None = None
        self._lock = threading.RLock()

    def keep_communities_on_their_generations(self) -> None:
        """Keep a new generation from taking over the communities that have no label yet."""
        if self._others:
            with self._database.write() as connection:
                communities.keep_on_their_models(connection, self._others)

    def is_other(self, model: ModelId | None) -> bool:
        """Return whether a model is of a shipped generation other than the default."""
        return model is not None and model.fingerprint in self._others

    def stays(self, community: Community) -> bool:
        """Return whether a community is on another generation, and is not moving to the default."""
        return self.is_other(community.target(self.fingerprints))

    def on_others(self, connection: sa.Connection) -> list[Community]:
        return communities.on_models(connection, self._others)

    def untuned(self, model: ModelId | None) -> Policy:
        """Return a model's policy without its tuning, or the default if that is not here."""
        if model is None or not self.is_other(model):
            return self.default
        with self._lock:
            return self._loaders[model.fingerprint]()

    def get(self, model: ModelId | None) -> Policy | None:
        """Return a model's policy, or None if its tuning is gone or damaged."""
        untuned = self.untuned(model)
        if model is None or model.tuning is None:
            return untuned
        with self._lock:
            base = tunable(untuned)
            if model not in self._tuned and base:
                with self._database.read() as connection:
                    adapter = tunings.adapter(connection, model.tuning, untuned.fingerprint)
                if adapter:
                    self._tuned[model] = base.tuned(model.tuning, adapter)
            return self._tuned.get(model)

    def for_rebuild(self, community: Community) -> tuple[ModelId, Policy]:
        """Return the model to rebuild a community on. A tuning that has ended is left out."""
        target = community.target(self.fingerprints)
        if target and target.tuning:
            with self._database.read() as connection:
                is_active = tunings.is_active(connection, target.tuning)
            tuned = self.get(target) if is_active else None
            if tuned:
                return target, tuned
        untuned = self.untuned(target)
        return ModelId(untuned.fingerprint), untuned

    def prune(self) -> None:
        """Drop the tunings that have ended, from memory and from this machine's cache."""
        with self._lock:
            with self._database.read() as connection:
                live = tunings.live(connection)
            base = tunable(self.default)
            if base and live != self._live_tunings:
                self._tuned = {id: each for id, each in self._tuned.items() if id.tuning in live}
                base.drop_tunings(but=live)
            self._live_tunings = live


def move(connection: sa.Connection, name: str, fingerprint: str, accept_text_loss: bool) -> None:
    """Have a community rebuilt on another generation, unless it is there or on its way."""
    community = communities.lock(connection, name)
    wanted = community.next_model or community.model
    if wanted and wanted.fingerprint == fingerprint:
        return
    lost = 0 if accept_text_loss else labels.without_text(connection, name)
    if lost:
        raise Conflict(
            f"{name!r} has {lost:,} labels whose texts are gone, and the new model could not learn "
            "from them. Accept that loss, or leave the community on the model that it has."
        )
    tunings.move(connection, name, fingerprint)
