"""Each sender's feedback is kept, and one rule says which stands."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tactful.errors import Invalid
from tactful.store.queries import decisions
from tactful.store.transactions import intake, undo
from tactful.store.transactions.intake import IMPORT, Feedback, Sender
from tests.forum import Forum, assert_same
from tests.support import (
    KIND,
    ORDINARY,
    case,
    decide,
    eventually,
    feed,
    judge,
    label,
    new_key,
    ok,
    post,
    rebuilt,
    risks,
    settled,
    take_back,
)

# From the lowest rank to the highest. The key `a` is both a site and a moderator.
GIVERS = [(Sender(IMPORT), 0), (Sender("a"), 1), (Sender("b"), 1)]
GIVERS += [(Sender("a", moderator=True), 2), (Sender("c", moderator=True), 2)]
EVENTS = st.tuples(
    st.sampled_from(["ok", "toxic"] * 3 + ["undo", "retract", "learn", "rollback"]),
    st.sampled_from(GIVERS),
    st.integers(0, 1),
)


class Rule:
    """The manual's rule for one decision, written apart from the store."""

    def __init__(self):
        self.said, self.out = [], {}  # `out`: by place, the key that undid it, or None

    def latest_by_source(self):
        return {said[:2]: (n, *said) for n, said in enumerate(self.said) if n not in self.out}

    def label(self):
        top = max(
            self.latest_by_source().values(), key=lambda each: (each[2], each[0]), default=None
        )
        return top and top[3]

    def give(self, key, rank, word):
        repeat = self.latest_by_source().get((key, rank), [None])[-1] == word
        if not repeat or (rank == 2 and self.label() != word):
            self.said.append((key, rank, word))

    def undo(self, key):
        if own := [each for each in self.latest_by_source().values() if each[1] == key]:
            self.out[max(own, key=lambda each: each[2])[0]] = key
        return bool(own)

    def retract(self, key):
        self.out |= {n: None for n, said in enumerate(self.said) if said[0] == key}

    def roll_back(self, length, out):
        self.out = dict.fromkeys([*out, *range(length, len(self.said))])


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EVENTS, min_size=6, max_size=20))
def test_any_history_leaves_what_the_rule_says_in_the_ledger_and_the_model(database, small, events):
    forum, rules = Forum(database, small), [Rule(), Rule()]
    states = {0: [(0, []), (0, [])]}
    for event, (sender, rank), i in events:
        if event == "learn":
            forum.label([(2 + len(states) % 14, len(states) % 28 < 14)])  # a version for certain
            forum.drain()
            states[forum.model()[0].version] = [(len(r.said), list(r.out)) for r in rules]
        elif event == "rollback":
            version = sorted(states)[(rank + i) % len(states)]
            undo.carry_out(database, undo.rollback(forum.model()[0], version), False, False)
            for rule, state in zip(rules, states[version], strict=True):
                rule.roll_back(*state)
        elif event == "retract":
            what = undo.retraction(forum.name, sender.key, None, None)
            undo.carry_out(database, what, False, False)
            for rule in rules:
                rule.retract(sender.key)
        elif event == "undo":
            with database.write() as connection:
                decision = decisions.get(connection, forum.ids[i], lock=True)
                if rules[i].undo(sender.key):
                    undo.last(connection, decision, sender.key)
                else:
                    with pytest.raises(Invalid):
                        undo.last(connection, decision, sender.key)
        else:
            with database.write() as connection:
                intake.append(connection, [Feedback(forum.ids[i], event)], sender)
            rules[i].give(sender.key, rank, event)
        with database.read() as connection:
            found = [decisions.get(connection, id).verdict for id in forum.ids[:2]]
        assert found == [{"ok": False, "toxic": True}.get(rule.label()) for rule in rules]
    forum.drain()
    forum.rebuild()
    assert_same(forum.model()[1], forum.recomputed())


@pytest.mark.parametrize("own_keys", [True, False])
def test_a_sites_retry_or_change_of_mind_does_not_overrule_a_moderator(admin, own_keys):
    site, moderator = (new_key(admin, s)[1] if own_keys else {} for s in ("feedback", "moderate"))
    made = post(admin, KIND[0], id=1)
    assert judge(admin, made, "ok", "/feedback", headers=site) == "accepted"
    assert judge(admin, made, "toxic", headers=moderator) == "replaced"
    statuses = [judge(admin, made, x, "/feedback", headers=site) for x in ("ok", "toxic", "ok")]
    assert statuses == ["ignored", "accepted", "ignored"]
    assert (label(admin, made), feed(admin)) == ("toxic", [("1", "withhold")])
    assert post(admin, KIND[0], id=1)["action"] == "withhold"
    history = case(admin, made)["history"]
    assert [(h["label"], h["moderator"], h["stands"]) for h in history] == [
        *[("ok", False, False), ("toxic", True, True)],
        *[("toxic", False, False), ("ok", False, False)],
    ]
    ok(take_back(admin, made, moderator))
    assert (label(admin, made), feed(admin)[1:]) == ("ok", [("1", "publish")])
    assert settled(admin)["feedback_seen"] == 1


