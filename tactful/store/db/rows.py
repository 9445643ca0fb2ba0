"""Conditions and conversions that the queries on several tables share."""

import random
from typing import Any

import sqlalchemy as sa

from tactful.bandit.policy import Term
from tactful.bandit.rewards import Rewards
from tactful.bandit.stand_ins import Label, Source
from tactful.store.db.database import AnyRow
from tactful.store.db.tables import IMPORT, communities, decisions, feedback

Row = dict[str, Any]

SLOT = random.randrange(16)  # Processes add to different rows of a count, so that none waits.

_later, _decided = feedback.alias(), decisions.alias()
# A label on what a rule decided is about that rule. But an OK shows a false alarm of the model too,
# if the model would also have withheld the comment.
_is_risky = _decided.c.risk * (_decided.c.published_ok - _decided.c.published_toxic) >= (
    _decided.c.published_ok - _decided.c.withheld
)
_corrects_the_model = ~feedback.c.toxic & (_decided.c.meant == "withhold") & _is_risky
_by_a_rule = _decided.c.ruled_by.is_not(None) & _corrects_the_model.is_not(True)
# Nor does a label on a name, a website or an image say anything of the text.
IS_NOT_ABOUT_THE_TEXT = sa.exists().where(
    _decided.c.id == feedback.c.decision_id, _by_a_rule | (_decided.c.part != "title")
)
STANDS = sa.and_(
    feedback.c.toxic.is_not(None),
    feedback.c.teaches,
    ~sa.exists().where(
        _later.c.decision_id == feedback.c.decision_id, _later.c.revision > feedback.c.revision
    ),
    ~IS_NOT_ABOUT_THE_TEXT,
)
KEEPS_TEXTS = sa.and_(communities.c.retention_days.is_(None), communities.c.expired_until == 0)


def rewards_of(row: AnyRow) -> Rewards:
    return Rewards(row.published_ok, row.published_toxic, row.withheld)


def label_of(row: AnyRow) -> Label:
    """Return the label in a row of the ledger that is joined to its decision."""
    from_queue = row.reviewed and not row.reports
    source: Source = "queue" if from_queue else "site"
    if row.key == IMPORT:
        source = "import"
    return Label(row.toxic, row.risk, (row.meant or row.action) == "withhold", source)


def term_columns(term: Term | None) -> dict[str, float | None]:
    """Return the values that store a term, in this table and in the ledger."""
    value, clock = (None, None) if term is None else term
    return {"term": value, "term_clock": clock}
