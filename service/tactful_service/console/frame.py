"""A frame holds what every page shows: the caller, the community, and any alerts."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from tactful.store import warnings
from tactful.store.queries import communities
from tactful.store.queries.communities import Community
from tactful.store.queries.decisions import reaches
from tactful.store.transactions import reversals
from tactful.store.views import queue
from tactful_service.auth.keyring import csrf_token
from tactful_service.console.rendering import PageRoute, render
from tactful_service.operations import moderation, rules
from tactful_service.routes.common import MODERATE, ThisCaller, ThisReplica
from tactful_service.schemas.site import CommunityName

IN_THE_SWITCH = 8  # The page of communities finds the others.


def router() -> APIRouter:
    return APIRouter(prefix="/console", route_class=PageRoute, dependencies=MODERATE)


class _Frame:
    def __init__(
        self, replica: ThisReplica, caller: ThisCaller, community: CommunityName | None = None
    ) -> None:
        self.replica, self.caller = replica, caller
        first = caller.key.communities[0] if caller.key.communities else None
        self.community = caller.community(community or first)

    def render(self, name: str, **values: Any) -> Response:
        replica, caller, reach = self.replica, self.caller, self.caller.key.communities
        found = replica.read(warnings.open_ones)
        here = [each for each in found if each.community in (None, self.community)]
        alerting = {each.community for each in found if each.community}
        elsewhere = [name for name in sorted(alerting - {self.community}) if reaches(reach, name)]
        urgent = replica.read(queue.urgent_by_community)
        others = [name for name in urgent if name != self.community and reaches(reach, name)]
        around = {
            "urgent_elsewhere": {name: urgent[name] for name in others[:IN_THE_SWITCH]},
            "community": self.community,
            "communities": (reach or replica.read(communities.first_names, IN_THE_SWITCH))[
                :IN_THE_SWITCH
            ],
            "stored": self.stored(),
            "warnings": [each for each in here if not each.is_a_surge],
            "surges": [each for each in here if each.is_a_surge],
            "lockdown": rules.lockdown_end(replica, self.community),
            "alerts_elsewhere": elsewhere,
            "key_names": replica.keyring.names(),
            "unsent": replica.read(reversals.count_unsent, self.community),
            "is_site_late": replica.read(reversals.is_overdue, self.community),
            "has_adviser": replica.settings.adviser_url is not None,
            "unlocked": not replica.keyring.locked,
            "caller": caller,
            "admin": caller.may("admin"),
            "operator": caller.may("admin") and reach is None,
            "csrf": csrf_token(caller.session) if caller.session else "",
        }
        return render(name, 200, **around, **values)

    def acts(self) -> list[dict[str, Any]]:
        """Return what the caller's Undo would take back, newest first."""
        found = self.replica.read(moderation.undoable, self.caller, self.community)
        return [act.model_dump() for act in found]

    def stored(self) -> Community | None:
        """Return the community, or None if the key is for one that has had no comment yet."""
        found = self.replica.read(communities.find, [self.community])
        return found[0] if found else None


Frame = Annotated[_Frame, Depends()]
