"""These tests call the routes as a site does."""

import dataclasses
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from tactful import policies
from tactful.process import logs
from tactful.settings import Settings
from tactful.store.db import tables
from tests.conftest import serving
from tests.support import KIND, RUDE, decide, eventually, settled, teach, watch

ADDED = {"scores", "category", "urgent", "rule", "part"}
FIELDS = {
    "decision_id",
    "action",
    "risk",
    "uncertainty",
    "propensity",
    "explored",
    "review",
    "policy",
    "model_version",
}


def one(http, action, community="default"):
    [made] = decide(http, [KIND[0] if action == "publish" else RUDE[0]], community)
    assert made["action"] == action
    return made["decision_id"]


def send(http, decision_id, **verdict):
    answer = http.post("/feedback", json={"decision_id": decision_id, **verdict})
    return answer.json()["status"]  # Both a receipt and a problem have a status.


def test_a_decision_is_committed_before_it_is_answered(serve, database_url):
    http = serve(database_url=database_url)
    text = "Robert'); DROP TABLE decisions; -- 100% 日本 😀"
    decision = http.post("/decide", json={"text": text, "author": "a1"}).json()
    assert decision.keys() == FIELDS | {"shadow_action", "reason", "decided_by"} | ADDED
    assert (decision["policy"], decision["model_version"]) == ("laplace", 0)
    with http.replica.database.read() as connection:
        [row] = connection.execute(tables.decisions.select())
    assert (row.id, row.text, row.author) == (decision["decision_id"], text, "a1")


def test_the_same_id_and_text_gets_the_first_decision(serve, database_url):
    http = serve(database_url=database_url)
    comment = {"text": "hello", "id": "41"}
    first, twin = http.post("/decide/batch", json={"comments": [comment] * 2}).json()["decisions"]
    teach(http)
    settled(http)
    assert twin == first == http.post("/decide", json=comment | {"id": 41}).json()
    for change in [{"text": "hello, edited"}, {"community": "other"}, {"id": None}]:
        assert (
            http.post("/decide", json=comment | change).json()["decision_id"]
            != first["decision_id"]
        )


def test_posting_again_buys_no_second_draw(serve, small_encoder):
    http = serve(
        policies.load(Settings(encoder=str(small_encoder), backend="torch", exploration=1))
    )
    watch(http, "again")
    texts = [f"comment {n}" for n in range(40)]
    first = [d["action"] for d in decide(http, texts, "again")]
    assert set(first) == {"publish", "withhold"}
    again = decide(http, [f" {text}\n".replace(" ", "  ") for text in texts], "again")
    assert {made["action"] for made in again} == {"withhold"}


def test_each_community_learns_its_own_rules(http):
    teach(http, "polite")
    for _ in range(3):  # These labels also contradict the background data.
        teach(http, "contrary", ok=RUDE, toxic=KIND)
    assert settled(http, "polite") | {"version": 1} == {
        "earlier_model": False,
        "community": "polite",
        "version": 1,
        "policy": "laplace",
        "feedback_seen": 16,
        "pending": 0,
        "pending_erasures": 0,
        "pending_rebuild": False,
        "tuning": None,
        "warnings": [],
    }
    settled(http, "contrary")
    texts = ["You are such a stupid loser.", "Thanks, what a lovely article."]
    comments = [{"text": t, "community": c} for t in texts for c in ("polite", "contrary")]
    risks = [
        d["risk"]
        for d in http.post("/decide/batch", json={"comments": comments}).json()["decisions"]
    ]
    assert [risk > 0.5 for risk in risks] == [True, False, False, True]


def test_abuse_in_the_last_paragraph_of_a_long_text_counts(http):
    for _ in range(3):
        teach(http, "long")
    settled(http, "long")
    essay = "\n\n".join([" ".join(KIND[:4]), " ".join(KIND[4:])] * 25)
    kind, rude = decide(
        http, [essay, essay + "\n\nYou are a worthless, stupid piece of trash."], "long"
    )
    assert kind["risk"] < 0.33 < 0.7 < rude["risk"]


def test_repeats_reversals_and_rewards_after_labels(serve, database_url):
    http = serve(database_url=database_url)
    id = one(http, "publish")
    verdicts = [
        {"reward": 1},
        {"reward": 1.0},
        {"reward": -0.5},
        {"label": "ok"},
        {"label": "ok"},
        {"reward": -0.5},
    ]
    statuses = [send(http, id, **verdict) for verdict in verdicts]
    assert statuses == ["accepted", "unchanged", "replaced", "replaced", "unchanged", "ignored"]
    assert settled(http)["feedback_seen"] == 1


def test_a_withheld_comment_teaches_by_label_and_not_by_reward(http):
    def risk():
        return decide(http, [RUDE[0]], "withheld")[0]["risk"]

    id, before = one(http, "withhold", "withheld"), risk()
    assert send(http, id, reward=1) == 422
    send(http, id, reward=0.5)
    assert settled(http, "withheld")["feedback_seen"] == 1
    assert risk() == before
    send(http, id, label="ok")
    assert settled(http, "withheld")["feedback_seen"] == 1
    assert risk() < before


