"""Each predicate of a decision's state agrees with its SQL, in every state."""

import itertools
from dataclasses import replace

import pytest
import sqlalchemy as sa

from tactful.moderation.state import StoredDecision
from tactful.store.db import states, tables
from tactful.store.queries import decisions
from tests.forum import Forum

PREDICATES = [
    *("judged", "stands", "sent", "is_labelled", "is_removed", "is_approved", "is_unsent"),
    *("is_held", "is_in_queue", "is_flagged", "is_held_copy", "counts_for_author"),
    *("sets_precedent", "is_about_words"),
]
FEEDBACK = [(None, None), ("reward", None), ("silence", False)]
FEEDBACK += itertools.product(["label", "reward"], [True, False])
CHOICES = {
    ("standing", "verdict"): FEEDBACK,
    ("action", "meant"): [
        *(("publish", meant) for meant in ("publish", "withhold", None)),
        *(("withhold", meant) for meant in ("withhold", None)),
    ],
    ("ground", "precedent", "ruled_by"): [
        *((ground, None, None) for ground in ("risk", "review", "edit")),
        *((ground, "other", None) for ground in ("precedent", "review")),
        ("rule", None, "No fruit"),
    ],
    ("shown", "author", "teaches"): [
        (None, "ann", True),
        ("publish", None, True),
        ("withhold", "ann", False),
    ],
    ("recalled", "part", "brief"): [
        (False, None, False),
        (True, "title", False),
        (False, "author_name", True),
    ],
    ("superseded", "waiting", "text"): [
        (False, True, "Hi"),
        (True, True, "Hi"),
        (False, False, ""),
    ],
    ("urgent", "reports", "appeal", "flagged_at"): [
        (False, 0, None, None),
        (True, 0, None, 1.0),
        (False, 1, "refused", 1.0),
        (False, 0, "open", 1.0),
    ],
}


def every_state():
    names = list(itertools.chain(*CHOICES))
    for values in itertools.product(*CHOICES.values()):
        yield dict(zip(names, itertools.chain(*values), strict=True))


@pytest.fixture
def stored(database, small):
    """A decision in each state, by its id."""
    forum, table = Forum(database, small), tables.decisions
    with database.write() as connection:
        first = connection.execute(table.select().where(table.c.id == forum.ids[0])).one()
        rows = [
            first._asdict() | {"id": f"state-{n}", "trace": b""} | state
            for n, state in enumerate(every_state())
        ]
        connection.execute(table.insert(), rows)
        return {each.id: each for each in decisions.fetch(connection, decisions.ALL)}


def test_python_and_sql_agree(database, stored):
    for name in PREDICATES:
        query = sa.text(f"SELECT id, ({getattr(states, name.upper())}) FROM decisions")
        with database.read() as connection:
            by_sql = dict(connection.execute(query).all())
        assert by_sql == {id: getattr(each, name) for id, each in stored.items()}, name
        assert len(set(by_sql.values())) == 2, name


def test_every_condition_that_has_a_predicate_is_compared():
    twins = {name.lower() for name in vars(states) if hasattr(StoredDecision, name.lower())}
    assert {name for name in twins if not name.startswith("_")} == set(PREDICATES)


def test_the_four_answers_differ_in_shadow_mode_and_while_the_site_lags(database, small):
    forum = Forum(database, small)
    with database.read() as connection:
        some = decisions.get(connection, forum.ids[0])

    def answers(decision):
        return decision.judged, decision.stands, decision.sent, decision.told

    shadowed = replace(some, action="publish", meant="withhold", shadow=True)
    assert answers(shadowed) == ("withhold", "publish", "publish", "publish")
    removed = replace(shadowed, standing="label", verdict=True)
    assert answers(removed) == ("withhold", "withhold", "publish", "publish")
    sent = replace(removed, shown="withhold", still_has="publish")
    assert answers(sent) == ("withhold", "withhold", "withhold", "publish")
