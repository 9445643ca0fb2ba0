"""Store a community's weights at each of its last versions, with a checksum."""

import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from tactful.bandit.policy import Policy, Snapshot
from tactful.bandit.stand_ins import linear_head
from tactful.errors import Unavailable
from tactful.store.catalogue import Catalogue
from tactful.store.db import arrays, tables
from tactful.store.db.database import AnyRow, Database
from tactful.store.db.tables import snapshots as table
from tactful.store.queries import communities, rebuilds, versions
from tactful.store.queries.checkpoints import Checkpoints
from tactful.store.queries.communities import Community, ModelId
from tactful.store.queries.versions import Version
from tactful.store.transactions import tunings

KEPT = 3
MAX_IN_SQL = 8 * 2**20


@dataclass(frozen=True)
class Model:
    """A model joins a community, its snapshot, and the policy on that snapshot's encoder."""

    community: Community
    snapshot: Snapshot
    policy: Policy


class Snapshots:
    """The snapshots of one policy: small ones in SQL, and large ones in files."""

    def __init__(self, database: Database, policy: Policy, data_dir: Path) -> None:
        self.database, self.policy = database, policy
        self.catalogue = Catalogue(database, policy)
        self.catalogue.keep_communities_on_their_generations()
        self._files, self._large = Checkpoints(data_dir), policy.prior().nbytes > MAX_IN_SQL
        if self._large:
            self._files.check_shared(database)

    def commit(
        self,
        before: Community,
        snapshot: Snapshot,
        model: ModelId,
        seen: int,
        also: Callable[[sa.Connection], None],
        rebuilt: bool,
    ) -> bool:
        """Store the next version in one transaction with `also`. Return False if it exists."""
        linear = linear_head(snapshot)
        weights = arrays.pack_all(linear.compact() if linear else snapshot.tensors())
        file = self._write_file(weights) if self._large else None
        row = {
            "community": before.name,
            "version": before.version + 1,
            "fingerprint": model.fingerprint,
            "checksum": hashlib.sha256(weights).hexdigest(),
            "weights": b"" if file else weights,
            "file": file,
        }
        kept = 1 if rebuilt else KEPT  # Versions before a rebuild may hold what was erased.
        old = table.c.community == before.name, table.c.version <= before.version + 1 - kept
        unused = [file]
        with self.database.write() as connection:
            won = communities.advance(connection, before, model, seen)
            if won:
                # The old one goes first, so that SQLite writes the new one over its pages.
                prune = table.delete().where(*old).returning(table.c.file)
                unused = list(connection.scalars(prune))
                connection.execute(table.insert(), row)
                version = Version(
                    before.version + 1, time.time(), before.feedback_seen + seen, rebuilt
                )
                versions.record(connection, before.name, version)
                also(connection)
        self._files.remove(filter(None, unused))
        return won

    def _write_file(self, weights: bytes) -> str:
        with self.database.read() as connection:
            named = set(connection.scalars(sa.select(table.c.file)))
        self._files.sweep(named)
        return self._files.write(weights)

    def load_newest(self, name: str) -> Model:
        """Return the newest model. If it is of no use, ask for a rebuild and raise Unavailable."""
        community = self._community(name)
        while community.fits(self.catalogue.fingerprints):
            policy = self.catalogue.get(community.model)
            if policy and (snapshot := self._load(community, policy)):
                return Model(community, snapshot, policy)
            tried, community = community, self._community(name)
            if community.version == tried.version:  # Otherwise it may have been pruned meanwhile.
                break
        fits = community.fits(self.catalogue.fingerprints)
        with self.database.write() as connection:
            if fits:
                rebuilds.request(connection, name, due=rebuilds.BROKEN)
            else:
                tunings.move(connection, name, self.policy.fingerprint)
        raise Unavailable(
            f"the model of {name!r} {'is damaged' if fits else 'is of another policy or encoder'}; "
            "a trainer with these settings will rebuild it from the feedback"
        )

    def _community(self, name: str) -> Community:
        with self.database.read() as connection:
            return communities.get(connection, name)

    def _load(self, community: Community, policy: Policy) -> Snapshot | None:
        if community.version == 0:
            return policy.prior()
        ours = table.c.community == community.name, table.c.version == community.version
        with self.database.read() as connection:
            row = connection.execute(table.select().where(*ours)).first()
        weights = None if row is None else _sound_weights(row, self._files)
        return None if weights is None else policy.restore(arrays.unpack_all(weights))


def _sound_weights(row: AnyRow, files: Checkpoints) -> bytes | None:
    weights: bytes = files.read(row.file) if row.file else row.weights
    return weights if hashlib.sha256(weights).hexdigest() == row.checksum else None


def files_of(connection: sa.Connection, community: str) -> list[str]:
    query = sa.select(table.c.file).where(table.c.community == community)
    return list(filter(None, connection.scalars(query)))


def damaged(database: Database, data_dir: Path) -> Iterator[str]:
    """Yield the communities whose newest snapshot is missing, or fails its checksum."""
    rows = tables.communities.c
    own = (table.c.community == rows.name) & (table.c.version == rows.version)
    query = sa.select(table).select_from(tables.communities.outerjoin(table, own))
    with database.read() as connection:
        names = list(connection.scalars(sa.select(rows.name).where(rows.version > 0)))
    for name in names:
        with database.read() as connection:
            row = connection.execute(query.where(rows.name == name)).one()
        if row.checksum is None or _sound_weights(row, Checkpoints(data_dir)) is None:
            yield name
