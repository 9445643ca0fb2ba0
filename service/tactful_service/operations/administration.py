"""These functions do the work on whole communities, for the routes and the console alike."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from tactful.settings import REPLAY_PREFIX
from tactful.store import communities
from tactful.store.comments import privacy
from tactful.store.comments.decisions import Reach
from tactful.store.feedback import undo
from tactful.store.feedback.undo import Undo
from tactful.store.models import versions
from tactful.store.models.versions import Version
from tactful_service.replica import Replica


@dataclass(frozen=True)
class Extent:
    """An extent says which of a key's communities a retraction or an erasure covers."""

    community: str
    reach: Reach
    everywhere: bool

    def reaches(self, name: str) -> bool:
        return self.reach is None or name in self.reach

    def covers(self, name: str) -> bool:
        return self.everywhere or name == self.community


def seconds(moment: datetime) -> float:
    """Return a Unix time. A moment without a zone is in UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def community_names(connection: sa.Connection, reach: Reach) -> list[str]:
    """Return the names of the communities that a key is for, with those of replays last."""
    names = communities.names(connection) if reach is None else reach
    return sorted(names, key=lambda name: name.startswith(REPLAY_PREFIX))


def model_versions(
    connection: sa.Connection, community: str, before: datetime | None, limit: int = 50
) -> list[Version]:
    name = communities.get(connection, community).name
    return versions.newest(connection, name, seconds(before) if before else math.inf, limit)


def retract(
    replica: Replica, what: Undo, extent: Extent, tell_site: bool, dry_run: bool, key: str
) -> Counter[str]:
    """Retract feedback, and return the number of changed decisions in each community.

    In a dry run, and in the key's communities that the extent does not cover, only count them.
    """
    changed: Counter[str] = Counter()
    for name in filter(extent.reaches, replica.read(undo.communities_of, what)):
        there = replace(what, community=name)
        if extent.covers(name):
            count = undo.carry_out(replica.database, there, tell_site, dry_run, key)
        else:
            count = undo.undone_by(replica.database, there)
        if count:
            changed[name] = count
    return changed


def erase(
    replica: Replica, extent: Extent, field: str, value: str, dry_run: bool
) -> tuple[Counter[str], Counter[str]]:
    """Erase the matching decisions and reports, and return the counts of each by community.

    In a dry run, and in the key's communities that the extent does not cover, only count them.
    """
    found = replica.read(privacy.find, field, value)
    counts = Counter({name: n for name, n in found.decisions.items() if extent.reaches(name)})
    reports = [(name, id) for name, id in found.reports if extent.reaches(name)]
    if not dry_run:
        covered = [id for name, id in reports if extent.covers(name)]
        privacy.erase_reports(replica.database, covered, value)
        if field == "external_id":  # Tactful may know the comment only from the replies to it.
            names = replica.read(community_names, extent.reach)
            replica.write(privacy.erase_as_parent, list(filter(extent.covers, names)), [value])
            replica.database.scrub()
        for name in filter(extent.covers, counts):
            counts[name] = privacy.erase(replica.database, name, field, value)
    return counts, Counter(name for name, _ in reports)
