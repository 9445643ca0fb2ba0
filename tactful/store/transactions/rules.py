"""The last versions of each community's rules, and who made them."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from tactful.errors import Conflict, NotFound
from tactful.moderation.rules import sanctions
from tactful.moderation.rules.sanctions import Written
from tactful.store.db.database import Database
from tactful.store.db.tables import rule_versions as table
from tactful.store.queries import communities, example_sources, keys, rule_hits

KEPT = 100
ERASURE = "erasure"  # It stands in place of a key, where an erasure has taken an example away.
EXPIRY = "expiry"  # And this, where a mute or a lockdown has ended.
_EXAMPLES = ("like", "unlike")


@dataclass(frozen=True)
class RulesVersion:
    """Version 0 is that of a community which has never had rules."""

    version: int = 0
    created_at: float | None = None
    key: str | None = None
    summary: str = ""
    rules: Written = field(default_factory=list)
    erased_authors: list[str] | None = None  # Its rules name these people, who have been erased.
    older_examples: list[str] | None = None  # Only earlier versions have these.


_ABOUT = table.c["version", "created_at", "key", "summary"]
_HAS_AN_END = sa.text("ends_at IS NOT NULL")


def get(connection: sa.Connection, community: str, version: int | None = None) -> RulesVersion:
    """Return a version of a community's rules, by default the newest."""
    query = sa.select(*_ABOUT, *table.c["rules", "erased_authors", "older_examples"])
    query = query.where(table.c.community == community)
    if version is not None:
        query = query.where(table.c.version == version)
    row = connection.execute(query.order_by(table.c.version.desc()).limit(1)).first()
    if row is None and version:
        raise NotFound(f"there is no version {version} of the rules; the last {KEPT} are kept")
    return RulesVersion(**row._asdict()) if row else RulesVersion()


def history(connection: sa.Connection, community: str) -> list[RulesVersion]:
    """Return the versions without their rules, newest first."""
    query = sa.select(*_ABOUT).where(table.c.community == community)
    return [
        RulesVersion(*row) for row in connection.execute(query.order_by(table.c.version.desc()))
    ]


def last_changes(connection: sa.Connection, names: Collection[str]) -> dict[str, tuple[int, float]]:
    """Return the number and the time of each community's newest version, where it has one."""
    newest = sa.select(table.c.community, sa.func.max(table.c.version))
    newest = newest.where(table.c.community.in_(names)).group_by(table.c.community)
    query = sa.select(*table.c["community", "version", "created_at"]).where(
        table.c.community.in_(names), sa.tuple_(table.c.community, table.c.version).in_(newest)
    )
    return {name: (number, at) for name, number, at in connection.execute(query)}


def save(
    connection: sa.Connection,
    community: str,
    rules: Written,
    key: str,
    replaces: int | None = None,
    keep_examples: bool = False,
) -> RulesVersion:
    """Store the rules as the next version, unless they are the same as the last.

    An example that the new version lacks is deleted from the older ones too, unless `keep_examples`
    is set. So is the name of an erased author whose ban it lifts. A rule from examples takes its
    hits along to a new name.
    """
    communities.create(connection, community)
    communities.lock(connection, community)
    last = get(connection, community)
    if rules == last.rules:
        return last
    if replaces not in (None, last.version):
        raise _clash(connection, last)
    erased = set(last.erased_authors or ())
    named = _authors(rules)
    summary = _summary(last.rules, rules)
    new = RulesVersion(
        last.version + 1, time.time(), key, summary, rules, sorted(erased & named) or None
    )
    ours = table.c.community == community
    connection.execute(table.delete().where(ours, table.c.version <= new.version - KEPT))
    gone = _examples(last.rules) - _examples(rules)
    if gone and not keep_examples:
        _rewrite_versions(connection, community, lambda earlier: _without(earlier, gone))
    if (gone and keep_examples) or last.older_examples:
        older = _examples_of_all_versions(connection, community) - _examples(rules)
        connection.execute(table.update().where(ours).values(older_examples=None))
        new = replace(new, older_examples=sorted(older) or None)
    lifted = erased - named
    if lifted:
        _forget_authors(connection, community, lifted)
    if erased:
        connection.execute(table.update().where(ours).values(erased_authors=None))
    example_sources.inherit(connection, _examples(last.rules), _examples(rules))
    for old_name, new_name in _renamed(last.rules, rules).items():
        rule_hits.rename(connection, community, old_name, new_name)
    connection.execute(table.update().where(ours, _HAS_AN_END).values(ends_at=None))
    row = vars(new) | {"community": community, "ends_at": sanctions.first_end(rules)}
    connection.execute(table.insert(), row)
    return new


def _clash(connection: sa.Connection, last: RulesVersion) -> Conflict:
    what = "nobody has set the rules"
    if last.key == EXPIRY:
        what = "a mute or a lockdown has ended"
    elif last.key:
        what = f"{keys.describe(connection, last.key)} has changed the rules: {last.summary}"
    said = f"Meanwhile, {what}. Your change was not stored."
    return Conflict(f"{said} They are now at version {last.version}.").plainly(said)


def _examples_of_all_versions(connection: sa.Connection, community: str) -> set[str]:
    query = sa.select(table.c.rules).where(table.c.community == community, _mentions("like"))
    return set().union(*map(_examples, connection.scalars(query)))


