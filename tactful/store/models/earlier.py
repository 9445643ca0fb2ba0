"""This module keeps communities on the model of an earlier release, until an admin moves them.

A community's `fingerprint` says which settings can serve it, and `earlier` which of their models it
is built on. So one process serves communities on both.
"""

import sqlalchemy as sa

from tactful.bandit.policy import Policy, earlier_model
from tactful.errors import Conflict
from tactful.store import communities
from tactful.store.communities import Community
from tactful.store.db.database import Database
from tactful.store.db.tables import communities as table
from tactful.store.feedback import labels
from tactful.store.models import rebuilds


def servable(connection: sa.Connection, policy: Policy) -> list[str]:
    """Return the fingerprints of the stored earlier models that the policy can serve."""
    stored = connection.scalars(sa.select(table.c.earlier).distinct())
    return [f for f in stored if f and (f == policy.fingerprint or earlier_model(policy, f))]


def adopt(database: Database, policy: Policy) -> None:
    """Mark the models that are built on an earlier one of this policy as fitting the policy."""
    with database.read() as connection:
        theirs = table.c.earlier.in_(servable(connection, policy))
        unmarked = theirs & (table.c.fingerprint != policy.fingerprint)
        if not connection.scalar(sa.select(sa.exists().where(unmarked))):
            return
    with database.write() as connection:
        connection.execute(table.update().where(unmarked).values(fingerprint=policy.fingerprint))


def stays(community: Community, policy: Policy) -> bool:
    """Return whether a community is on an earlier model, and has not been asked to move."""
    return earlier_model(policy, community.next_earlier) is not None


def staying(connection: sa.Connection, policy: Policy) -> list[Community]:
    found = communities.find(connection, sa.select(table.c.name).where(table.c.next_earlier != ""))
    return sorted((each for each in found if stays(each, policy)), key=lambda each: each.name)


def move(connection: sa.Connection, name: str, policy: Policy, accept_text_loss: bool) -> None:
    """Have a community rebuilt on today's model, unless it is there or on its way already."""
    if not stays(communities.lock(connection, name), policy):
        return
    if not accept_text_loss and (lost := labels.without_text(connection, name)):
        raise Conflict(
            f"{name!r} has {lost:,} labels whose texts are gone, and the new model could not learn "
            "from them. Accept that loss, or leave the community on the model that it has."
        )
    rebuilds.leave_earlier_model(connection, name, policy.fingerprint)


def misfits(connection: sa.Connection, policy: Policy) -> list[str]:
    """Return the communities that would not fit the policy even after `adopt`."""
    theirs = sa.select(table.c.name).where(table.c.earlier.in_(servable(connection, policy)))
    adopted = set(connection.scalars(theirs))
    return [n for n in communities.misfits(connection, policy.fingerprint) if n not in adopted]
