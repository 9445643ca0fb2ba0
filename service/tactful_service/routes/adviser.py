"""Routes that report on the adviser, and try guidelines. `PATCH /controls` switches it on."""

from tactful_service.operations import adviser
from tactful_service.routes.common import ADMIN, MODERATE, Community, ThisReplica, router
from tactful_service.schemas.adviser import AdviserOut, AdviserTrialIn, AdviserTrialOut

api = router("adviser")


@api.get("/adviser", dependencies=MODERATE)
def report(replica: ThisReplica, community: Community) -> AdviserOut:
    """Return the adviser's calls, tokens and agreement with people's labels, by week."""
    return replica.read(adviser.report, community, replica.settings)


@api.post("/adviser/try", dependencies=ADMIN)
async def trial(
    body: AdviserTrialIn, replica: ThisReplica, community: Community
) -> AdviserTrialOut:
    """Send one stored comment to the adviser's server. Its answer is not stored."""
    answer = await adviser.trial(replica, community, body)
    return AdviserTrialOut(verdict=answer.verdict, category=answer.category, reason=answer.reason)
