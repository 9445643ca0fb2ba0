"""List all that needs an admin's attention in a community."""

from tactful.store import site_warnings
from tactful.store.feedback import floods
from tactful.store.models import guard
from tactful_service.replica import Replica
from tactful_service.schemas.alerts import AlertOut, WarningOut


def open_ones(replica: Replica, community: str) -> list[WarningOut]:
    found = [
        WarningOut(kind="language", message=message)
        for message in replica.languages.warnings(community)
    ]
    with replica.database.read() as connection:
        for flood in floods.open_ones(connection, community):
            found.append(WarningOut(kind="label_flood", message=AlertOut.of_flood(flood).message))
        for alert in guard.open_ones(connection, community):
            found.append(WarningOut(kind=alert.kind, message=alert.message))
        for warning in site_warnings.open_ones(connection, community):
            kind = warning.kind if warning.kind in ("delivery", "language") else "platform"
            found.append(WarningOut(kind=kind, message=warning.message))
    return found