def test_a_retry_does_not_overrule_another_site_key(admin):
    one, other = (new_key(admin, "feedback")[1] for _ in range(2))
    made = post(admin, KIND[0])
    for key, word in (one, "ok"), (other, "toxic"), (one, "ok"):
        judge(admin, made, word, "/feedback", headers=key)
    assert label(admin, made) == "toxic"


def test_an_agreeing_label_counts_once_and_outlasts_the_first_givers_retraction(admin):
    (first, one), (second, other) = (new_key(admin, "moderate") for _ in range(2))
    made = post(admin, "Buy cheap watches")
    judge(admin, made, "toxic", headers=one)
    before, learned = settled(admin), risks(admin)
    assert [judge(admin, made, "toxic", headers=other) for _ in "12"] == ["accepted", "unchanged"]
    assert settled(admin) == before
    assert ok(admin.post("/retractions", json={"key": first}))["decisions"] == 1
    assert (label(admin, made), rebuilt(admin)["feedback_seen"]) == ("toxic", 1)
    assert risks(admin) == pytest.approx(learned, abs=1e-6)
    assert post(admin, "Buy cheap watches")["decided_by"] == "precedent"
    ok(admin.post("/retractions", json={"key": second}))
    assert (label(admin, made), rebuilt(admin)["feedback_seen"]) == (None, 0)


def test_an_undo_takes_the_callers_own_and_is_recorded(admin):
    (first, one), (second, other) = (new_key(admin, "moderate") for _ in range(2))
    made = post(admin, KIND[0])
    judge(admin, made, "ok", headers=one)
    judge(admin, made, "toxic", headers=other)
    ok(take_back(admin, made, one))
    assert label(admin, made) == "toxic"
    for caller in one, None:
        assert "no feedback of yours" in take_back(admin, made, caller).text
    assert take_back(admin, made, one, revision=2).status_code == 403
    for _ in range(2):  # a double click
        ok(take_back(admin, made, revision=2))
    assert [(h["key"], h["withdrawn_by"]) for h in case(admin, made)["history"]] == [
        (first, first),
        (second, "admin"),
        ("admin", None),
    ]


def test_a_key_that_undoes_many_labels_raises_an_alert_and_can_be_retracted(admin):
    id, key = new_key(admin, "moderate", "feedback")
    made = decide(admin, ORDINARY[:40])
    items = [{"decision_id": each["decision_id"], "label": "ok"} for each in made]
    ok(admin.post("/feedback/batch", json={"feedback": items}, headers=key))
    stolen_at = datetime.now(UTC).isoformat()
    for each in made:
        ok(take_back(admin, each, key))
    [alert] = eventually(lambda: [a for a in ok(admin.get("/alerts"))["alerts"] if a["undone"]])
    assert (alert["key"], "undid" in alert["message"]) == (id, True)
    for count in 40, 0:
        answer = ok(admin.post("/retractions", json={"key": id, "since": stolen_at}))
        assert answer == {"decisions": count}
    assert (rebuilt(admin)["feedback_seen"], label(admin, made[0])) == (40, "ok")


def test_a_verdict_on_an_old_revision_is_a_conflict_that_says_who_and_what(admin):
    id, colleague = new_key(admin, "moderate")
    made = post(admin, KIND[0])

    def verdict(word, revision, headers=None):
        body = {"decision_id": made["decision_id"], "label": word, "revision": revision}
        return admin.post("/verdicts", json=body, headers=headers)

    assert ok(admin.get("/queue"))["decisions"][0]["revision"] == 0
    ok(admin.post("/feedback", json={"decision_id": made["decision_id"], "reward": 1}))
    clicks = [ok(verdict("toxic", 0, colleague)) for _ in range(2)]
    assert [(c["status"], c["revision"]) for c in clicks] == [("replaced", 2), ("unchanged", 2)]
    late = verdict("ok", 0)
    assert (late.status_code, label(admin, made)) == (409, "toxic")
    assert f"moderate (key {id}) labelled this comment toxic" in late.json()["detail"]
    assert verdict("ok", 9).status_code == 422
    ok(verdict("ok", 2))
    assert verdict("toxic", 0, colleague).status_code == 409  # its retry comes too late
    ok(take_back(admin, made))
    assert "'admin' took back" in verdict("ok", 3, colleague).json()["detail"]
    assert ok(admin.get("/decisions"))["decisions"][0]["revision"] == 4


def test_of_moderators_who_click_at_once_one_wins(admin):
    keys, made = [new_key(admin, "moderate")[1] for _ in range(4)], post(admin, KIND[0])

    def click(n):
        body = {"decision_id": made["decision_id"], "label": ["ok", "toxic"][n % 2], "revision": 0}
        return admin.post("/verdicts", json=body, headers=keys[n]).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(click, range(4))) == [202, 409, 409, 409]
