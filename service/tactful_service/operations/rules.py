"""Read and change a community's rules, for the routes and the console alike."""

import sqlalchemy as sa
from pydantic import ValidationError

from tactful.errors import Conflict, Invalid
from tactful.moderation.rules.definitions import BANS, RuleList
from tactful.store.queries import communities, rule_hits
from tactful.store.queries.rule_hits import Hits
from tactful.store.transactions import rules
from tactful.store.transactions.rules import RulesVersion, Written
from tactful_service.auth.callers import Caller
from tactful_service.replica import Replica
from tactful_service.schemas.rules import RuleHits


def save(
    replica: Replica, community: str, listed: RuleList, caller: Caller, replaces: int | None
) -> RulesVersion:
    written = [rule.written() for rule in listed.rules]
    with replica.community_limit.changing(caller, community) as connection:
        saved = rules.save(connection, community, written, caller.key.id, replaces)
    replica.database.scrub()  # Examples may have been deleted.
    replica.rulebooks.load(community)
    return saved


def ban(
    replica: Replica, community: str, condition: str, item: str, caller: Caller
) -> RulesVersion:
    """Add an author or a domain to the rule that bans them. A new such rule goes first."""
    with replica.community_limit.changing(caller, community) as connection:
        communities.lock(connection, community)
        written = _with_ban(rules.get(connection, community).rules, condition, item)
        try:
            RuleList.model_validate({"rules": written})
        except ValidationError as error:
            raise Invalid(error.errors()[0]["msg"]) from None
        saved = rules.save(connection, community, written, caller.key.id)
    replica.rulebooks.load(community)
    return saved


def _with_ban(written: Written, condition: str, item: str) -> Written:
    name = BANS[condition]
    rule = next((each for each in written if each["name"] == name), None)
    if not rule:
        return [{"name": name, "when": {condition: [item]}, "then": "withhold"}, *written]
    bans = condition in rule["when"] and rule["then"] in ("withhold", "review")
    if not bans or not rule.get("enabled", True):
        raise Conflict(f"The rule {name!r} is switched off, or no longer bans. Change it first.")
    items = list(dict.fromkeys([*rule["when"][condition], item]))
    longer = rule | {"when": rule["when"] | {condition: items}}
    return [longer if each is rule else each for each in written]


def hits(connection: sa.Connection, community: str, written: Written) -> list[RuleHits]:
    found = rule_hits.by_rule(connection, community)
    return [RuleHits(name=r["name"], **vars(found.get(r["name"], Hits()))) for r in written]
