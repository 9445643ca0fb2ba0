"""The predicates of `moderation.state.StoredDecision`, in SQL on the table of decisions.

They are plain text, since a query uses a partial index only if it repeats the index's condition.
A change to one that an index uses needs a migration.
"""

import sqlalchemy as sa

_BY_LABEL = (
    "WHEN standing = 'label' AND verdict THEN 'withhold' WHEN standing = 'label' THEN 'publish' "
    "WHEN recalled THEN 'withhold'"
)
JUDGED = f"CASE {_BY_LABEL} ELSE coalesce(meant, action) END"
STANDS = f"CASE {_BY_LABEL} ELSE action END"
SENT = "coalesce(shown, action)"

IS_LABELLED = "coalesce(standing, '') = 'label'"
IS_REMOVED = f"{IS_LABELLED} AND verdict"
IS_APPROVED = f"{IS_LABELLED} AND NOT verdict"
IS_UNSENT = f"meant IS NOT NULL AND NOT superseded AND {SENT} != {STANDS}"
IS_HELD = (
    f"NOT {IS_LABELLED} AND (recalled OR action = 'withhold' AND "
    "(ground IN ('review', 'edit') OR urgent AND precedent IS NULL))"
)
IS_IN_QUEUE = "waiting AND NOT superseded"
IS_FLAGGED = f"flagged_at IS NOT NULL AND {IS_IN_QUEUE}"
IS_HELD_COPY = (
    f"ground = 'review' AND precedent IS NOT NULL AND {IS_IN_QUEUE} AND NOT urgent "
    "AND reports <= reports_seen AND coalesce(appeal, '') != 'open'"
)
COUNTS_FOR_AUTHOR = (
    f"author IS NOT NULL AND NOT superseded AND NOT brief AND {JUDGED} = 'publish' "
    "AND verdict IS NOT TRUE"
)
IS_ABOUT_WORDS = "coalesce(part, 'title') = 'title'"
SETS_PRECEDENT = (
    f"{IS_LABELLED} AND teaches AND ruled_by IS NULL AND {IS_ABOUT_WORDS} AND text != ''"
)

# These select rows for one query each.
WITHHELD_IN_QUEUE = f"{JUDGED} = 'withhold' AND verdict IS NULL AND {IS_IN_QUEUE}"
AUDIT_IN_QUEUE = f"audit_order IS NOT NULL AND {IS_IN_QUEUE}"
UNANNOUNCED = f"urgent AND NOT announced AND {IS_IN_QUEUE}"
HAS_TEXT = "text != ''"
UNINDEXED = "likeness IS NULL AND standing = 'label' AND text != ''"
STRIKES = "standing = 'label' AND verdict AND author IS NOT NULL AND origin != 'import'"
JUDGES_A_NAME = "standing = 'label' AND part IN ('author_name', 'author_url')"
OVERRULES_PRECEDENT = "precedent IS NOT NULL AND NOT verdict"


def where(condition: str) -> sa.TextClause:
    """Return a predicate for a WHERE clause, in the form that finds a partial index."""
    return sa.text(f"({condition})")


def value(condition: str) -> sa.ColumnElement[bool]:
    """Return a predicate as a value, to select, negate or combine."""
    return sa.literal_column(f"({condition})", sa.Boolean)