def expire(database: Database) -> int:
    """Delete the mutes and lockdowns that are over, and return in how many communities."""
    now = time.time()
    due = sa.select(table.c.community).where(_HAS_AN_END, table.c.ends_at <= now)
    with database.read() as connection:
        names = connection.scalars(due).all()
    for name in names:
        with database.write() as connection:
            communities.hold(connection, name)
            left = sanctions.without_ended(get(connection, name).rules, now)
            if communities.find(connection, [name]):
                save(connection, name, left, EXPIRY)
    if names:
        database.scrub()  # An erased author's name may have gone with the mute.
    return len(names)


def _renamed(before: Written, after: Written) -> dict[str, str]:
    """Return the new name of each rule from examples that has one, by its old name.

    That is a name which has come while the old one went, with most of the same examples.
    """
    old, new = ({r["name"]: set(r["when"].get("like", ())) for r in rs} for rs in (before, after))
    added = [name for name in new if name not in old]
    renamed = {}
    for name in (name for name in old if name not in new and old[name]):
        heirs = [each for each in added if 2 * len(old[name] & new[each]) >= len(old[name])]
        if heirs:
            renamed[name] = heirs[0]
            added.remove(heirs[0])
    return renamed


def _rewrite_versions(
    connection: sa.Connection, community: str, change: Callable[[Written], Written]
) -> None:
    ours = table.c.community == community
    for number in connection.scalars(sa.select(table.c.version).where(ours)).all():
        earlier = get(connection, community, number).rules
        changed = change(earlier)
        if changed != earlier:
            update = table.update().where(ours, table.c.version == number)
            connection.execute(update.values(rules=changed))


def erase_author(connection: sa.Connection, community: str, author: str) -> None:
    """Delete a name from the older versions. A rule in force keeps it until it is lifted."""
    communities.hold(connection, community)
    last = get(connection, community)
    if author not in _authors(last.rules):
        _forget_authors(connection, community, {author})
        return
    erased = sorted({author, *(last.erased_authors or ())})
    update = table.update().where(table.c.community == community, table.c.version == last.version)
    connection.execute(update.values(erased_authors=erased))


def _forget_authors(connection: sa.Connection, community: str, names: set[str]) -> None:
    _rewrite_versions(connection, community, lambda earlier: _without_authors(earlier, names))


def _authors(rules: Written) -> set[str]:
    return {name for rule in rules for name in rule["when"].get("authors", ())}


def _without_authors(rules: Written, names: Collection[str]) -> Written:
    """Return the rules less some authors. A rule that named only those is left out."""
    kept = []
    for rule in rules:
        if "authors" not in rule["when"]:
            kept.append(rule)
        elif others := [name for name in rule["when"]["authors"] if name not in names]:
            kept.append(rule | {"when": rule["when"] | {"authors": others}})
    return kept


def with_authors(connection: sa.Connection) -> list[str]:
    """Return the communities that name an author in any version of their rules."""
    query = sa.select(table.c.community).where(_mentions("authors")).distinct()
    return list(connection.scalars(query))


def examples(connection: sa.Connection) -> dict[str, set[str]]:
    """Return the examples that any version of the rules has, by community."""
    newest = sa.select(table.c.community, sa.func.max(table.c.version)).group_by(table.c.community)
    is_newest = sa.tuple_(table.c.community, table.c.version).in_(newest)
    has_any = _mentions("like") | table.c.older_examples.is_not(None)
    query = sa.select(*table.c["community", "rules", "older_examples"]).where(is_newest, has_any)
    rows = connection.execute(query)
    return {name: _examples(rules).union(older or ()) for name, rules, older in rows}


def _mentions(condition: str) -> sa.ColumnElement[bool]:
    """Select the versions that may have a condition, so that no others need be parsed."""
    return sa.cast(table.c.rules, sa.Text).contains(f'"{condition}"')


def erase_examples(connection: sa.Connection, community: str, gone: Collection[str]) -> None:
    communities.hold(connection, community)
    save(connection, community, _without(get(connection, community).rules, gone), ERASURE)
    last = get(connection, community)
    if not set(gone).isdisjoint(last.older_examples or ()):
        _rewrite_versions(connection, community, lambda earlier: _without(earlier, gone))
        left = [text for text in last.older_examples or () if text not in gone]
        newest = table.c.community == community, table.c.version == last.version
        connection.execute(table.update().where(*newest).values(older_examples=left or None))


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
    renamed = _renamed(before, after)
    groups: dict[str, list[str]] = {
        "added": [name for name in new if name not in old and name not in renamed.values()],
        "deleted": [name for name in old if name not in new and name not in renamed],
    }
    for name in new:
        if name in old and new[name] != old[name]:
            switched = new[name] | {"enabled": None} == old[name] | {"enabled": None}
            switch = "switched on" if new[name].get("enabled", True) else "switched off"
            groups.setdefault(switch if switched else "changed", []).append(name)
    parts = [f"{verb} {_listed(names)}" for verb, names in groups.items() if names]
    parts += [f"renamed {_listed([was])} to {_listed([now])}" for was, now in renamed.items()]
    return "; ".join(parts) or "changed the order"


def _listed(names: list[str]) -> str:
    shown = ", ".join(f"\u201c{name}\u201d" for name in names[:3])
    return f"{shown} and {len(names) - 3} more" if len(names) > 3 else shown
