"""Read the decisions that rules made, and what people then said of them."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from tactful.store.db.tables import decisions, pruned_hits

JUDGED = 200  # A rule from examples learns from this many of its newest hits that have a verdict.
_KEEP = sa.text(
    "INSERT INTO pruned_hits (community, rule, hits) VALUES (:community, :rule, :hits) "
    "ON CONFLICT (community, rule) DO UPDATE SET hits = pruned_hits.hits + excluded.hits"
)


@dataclass
class Hits:
    hits: int = 0
    judged: int = 0
    overturned: int = 0  # A person found the opposite of what was decided.


def by_rule(connection: sa.Connection, community: str) -> dict[str, Hits]:
    found: dict[str, Hits] = defaultdict(Hits)
    for rule in decisions.c["ruled_by", "ignored_by"]:
        groups = rule, decisions.c.verdict, decisions.c.meant
        query = sa.select(*groups, sa.func.count()).group_by(*groups)
        query = query.where(decisions.c.community == community, rule.is_not(None))
        for name, toxic, meant, count in connection.execute(query):
            if meant is not None:
                found[name].hits += count
                found[name].judged += count * (toxic is not None)
                found[name].overturned += count * (toxic == (meant == "publish"))
    for row in connection.execute(pruned_hits.select().where(pruned_hits.c.community == community)):
        found[row.rule].hits += row.hits
    return dict(found)


def keep(connection: sa.Connection, ids: Collection[str]) -> None:
    """Count the hits among some unlabelled decisions that are about to be pruned."""
    query = sa.select(*decisions.c["community", "ruled_by", "ignored_by"])
    rows = connection.execute(query.where(decisions.c.id.in_(ids), decisions.c.meant.is_not(None)))
    hits = Counter((community, rule) for community, *rules in rows for rule in rules if rule)
    counts = [{"community": c, "rule": rule, "hits": n} for (c, rule), n in hits.items()]
    if counts:
        connection.execute(_KEEP, counts)


def rename(connection: sa.Connection, community: str, old: str, new: str) -> None:
    """Put a rule's hits under its new name, and with them the verdicts that it learns from."""
    theirs = decisions.c.community == community, decisions.c.ruled_by == old
    in_order = sa.select(decisions.c.id).where(*theirs).order_by(decisions.c.id)
    connection.execute(in_order.with_for_update()).all()
    connection.execute(decisions.update().where(*theirs).values(ruled_by=new))
    pruned = pruned_hits.c.community == community, pruned_hits.c.rule == old
    hits = connection.scalar(pruned_hits.delete().where(*pruned).returning(pruned_hits.c.hits))
    if hits:
        connection.execute(_KEEP, {"community": community, "rule": new, "hits": hits})


def judged(connection: sa.Connection, community: str, rule: str) -> dict[str, bool]:
    """Return whether each of a rule's newest judged hits is toxic, where its text is stored."""
    query = sa.select(decisions.c.id, decisions.c.verdict).where(
        decisions.c.community == community,
        decisions.c.ruled_by == rule,
        decisions.c.verdict.in_([True, False]),
        decisions.c.teaches,
        decisions.c.text != "",
    )
    rows = connection.execute(query.order_by(decisions.c.id.desc()).limit(JUDGED))
    return {id: toxic for id, toxic in rows}  # noqa: C416
