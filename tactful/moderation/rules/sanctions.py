"""Bans, mutes and lockdowns are rules. These functions add them to a list, and take them out."""

from datetime import UTC, datetime
from typing import Any

from tactful.errors import Conflict
from tactful.moderation.rules import definitions
from tactful.moderation.rules.definitions import BANS
from tactful.moderation.rules.rulebook import ignores_case

Written = list[dict[str, Any]]  # rules as `Rule.written` returns them

LOCKDOWN = "Lockdown: newcomers wait for a moderator"
# A timed ban is a rule of its own. Authors are told its name, which names none of them.
_TIMED = {"authors": "Muted until ", "domains": "Domain banned until "}


def _rfc_3339(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%f}".removesuffix(".000000") + "Z"


def with_ban(written: Written, condition: str, item: str, until: float | None) -> Written:
    """Add an author or a domain to the rule that bans them. It replaces a timed ban of theirs."""
    new: dict[str, Any] = {"name": BANS[condition], "when": {condition: [item]}, "then": "withhold"}
    if until:
        name = f"{_TIMED[condition]}{datetime.fromtimestamp(until, UTC):%Y-%m-%d %H:%M:%S} UTC"
        new |= {"name": name, "until": _rfc_3339(until)}
    timed = {rule["name"] for rule in written if _is_timed(rule)} - {new["name"]}
    written = _without(written, condition, {item}, timed)
    rule = next((each for each in written if each["name"] == new["name"]), None)
    if not rule:
        return [new, *written]
    bans = condition in rule["when"] and definitions.stored(rule).stops
    if not bans or not rule.get("enabled", True) or ("until" in rule) != ("until" in new):
        cause = "is switched off, or no longer bans in that way"
        raise Conflict(f"The rule {new['name']!r} {cause}. Change it first.")
    items = list(dict.fromkeys([*rule["when"][condition], item]))
    longer = rule | {"when": rule["when"] | {condition: items}}
    return [longer if each is rule else each for each in written]


def without_author(written: Written, author: str, folds_case: bool) -> Written:
    """Take an author out of every ban and mute."""
    bans = [rule for rule in map(definitions.stored, written) if rule.is_ban]
    spellings = {author}
    if ignores_case(author, folds_case):
        named = (name for rule in bans for name in rule.when.authors or ())
        spellings |= {name for name in named if name.casefold() == author.casefold()}
    return _without(written, "authors", spellings, {rule.name for rule in bans})


def _without(written: Written, condition: str, items: set[str], names: set[str]) -> Written:
    """Take items out of the rules with these names. A rule that has no other is left out."""
    kept = []
    for rule in written:
        if rule["name"] not in names or condition not in rule["when"]:
            kept.append(rule)
        elif others := [item for item in rule["when"][condition] if item not in items]:
            kept.append(rule | {"when": rule["when"] | {condition: others}})
    return kept


def with_lockdown(written: Written, until: float | None) -> Written:
    """Hold newcomers' comments until a time. With None, end that."""
    others = [rule for rule in written if rule["name"] != LOCKDOWN]
    if until is None:
        return others
    when = {"roles": ["member"], "approved_under": 3}
    return [{"name": LOCKDOWN, "when": when, "then": "review", "until": _rfc_3339(until)}, *others]


def _is_timed(rule: dict[str, Any]) -> bool:
    return "until" in rule and rule["name"].startswith((LOCKDOWN, *_TIMED.values()))


def first_end(written: Written) -> float | None:
    """Return when the first mute or lockdown ends, if there is one."""
    return min((definitions.moment(r["until"]) for r in written if _is_timed(r)), default=None)


def without_ended(written: Written, now: float) -> Written:
    """Take out the mutes and lockdowns that are over. An admin's own rule stays, as ended."""
    return [r for r in written if not (_is_timed(r) and definitions.moment(r["until"]) <= now)]
