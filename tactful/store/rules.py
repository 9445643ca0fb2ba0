"""This module stores the last versions of each community's rules, and who made them."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from tactful.errors import Conflict, NotFound
from tactful.store import communities, keys
from tactful.store.db.tables import rule_versions as table

KEPT = 100
ERASURE = "erasure"  # It stands in place of a key, where an erasure has taken an example away.
_EXAMPLES = ("like", "unlike")

Written = list[dict[str, Any]]  # rules as `Rule.written` returns them


@dataclass(frozen=True)
class Version:
    """Version 0 is that of a community which has never had rules."""

    version: int = 0
    created_at: float | None = None
    key: str | None = None
    summary: str = ""
    rules: Written = field(default_factory=list)


_ABOUT = table.c["version", "created_at", "key", "summary"]


def get(connection: sa.Connection, community: str, version: int | None = None) -> Version:
    """Return a version of a community's rules, by default the newest."""
    query = sa.select(*_ABOUT, table.c.rules).where(table.c.community == community)
    if version is not None:
        query = query.where(table.c.version == version)
    row = connection.execute(query.order_by(table.c.version.desc()).limit(1)).first()
    if row is None and version:
        raise NotFound(f"there is no version {version} of the rules; the last {KEPT} are kept")
    return Version(**row._asdict()) if row else Version()


def history(connection: sa.Connection, community: str) -> list[Version]:
    """Return the versions without their rules, newest first."""
    query = sa.select(*_ABOUT).where(table.c.community == community)
    return [Version(*row) for row in connection.execute(query.order_by(table.c.version.desc()))]


def last_changes(connection: sa.Connection, names: Collection[str]) -> dict[str, tuple[int, float]]:
    """Return the number and the time of each community's newest version, where it has one."""
    newest = sa.select(table.c.community, sa.func.max(table.c.version))
    newest = newest.where(table.c.community.in_(names)).group_by(table.c.community)
    query = sa.select(*table.c["community", "version", "created_at"]).where(
        table.c.community.in_(names), sa.tuple_(table.c.community, table.c.version).in_(newest)
    )
    return {name: (number, at) for name, number, at in connection.execute(query)}


def save(
    connection: sa.Connection, community: str, rules: Written, key: str, replaces: int | None = None
) -> Version:
    """Store the rules as the next version, unless they are the same as the last.

    An example that the new version lacks is deleted from the older ones too.
    """
    communities.create(connection, community)
    communities.lock(connection, community)
    last = get(connection, community)
    if rules == last.rules:
        return last
    if replaces not in (None, last.version):
        who = f"{keys.describe(connection, last.key)} has changed" if last.key else "nobody has set"
        raise Conflict(
            f"Meanwhile, {who} the rules, which are now at version {last.version}. "
            "Your change was not stored."
        )
    new = Version(last.version + 1, time.time(), key, _summary(last.rules, rules), rules)
    ours = table.c.community == community
    connection.execute(table.delete().where(ours, table.c.version <= new.version - KEPT))
    if gone := _examples(last.rules) - _examples(rules):
        for number in connection.scalars(sa.select(table.c.version).where(ours)).all():
            earlier = get(connection, community, number).rules
            if not gone.isdisjoint(_examples(earlier)):
                update = table.update().where(ours, table.c.version == number)
                connection.execute(update.values(rules=_without(earlier, gone)))
    connection.execute(table.insert(), vars(new) | {"community": community})
    return new


def erase_examples(connection: sa.Connection, community: str, texts: Collection[str]) -> None:
    """Delete the examples that are one of these texts, or the beginning of one that is long."""
    rules = get(connection, community).rules
    if examples := _examples(rules):
        whole = [" ".join(text.split()) for text in texts]
        spaced = {example: " ".join(example.split()) for example in examples}
        gone = {
            example
            for example, words in spaced.items()
            if any(text == words or (len(words) > 100 and text.startswith(words)) for text in whole)
        }
        if gone:
            save(connection, community, _without(rules, gone), ERASURE)


def _examples(rules: Written) -> set[str]:
    return {text for rule in rules for side in _EXAMPLES for text in rule["when"].get(side, ())}


def _without(rules: Written, gone: Collection[str]) -> Written:
    """Return the rules less some examples. A rule that has none left is switched off."""
    kept = []
    for rule in rules:
        when = dict(rule["when"])
        for side in when.keys() & _EXAMPLES:
            when[side] = [text for text in when[side] if text not in gone]
        kept.append(rule | {"when": when} | ({"enabled": False} if when.get("like") == [] else {}))
    return kept


def _summary(before: Written, after: Written) -> str:
    old, new = ({rule["name"]: rule for rule in rules} for rules in (before, after))
    groups: dict[str, list[str]] = {
        "added": [name for name in new if name not in old],
        "deleted": [name for name in old if name not in new],
    }
    for name in new:
        if name in old and new[name] != old[name]:
            switched = new[name] | {"enabled": None} == old[name] | {"enabled": None}
            switch = "switched on" if new[name].get("enabled", True) else "switched off"
            groups.setdefault(switch if switched else "changed", []).append(name)
    parts = [f"{verb} {_listed(names)}" for verb, names in groups.items() if names]
    return "; ".join(parts) or "changed the order"


def _listed(names: list[str]) -> str:
    shown = ", ".join(f"\u201c{name}\u201d" for name in names[:3])
    return f"{shown} and {len(names) - 3} more" if len(names) > 3 else shown
