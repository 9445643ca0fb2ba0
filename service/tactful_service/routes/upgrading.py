"""Routes that move a community from the model of an earlier release to today's."""

from pydantic import Field

from tactful.errors import Conflict
from tactful.store import catalogue
from tactful.store.queries import communities
from tactful_service.routes.common import ADMIN, Community, ThisReplica, router
from tactful_service.schemas.site import Body, Health
from tactful_worker.comparison import Comparison, compare

api = router("upgrading")


class UpgradeIn(Body):
    accept_text_loss: bool = Field(False, description="Move even if some labels have no text.")


@api.get("/model/upgrade", dependencies=ADMIN)
def comparison(replica: ThisReplica, community: Community) -> Comparison:
    """Show how the earlier and the new model do on the community's own labels. It takes seconds."""
    stored = replica.read(communities.get, community)
    if not replica.catalogue.stays(stored):
        raise Conflict(f"{community!r} is on the new model, or on its way there")
    return compare(replica.database, replica.catalogue, stored, replica.policy)


@api.post("/model/upgrade", status_code=202, dependencies=ADMIN)
def upgrade(body: UpgradeIn, replica: ThisReplica, community: Community) -> Health:
    """Rebuild the community on the new model. The earlier one decides until that is done."""
    if replica.catalogue.stays(replica.read(communities.get, community)):
        replica.write(catalogue.move, community, replica.policy.fingerprint, body.accept_text_loss)
    return Health()
