"""Routes that read, try and change a community's rules."""

import base64
from typing import Annotated

from fastapi import Body, Depends, Query
from fastapi.exceptions import RequestValidationError
from pydantic import SkipValidation, ValidationError

from tactful.errors import Invalid
from tactful.moderation.rules import files, lists
from tactful.moderation.rules.automoderator import ReadRules
from tactful.moderation.rules.definitions import MAX_ITEMS
from tactful.moderation.rules.lists import ReadList
from tactful.store.transactions import rules as stored
from tactful_service.http.bodies import JsonRoute
from tactful_service.operations import rule_checks, rule_trials
from tactful_service.operations import rules as operations
from tactful_service.routes.common import (
    MODERATE,
    Community,
    ThisCaller,
    ThisReplica,
    needs,
    router,
)
from tactful_service.schemas.rules import (
    BanIn,
    Change,
    HitsOut,
    LiftIn,
    ListIn,
    LockdownIn,
    RuleChanges,
    RulesCheck,
    RulesFileIn,
    RulesIn,
    RulesOut,
    RulesTrial,
    StartersIn,
)


class _RulesRoute(JsonRoute):
    max_values = 2 * MAX_ITEMS
    advice = f"the rules' lists take up to {MAX_ITEMS:,} items in all"


api = router("rules", route_class=_RulesRoute)
READ, CHANGE = needs("moderate", "rules"), needs("rules")


def _validated(body: Annotated[SkipValidation[RulesIn], Body()]) -> RulesIn:
    """Validate rules in a thread. FastAPI would do it on the event loop, and it takes seconds."""
    try:
        return RulesIn.model_validate(body)
    except ValidationError as error:
        causes = error.errors(include_url=False)
        located = [{**cause, "loc": ("body", *cause["loc"])} for cause in causes]
        raise RequestValidationError(located) from None


Rules = Annotated[RulesIn, Depends(_validated)]


@api.get("/rules", dependencies=READ)
def rules(
    replica: ThisReplica,
    community: Community,
    version: Annotated[int | None, Query(ge=0, lt=2**62, description="Unset: the newest.")] = None,
) -> RulesOut:
    """Return a community's rules, in order."""
    return RulesOut.of(replica.read(stored.get, community, version))


@api.put("/rules", dependencies=CHANGE)
def set_rules(
    body: Rules, replica: ThisReplica, community: Community, caller: ThisCaller
) -> RulesOut:
    """Replace a community's rules. The first that matches and decides wins."""
    return RulesOut.of(operations.save(replica, community, body, caller))


@api.post("/rules/try", dependencies=MODERATE)
def trial(
    body: Rules,
    replica: ThisReplica,
    community: Community,
    limit: Annotated[int, Query(ge=1, le=100_000, description="Of stored comments.")] = 10_000,
) -> RulesTrial:
    """Show what these rules would have caught among the stored comments. Nothing is stored."""
    return rule_trials.run(replica, community, body.rules, limit)


@api.post("/rules/check", dependencies=MODERATE)
def check(body: Rules, replica: ThisReplica, community: Community) -> RulesCheck:
    """Show which new words, patterns and domains would hit good comments. Nothing is stored."""
    return rule_checks.run(replica, community, body.rules)


@api.post("/rules/read-list", dependencies=READ)
def read_list(body: ListIn, community: Community) -> ReadList:
    """Split a pasted list into entries. Nothing is stored."""
    return lists.read(body.text, body.condition)


@api.post("/rules/read-file", dependencies=CHANGE)
def read_file(body: RulesFileIn, community: Community) -> ReadRules:
    """Turn a word list, Mastodon's blocks or AutoModerator's YAML into rules. Nothing is stored."""
    try:
        content = base64.b64decode(body.content, validate=True)
    except ValueError:
        raise Invalid("content: is not Base64") from None
    return files.read(content, body.name)


@api.post("/rules/bans", dependencies=CHANGE)
def ban(body: BanIn, replica: ThisReplica, community: Community, caller: ThisCaller) -> RulesOut:
    """Add an author to "Banned authors", or a domain to "Banned domains". With an end, mute."""
    return RulesOut.of(operations.ban(replica, community, body, caller))


@api.post("/rules/bans/lift", dependencies=CHANGE)
def lift(body: LiftIn, replica: ThisReplica, community: Community, caller: ThisCaller) -> RulesOut:
    """Take an author out of every ban and mute."""
    return RulesOut.of(operations.lift(replica, community, body, caller))


@api.post("/rules/lockdown", dependencies=CHANGE)
def lock_down(
    body: LockdownIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> RulesOut:
    """Hold for review, for a while, the comments of members with under three published ones."""
    return RulesOut.of(operations.lock_down(replica, community, body.minutes, caller))


@api.post("/rules/starters", dependencies=CHANGE)
def add_starters(
    body: StartersIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> RulesOut:
    """Add ready-made rules, or switch them on. One that says the opposite is switched off."""
    return RulesOut.of(operations.add_starters(replica, community, body.starters, caller))


@api.get("/rules/versions", dependencies=READ)
def versions(replica: ThisReplica, community: Community) -> RuleChanges:
    """List who changed the rules, and how, newest first."""
    return RuleChanges(versions=list(map(Change.of, replica.read(stored.history, community))))


@api.get("/rules/hits", dependencies=READ)
def hits(replica: ThisReplica, community: Community) -> HitsOut:
    """Count each rule's decisions, and those that a person overturned."""
    written = replica.read(stored.get, community).rules
    return HitsOut(rules=replica.read(operations.hits, community, written))
