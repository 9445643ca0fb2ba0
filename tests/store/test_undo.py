"""Undo, retraction, rollback and erasure leave the model that the rest would have made."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tactful import policies
from tactful.errors import Invalid, NotFound, TactfulError
from tactful.settings import Settings
from tactful.store.db import tables
from tactful.store.queries import decisions, floods
from tactful.store.transactions import privacy, undo
from tests.forum import Forum, assert_same
from tests.support import (
    KIND,
    RUDE,
    SECRET,
    case,
    control,
    decide,
    eventually,
    judge,
    new_key,
    ok,
    on_disk,
    rebuilt,
    risks,
    settled,
    teach,
)

SOME = st.integers(0, 3)
EVENTS = st.tuples(
    st.sampled_from(["ok", "toxic", "ok", "toxic", "learn", "learn", "undo", "erase", "rollback"]),
    SOME,
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EVENTS, min_size=4, max_size=14))
def test_any_history_of_undos_leaves_what_stands_in_the_model(database, small, history):
    forum, stacks, erased = Forum(database, small), {i: [] for i in range(4)}, set()
    at_version = {0: {i: [] for i in stacks}}
    for event, i in history:
        if event == "learn":
            forum.drain()
            at_version[forum.model()[0].version] = {i: list(own) for i, own in stacks.items()}
        elif event == "rollback":
            version = sorted(at_version)[i % len(at_version)]
            undo.carry_out(database, undo.rollback(forum.model()[0], version), False, False)
            stacks = {i: [] if i in erased else list(own) for i, own in at_version[version].items()}
        elif event == "erase":
            privacy.erase(database, forum.name, "id", forum.ids[i])
            stacks[i] = []
            erased.add(i)
        elif event == "undo":
            try:
                with database.write() as connection:
                    undo.last(connection, decisions.get(connection, forum.ids[i], lock=True))
                stacks[i].pop()
            except (Invalid, NotFound):
                assert not stacks[i]
        elif i not in erased and stacks[i][-1:] != [event == "toxic"]:
            forum.label([(i, event == "toxic")])
            stacks[i].append(event == "toxic")
    forum.drain()
    standing = {forum.ids.index(row.decision_id): row.toxic for row in forum.rows()}
    wanted = {i: own[-1] for i, own in stacks.items() if own}
    assert {i: toxic for i, toxic in standing.items() if toxic is not None} == wanted
    assert forum.model()[0].feedback_seen == len(wanted)
    forum.rebuild()
    assert_same(forum.model()[1], forum.recomputed())


@pytest.fixture
def site(serve, database_url):
    http = serve(database_url=database_url, admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    return http


def test_a_flood_raises_an_alert_and_its_retraction_restores_the_model(site):
    taught = teach(site)
    settled(site)
    before, (id, rogue) = risks(site), new_key(site, "feedback")
    wrong = [
        {"decision_id": d["decision_id"], "label": "toxic" if d["risk"] < 0.5 else "ok"}
        for d in decide(site, (KIND + RUDE) * 3)
    ]
    ok(site.post("/feedback/batch", json={"feedback": wrong}, headers=rogue))
    [alert] = eventually(lambda: ok(site.get("/alerts"))["alerts"])
    assert (alert["key"], alert["labels"]) == (id, 48)
    eventually(lambda: "tactful_label_floods 1.0" in site.get("/metrics").text)
    settled(site)
    assert risks(site)[0] > before[0] + 0.1

    for dry_run, seen in (True, 64), (False, 16):
        quietly = {"key": id, "dry_run": dry_run, "tell_site": False}
        assert ok(site.post("/retractions", json=quietly)) == {"decisions": 48}
        assert rebuilt(site)["feedback_seen"] == seen
    assert risks(site) == pytest.approx(before, abs=1e-6)
    assert ok(site.get("/reversals"))["reversals"] == []
    assert [a for a in ok(site.get("/alerts"))["alerts"] if a["kind"] == "flood"] == []
    ok(site.delete("/alerts"))
    assert ok(site.get("/alerts"))["alerts"] == []

    since = datetime.now(UTC).isoformat()
    judge(site, taught[0], "toxic")
    assert ok(site.post("/retractions", json={"since": since, "tell_site": True}))["decisions"] == 1
    assert case(site, taught[0])["decision"]["label"] == "ok"
    told = [each["action"] for each in ok(site.get("/reversals"))["reversals"]]
    assert told == ["withhold", "publish"]
    assert site.post("/retractions", json={}).status_code == 422


def test_a_flood_that_ends_while_the_worker_looks_at_it_raises_no_alert(database, small):
    forum = Forum(database, small)
    forum.label([(0, True)])
    [row] = forum.rows()
    found = floods.Flood(forum.name, row.key, row.created_at - 1, labels=48, surprising=48)
    with database.write() as connection:
        floods.raise_one(connection, found)
        assert len(floods.open_ones(connection)) == 1
        floods.dismiss(connection, forum.name)
        floods.raise_one(connection, found)
        floods.raise_one(connection, replace(found, key="one whose labels were retracted"))
        assert floods.open_ones(connection) == []


def test_a_rollback_is_a_new_version_and_can_be_rolled_back(site):
    teach(site)
    first, early = settled(site)["version"], risks(site)
    teach(site, ok=[], toxic=[f"Buy cheap watches, offer {n}" for n in range(8)])
    second, late = settled(site)["version"], risks(site)
    assert ok(site.post("/rollback", json={"version": first})) == {"decisions": 8}
    assert rebuilt(site)["version"] > second
    assert risks(site) == pytest.approx(early, abs=1e-6)
    ok(site.post("/rollback", json={"version": second}))
    rebuilt(site)
    assert risks(site) == pytest.approx(late, abs=1e-6)
    listed = ok(site.get("/versions"))["versions"]
    assert [(v["feedback_seen"], v["rebuilt"]) for v in listed[::-1]] == [
        *[(16, False), (24, False)],
        *[(16, False), (16, True), (24, False), (24, True)],
    ]
    assert "run from 0 to 6" in site.post("/rollback", json={"version": 7}).text


def test_erasure_reaches_the_disk_and_the_model(site, tmp_path, database_url):
    teach(site)
    settled(site)
    before = risks(site, [SECRET])
    for text in (SECRET, f"{SECRET}, edited"):
        made = ok(site.post("/decide", json={"text": text, "author": "u17", "id": 5}))
        judge(site, made, "ok" if made["action"] == "withhold" else "toxic")
        ok(site.post("/reports", json={"decision_id": made["decision_id"], "reason": SECRET}))
    settled(site)
    assert risks(site, [SECRET]) != before
    assert on_disk(tmp_path) == database_url.startswith("sqlite")

    assert ok(site.post("/erasures", json={"author": "u17"})) == {"decisions": 2}
    assert rebuilt(site)["feedback_seen"] == 16
    assert risks(site, [SECRET]) == pytest.approx(before, abs=1e-6)
    assert not on_disk(tmp_path)
    assert ok(site.post("/erasures", json={"id": 5})) == {"decisions": 0}
    with site.replica.database.read() as connection:
        count = sa.select(sa.func.count()).select_from
        left = [
            connection.scalar(count(t))
            for t in (tables.snapshots, tables.reports, tables.reversals)
        ]
    assert left == [1, 0, 0]


def test_texts_expire_or_are_never_stored_and_labels_still_teach(site, tmp_path):
    control(site, retention_days=1)
    [old] = decide(site, [SECRET])
    assert privacy.expire(site.replica.database) == 0
    time.sleep(0.01)
    control(site, retention_days=0)
    eventually(lambda: case(site, old)["decision"]["text"] is None and not on_disk(tmp_path))
    new, again = (ok(site.post("/decide", json={"text": SECRET, "id": 1})) for _ in range(2))
    assert new == again
    assert (on_disk(tmp_path), ok(site.get("/queue"))["decisions"]) == (False, [])
    for made in (old, new):
        judge(site, made, "toxic")
    settled(site)
    assert risks(site, [SECRET])[0] > new["risk"]


def test_another_encoder_is_refused_until_the_loss_of_texts_is_accepted(serve, small_encoder):
    http, other = serve(), policies.load(Settings(encoder=str(small_encoder), backend="torch"))
    control(http, retention_days=0)
    teach(http)
    settled(http)
    with pytest.raises(TactfulError, match="16 labels whose texts are gone"):
        serve(other)
    assert settled(serve(other, accept_text_loss=True))["version"] == 2
