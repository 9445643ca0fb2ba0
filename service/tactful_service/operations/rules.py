"""Read and change a community's rules, for the routes and the console alike."""

import math
import time
from collections.abc import Callable, Sequence

import sqlalchemy as sa
from pydantic import ValidationError

from tactful.errors import Invalid
from tactful.moderation.rules import sanctions, starters
from tactful.moderation.rules.definitions import Rule, RuleList
from tactful.moderation.rules.sanctions import Written
from tactful.store.queries import communities, rule_hits
from tactful.store.queries.rule_hits import Hits
from tactful.store.transactions import platforms, rules
from tactful.store.transactions.rules import RulesVersion
from tactful_service.auth.callers import Caller
from tactful_service.replica import Replica
from tactful_service.schemas.rules import BanIn, LiftIn, RuleHits, RulesIn


def save(replica: Replica, community: str, listed: RulesIn, caller: Caller) -> RulesVersion:
    written = [rule.written() for rule in listed.rules]
    with replica.community_limit.changing(caller, community) as connection:
        saved = rules.save(
            connection, community, written, caller.key.id, listed.replaces, listed.keep_examples
        )
    replica.database.scrub()  # Examples may have been deleted.
    replica.rulebooks.load(community)
    return saved


def ban(replica: Replica, community: str, asked: BanIn, caller: Caller) -> RulesVersion:
    """Add an author or a domain to the rule that bans them. A new such rule goes first."""
    condition, item = ("authors", asked.author) if asked.author else ("domains", asked.domain or "")
    until = asked.ends_at(time.time())
    return _change(
        replica, community, caller, lambda r: sanctions.with_ban(r, condition, item, until)
    )


def lift(replica: Replica, community: str, asked: LiftIn, caller: Caller) -> RulesVersion:
    def without(written: Written) -> Written:
        return sanctions.without_author(written, asked.author, folds, asked.only_mutes)

    folds = replica.read(folds_case, community)
    saved = _change(replica, community, caller, without)
    replica.database.scrub()  # The author may have been erased.
    return saved


def lock_down(replica: Replica, community: str, minutes: float, caller: Caller) -> RulesVersion:
    until = time.time() + 60 * minutes if minutes else None
    return _change(replica, community, caller, lambda r: sanctions.with_lockdown(r, until))


def add_starters(
    replica: Replica, community: str, labels: Sequence[str], caller: Caller
) -> RulesVersion:
    return _change(replica, community, caller, lambda r: starters.added(r, labels))


def _change(
    replica: Replica, community: str, caller: Caller, change: Callable[[Written], Written]
) -> RulesVersion:
    """Change the newest rules under the community's lock, so that no colleague's change is lost."""
    if not change([]) and not replica.read(communities.find, [community]):
        return RulesVersion()  # Taking away what is not there creates no community.
    with replica.community_limit.changing(caller, community) as connection:
        communities.lock(connection, community)
        written = change(rules.get(connection, community).rules)
        try:
            RuleList.model_validate({"rules": written})
        except ValidationError as error:
            raise Invalid(error.errors()[0]["msg"]) from None
        saved = rules.save(connection, community, written, caller.key.id)
    replica.rulebooks.load(community)
    return saved


def folds_case(connection: sa.Connection, community: str) -> bool:
    """Return whether a community's platform takes a name in any letter case for the same."""
    return platforms.get(connection, community, platforms.Discourse) is not None


def bans_on(replica: Replica, community: str, author: str) -> list[Rule]:
    """Return the bans and mutes that are in force on an author."""
    book = replica.rulebooks.current(community)
    return book.bans(author, replica.read(folds_case, community), time.time()) if book else []


def lockdown_end(replica: Replica, community: str) -> float | None:
    book = replica.rulebooks.current(community)
    ends = (
        rule.ends_at for rule in (book.rules if book else ()) if rule.name == sanctions.LOCKDOWN
    )
    return next((end for end in ends if time.time() < end < math.inf), None)


def hits(connection: sa.Connection, community: str, written: Written) -> list[RuleHits]:
    found = rule_hits.by_rule(connection, community)
    return [RuleHits(name=r["name"], **vars(found.get(r["name"], Hits()))) for r in written]
