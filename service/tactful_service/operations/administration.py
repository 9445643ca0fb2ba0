"""The work on whole communities, for the routes and the console alike."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import sqlalchemy as sa

from tactful.errors import Invalid
from tactful.settings import REPLAY_PREFIX
from tactful.store import snapshots
from tactful.store.queries import authors, communities, decisions, tallies, transparency, versions
from tactful.store.queries.checkpoints import Checkpoints
from tactful.store.queries.decisions import Reach
from tactful.store.queries.versions import Version
from tactful.store.transactions import copies, privacy, rules, undo, uploads
from tactful.store.transactions.undo import Undo
from tactful.store.views.search import folded
from tactful_service.replica import Replica
from tactful_service.schemas.transparency import TransparencyReport


@dataclass(frozen=True)
class Extent:
    """An extent says which of a key's communities a retraction or an erasure covers."""

    community: str
    reach: Reach
    everywhere: bool

    def reaches(self, name: str) -> bool:
        return decisions.reaches(self.reach, name)

    def covers(self, name: str) -> bool:
        return self.everywhere or name == self.community


def seconds(moment: datetime) -> float:
    """Return a Unix time. A moment without a zone is in UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def community_names(connection: sa.Connection, reach: Reach, part: str = "") -> list[str]:
    """Return the communities of a key that have `part` in their name, with replays last."""
    names = communities.names(connection) if reach is None else reach
    wanted = folded(part.strip())
    found = (name for name in names if wanted in folded(name))
    return sorted(found, key=lambda name: name.startswith(REPLAY_PREFIX))


def delete_community(replica: Replica, name: str, dry_run: bool) -> int:
    """Erase a community whole, and return how many decisions it had."""
    replica.read(communities.get, name)
    if dry_run:
        return replica.read(decisions.count, name)
    files = replica.read(snapshots.files_of, name)
    erased = privacy.erase_community(replica.database, name)
    Checkpoints(replica.settings.data_dir).remove(files)
    replica.models.refresh()
    replica.rulebooks.refresh()
    return erased


def transparency_report(
    connection: sa.Connection, community: str, since: date | None, until: date | None
) -> TransparencyReport:
    """Report on these days in UTC, both included: by default the last 30."""
    until = until or datetime.now(UTC).date()
    since = since or date.fromordinal(max(1, until.toordinal() - 29))
    if since > until:
        raise Invalid("the period ends before it begins")
    first, last = ((day - date(1970, 1, 1)).days for day in (since, until))
    by_day = tallies.since(connection, community, first)
    comments = sum(tally.decided for day, tally in by_day.items() if day <= last)
    counts = transparency.between(connection, community, first, last)
    period = {"community": community, "since": since, "until": until}
    return TransparencyReport.of(counts, comments=comments, **period)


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
        names = list(filter(extent.covers, replica.read(community_names, extent.reach)))
        if field == "external_id":  # Tactful may know the comment only from the replies to it.
            replica.write(copies.erase_as_parent, names, [value])
        elif field == "author":  # It may know the author only from the count of their comments.
            replica.write(authors.forget, names, value)
            for name in set(names).intersection(replica.read(rules.with_authors)):
                replica.write(rules.erase_author, name, value)
        # A file may have the author or the id, even if no stored comment does.
        replica.write(uploads.erase_contents, names if field != "id" or counts else [])
        replica.database.scrub()
        for name in filter(extent.covers, counts):
            counts[name] = privacy.erase(replica.database, name, field, value, extent.reach)
    return counts, Counter(name for name, _ in reports)
