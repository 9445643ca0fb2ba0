"""Work on whole communities: their settings, their past, and the encoder that they share."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from tactful.bandit.policy import Policy, tunable
from tactful.bandit.rewards import Rewards
from tactful.errors import Invalid
from tactful.settings import REPLAY_PREFIX
from tactful.store import communities
from tactful.store.comments import privacy, reversals
from tactful.store.comments.decisions import Reach
from tactful.store.comments.reversals import Feed
from tactful.store.communities import Community
from tactful.store.db.database import Database
from tactful.store.db.tables import LOCAL
from tactful.store.feedback import undo
from tactful.store.feedback.undo import Undo
from tactful.store.models import tunings, versions
from tactful.store.models.tunings import Tuning
from tactful.store.models.versions import Version
from tactful_service.deciding.model_cache import Models


@dataclass(frozen=True)
class Extent:
    """The communities that a retraction or an erasure covers, among those of the caller's key."""

    community: str
    reach: Reach
    everywhere: bool

    def reaches(self, name: str) -> bool:
        return self.reach is None or name in self.reach

    def covers(self, name: str) -> bool:
        return self.everywhere or name == self.community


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

    def set_webhook(
        self, name: str, url: str | None, new_secret: bool = False, skip_backlog: bool = False
    ) -> Feed:
        with self._database.write() as connection:
            communities.create(connection, name)
            return reversals.set_webhook(connection, name, url, new_secret, skip_backlog)

    def versions(self, name: str, before: float, limit: int) -> list[Version]:
        with self._database.read() as connection:
            return versions.newest(
                connection, communities.get(connection, name).name, before, limit
            )

    def undo(self, what: Undo, tell_site: bool, dry_run: bool, key: str = LOCAL) -> int:
        self.community(what.community)
        return undo.carry_out(self._database, what, tell_site, dry_run, key)

    def retract(
        self, what: Undo, extent: Extent, tell_site: bool, dry_run: bool, key: str
    ) -> Counter[str]:
        """Return how many decisions it changes in each community, or would if it were covered."""
        if not extent.everywhere:
            self.community(extent.community)
        with self._database.read() as connection:
            names = list(filter(extent.reaches, undo.communities_of(connection, what)))
        changed: Counter[str] = Counter()
        for name in names:
            only_count = dry_run or not extent.covers(name)
            changed[name] = self.undo(replace(what, community=name), tell_site, only_count, key)
        return +changed

    def erase_within(
        self, extent: Extent, field: str, value: str, dry_run: bool
    ) -> tuple[Counter[str], Counter[str]]:
        """Return, by community, the decisions and the reports that it erases, or would."""
        if not extent.everywhere:
            self.community(extent.community)
        with self._database.read() as connection:
            found = privacy.find(connection, field, value)
        counts = Counter({n: count for n, count in found.decisions.items() if extent.reaches(n)})
        reports = [(name, id) for name, id in found.reports if extent.reaches(name)]
        if not dry_run:
            ours = [id for name, id in reports if extent.covers(name)]
            privacy.erase_reports(self._database, ours, value)
            for name in filter(extent.covers, counts):
                counts[name] = self.erase(name, field, value)
        return counts, Counter(name for name, _ in reports)

    def erase(self, name: str, field: str, value: str) -> int:
        return privacy.erase(self._database, name, field, value)

    def tunings(self) -> list[Tuning]:
        with self._database.read() as connection:
            return tunings.find(connection, limit=20)

    def request_tuning(self) -> Tuning:
        if tunable(self._policy) is None:
            raise Invalid(f"the policy {self._policy.name} has no shared encoder to tune")
        with self._database.write() as connection:
            return tunings.request(connection)
