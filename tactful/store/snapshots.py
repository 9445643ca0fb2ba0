"""A community's weights at each of its last versions, with a checksum."""

import hashlib

import sqlalchemy as sa

from tactful.bandit.policy import Policy, Snapshot
from tactful.errors import Unavailable
from tactful.store import arrays, communities
from tactful.store.communities import Community
from tactful.store.database import Database
from tactful.store.tables import snapshots as table

KEPT = 3  # a full covariance is over a megabyte


def save(
    connection: sa.Connection, community: str, version: int, fingerprint: str, weights: bytes
) -> None:
    connection.execute(
        table.insert().values(
            community=community,
            version=version,
            fingerprint=fingerprint,
            checksum=hashlib.sha256(weights).hexdigest(),
            weights=weights,
        )
    )
    connection.execute(
        table.delete().where(table.c.community == community, table.c.version <= version - KEPT)
    )


def load_head(database: Database, name: str, policy: Policy) -> tuple[Community, Snapshot]:
    """The newest model. Where it is of no use, a rebuild is asked for before this raises."""
    with database.read() as connection:
        while True:
            head = communities.get(connection, name)
            if head.version == 0:
                return head, policy.prior()
            row = connection.execute(
                table.select().where(table.c.community == name, table.c.version == head.version)
            ).first()
            if row or communities.get(connection, name).version == head.version:
                break  # else it was pruned between the two reads
    if not head.fits(policy.fingerprint):
        cause = "was made by another policy or encoder"
    elif row is None or hashlib.sha256(row.weights).hexdigest() != row.checksum:
        cause = "is damaged"
    else:
        return head, policy.restore(arrays.unpack_all(row.weights))
    with database.write() as connection:
        communities.owe_rebuild(connection, name, policy.fingerprint, due=0)
    raise Unavailable(
        f"the model of {name!r} {cause}; "
        "a trainer with these settings will rebuild it from the feedback"
    )