def test_a_reward_is_read_by_the_table_in_force_at_the_decision(http):
    before, params = one(http, "publish", "strict"), {"community": "strict"}
    table = {"published_ok": 2, "published_toxic": -1, "withheld": 0}
    assert http.put("/rewards", params=params, json=table | {"withheld": 5}).status_code == 422
    http.put("/rewards", params=params, json=table).raise_for_status()
    assert http.get("/rewards", params=params).json() == table
    after = one(http, "publish", "strict")
    assert [send(http, before, reward=2), send(http, before, reward=1)] == [422, "accepted"]
    assert [send(http, after, reward=1), send(http, after, reward=2)] == [422, "accepted"]


def test_a_feedback_batch_is_all_or_nothing(serve, database_url):
    http = serve(database_url=database_url)
    id = one(http, "publish")
    for bad, status in [
        ({"decision_id": "nope", "label": "ok"}, 404),
        ({"decision_id": id, "reward": 7}, 422),
    ]:
        items = [{"decision_id": id, "label": "ok"}, bad]
        assert http.post("/feedback/batch", json={"feedback": items}).status_code == status
    assert settled(http)["feedback_seen"] == 0


def test_feedback_waits_for_a_full_batch_and_survives_a_restart(policy, tmp_path):
    with serving(policy, data_dir=tmp_path, train_batch=20, train_wait_s=3600) as http:
        teach(http)
        assert http.get("/model").json()["pending"] == 16
        teach(http)
        eventually(lambda: http.get("/model").json()["pending"] == 12)
    with serving(policy, data_dir=tmp_path) as http:
        model = settled(http)
    assert (model["version"], model["feedback_seen"]) == (2, 32)


def test_a_restart_with_another_encoder_keeps_what_was_learned(policy, small_encoder, tmp_path):
    small = policies.load(Settings(encoder=str(small_encoder), backend="torch"))
    # What a label teaches depends on whether its comment was published, so none is left to chance.
    small._config = dataclasses.replace(small._config, exploration=1e9)
    with serving(small, data_dir=tmp_path) as http:
        watch(http)
        assert {each["action"] for each in teach(http, ok=RUDE, toxic=KIND)} == {"publish"}
        settled(http)
    with serving(policy, data_dir=tmp_path) as http:
        rude, kind = decide(http, [RUDE[0], KIND[0]])
    assert rude["risk"] < 0.4 < 0.6 < kind["risk"]


def test_a_community_that_left_memory_comes_back_as_it_was(serve):
    http = serve(model_memory_mb=2)
    teach(http, "first")
    version = settled(http, "first")["version"]
    for name in "abc":
        decide(http, ["hello"], name)
    assert http.replica.models.communities(["first"]) == []
    assert decide(http, ["hello"], "first")[0]["model_version"] == version


def test_concurrent_callers_share_batches_and_get_their_own_answers(serve):
    http = serve()
    texts = [f"comment {n} " * (1 + n % 9) for n in range(96)]
    with ThreadPoolExecutor(24) as pool:
        ids = list(
            pool.map(lambda t: http.post("/decide", json={"text": t}).json()["decision_id"], texts)
        )
    with http.replica.database.read() as connection:
        stored = dict(connection.execute(sa.select(*tables.decisions.c["id", "text"])).all())
    assert [stored[id] for id in ids] == texts
    assert http.replica.metrics.registry.get_sample_value("tactful_batch_size_count") < 96


def test_metrics_count_the_loop_under_bounded_labels(serve):
    http = serve()
    made = teach(http)
    version = settled(http)["version"]
    decide(http, ["hello"], "secret-club")
    http.get("/secret-path")
    text = http.get("/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def total(name):
        values = [s.value for s in samples if s.name == f"tactful_{name}"]
        assert values, name
        return sum(values)

    assert "secret" not in text
    assert (total("decisions_total"), total("batch_size_sum"), total("queue_depth")) == (17, 17, 0)
    assert 0 <= total("explored_total") - sum(d["explored"] for d in made) <= 1
    assert (total("model_version"), total("errors_total")) == (version, 1)
    earned = [
        0.5 if d["action"] == "withhold" else 1 if i < 8 else -0.5 for i, d in enumerate(made)
    ]
    assert (total("reward_earned"), total("reward_decisions")) == (sum(earned), 16)
    for name in ["model_age_seconds", "request_seconds_sum"]:
        assert total(name) > 0
    value = http.replica.metrics.registry.get_sample_value
    eventually(lambda: value("tactful_feedback_lag_seconds_count") == 16)
    assert value("tactful_update_seconds_count", {"kind": "batch"}) == version


def test_a_logged_failure_has_its_place_and_not_its_message():
    with pytest.raises(ValueError) as caught:
        int("private words")
    record = logging.makeLogRecord({"msg": "failed", "exc_info": (ValueError, caught.value, None)})
    line = logs.JsonLines().format(record)
    assert "private" not in line
    assert json.loads(line)["at"][0].startswith("test_service.py:")


def test_the_api_describes_itself(http):
    paths = http.get("/openapi.json").json()["paths"]
    assert {"/decide", "/decide/batch", "/feedback", "/feedback/batch", "/model"} <= paths.keys()
    assert [http.get(path).status_code for path in ("/docs", "/healthz", "/readyz")] == [200] * 3
