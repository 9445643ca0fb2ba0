"""Work on whole communities: their settings, their past, and the encoder that they share."""

from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from tactful.bandit.policy import Policy, Tunable
from tactful.bandit.rewards import Rewards
from tactful.errors import Invalid
from tactful.settings import REPLAY_PREFIX
from tactful.store import communities, privacy, reversals, tunings, undo, versions
from tactful.store.communities import Community
from tactful.store.database import Database
from tactful.store.decisions import Reach
from tactful.store.reversals import Feed
from tactful.store.tunings import Tuning
from tactful.store.undo import Undo
from tactful.store.versions import Version
from tactful_service.models import Models


class Steward:
    def __init__(self, database: Database, policy: Policy, models: Models) -> None:
        self._database, self._policy, self._models = database, policy, models

    def names(self, reach: Reach) -> list[str]:
        """Replays come last."""
        with self._database.read() as connection:
            found = communities.names(connection) if reach is None else list(reach)
        return sorted(found, key=lambda name: name.startswith(REPLAY_PREFIX))

    def community(self, name: str) -> Community:
        with self._database.read() as connection:
            return communities.get(connection, name)

    def set_rewards(self, name: str, rewards: Rewards) -> None:
        self._edit(lambda connection: communities.set_rewards(connection, name, rewards))

    def set_controls(self, name: str, changes: Mapping[str, Any], toxic_cost: float | None) -> None:
        def edit(connection: sa.Connection) -> None:
            communities.set_controls(connection, name, changes)
            if toxic_cost is not None:
                rewards = communities.get(connection, name).rewards.at_cost(toxic_cost)
                communities.set_rewards(connection, name, rewards)

        self._edit(edit)

    def set_tunes_encoder(self, name: str, tunes: bool) -> None:
        self._edit(lambda connection: communities.set_tunes_encoder(connection, name, tunes))

    def _edit(self, edit: Callable[[sa.Connection], None]) -> None:
        with self._database.write() as connection:
            edit(connection)
        self._models.refresh()

    def webhook(self, name: str) -> Feed:
        with self._database.read() as connection:
            return reversals.feed(connection, name)

    def set_webhook(self, name: str, url: str | None) -> Feed:
        with self._database.write() as connection:
            communities.create(connection, name)
            return reversals.set_webhook(connection, name, url)

    def versions(self, name: str, before: float, limit: int) -> list[Version]:
        with self._database.read() as connection:
            return versions.newest(
                connection, communities.get(connection, name).name, before, limit
            )

    def undo(self, what: Undo, tell_site: bool, dry_run: bool) -> int:
        self.community(what.community)
        return undo.carry_out(self._database, what, tell_site, dry_run)

    def erase(self, name: str, field: str, value: str) -> int:
        return privacy.erase(self._database, name, field, value)

    def tunings(self) -> list[Tuning]:
        with self._database.read() as connection:
            return tunings.find(connection, limit=20)

    def request_tuning(self) -> Tuning:
        if not isinstance(self._policy, Tunable):
            raise Invalid(f"the policy {self._policy.name} has no shared encoder to tune")
        with self._database.write() as connection:
            return tunings.request(connection)
