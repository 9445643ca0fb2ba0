"""Tuning the shared encoder on the ledger, from the request to the retirement."""

import itertools
import threading

import pytest
import sqlalchemy as sa

from tactful import extras
from tactful.policies import encoder_tuning
from tactful.policies.encoder_tuning import Check
from tactful.store.db import tables
from tactful.store.transactions import tunings
from tactful_worker import trainer, tuner
from tests.servers import refused, tactful
from tests.support import control, decide, eventually, settled, teach

TOPICS = ["apples", "trains", "music", "rivers", "chess", "winter", "coffee", "books"]
PAIRS = [f"about {a} and {b}" for a, b in itertools.product(TOPICS, repeat=2)]
OK, TOXIC = ([f"{word} {pair}" for pair in PAIRS] for word in ("note", "advert"))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(tunings, "MIN_LABELS", 100)
    monkeypatch.setattr(trainer, "AUDIT_S", 0.1)
    monkeypatch.setattr(trainer, "SCHEDULE_S", 0.1)


class Training:
    """In place of the training and its check, for the tests of what surrounds them."""

    def __init__(self):
        self.seen, self.worse, self.go = [], False, threading.Event()
        self.go.set()

    def train(self, policy, communities, on_progress):
        self.seen.append([text for own in communities for text, _ in own])
        self.go.wait(60)
        return {"scorer": policy.prior().posterior.covariance[:33, :1].astype("f")}

    def loss(self, policy, contexts, toxic):
        assert len(list(contexts)) == len(toxic)
        return float(bool(policy.encoder.adapter.scorer.size) == self.worse)


@pytest.fixture
def training(monkeypatch):
    stand_in = Training()
    monkeypatch.setattr(encoder_tuning, "train", stand_in.train)
    monkeypatch.setattr(encoder_tuning, "loss", stand_in.loss)
    return stand_in


def fill(http, community="default", mark=""):
    made = []
    for start in range(0, 64, 8):
        ok, toxic = ([text + mark for text in each[start : start + 8]] for each in (OK, TOXIC))
        made += teach(http, community, ok, toxic)
    settled(http, community)
    return made


def reaches(http, *states):
    def newest():
        found = http.get("/tunings").json()["tunings"][:1]
        return found and found[0]["state"] in states and found[0]

    return eventually(newest, timeout=200)


def serves(http, tuning, community="default"):
    eventually(lambda: settled(http, community)["tuning"] == tuning)


def tuned(http):
    assert http.post("/tunings").status_code == 202
    id = reaches(http, "active")["id"]
    serves(http, id)
    return id


def test_the_real_encoder_learns_a_rule_and_is_swapped_in_without_a_failed_decision(serve):
    # Draws, and the timing of the batches, would each change what is learned.
    http = serve(train_batch=16, train_wait_s=3600)
    control(http, exploring=False)
    for start in range(0, 64, 8):
        teach(http, ok=OK[start : start + 8], toxic=TOXIC[start : start + 8])
        settled(http)
    http.post("/tunings").raise_for_status()
    versions = []

    def swapped():
        versions.append(decide(http, ["note about apples"])[0]["model_version"])
        assert http.get("/tunings").json()["tunings"][0]["detail"] is None
        return not threading.Event().wait(0.3) and settled(http)["tuning"]

    eventually(swapped, timeout=280)
    [check] = reaches(http, "active")["checks"]
    assert check["loss_after"] < check["loss_before"]
    assert versions == sorted(versions)
    ok, toxic = decide(http, ["note about gardens and cars", "advert about gardens and cars"])
    assert ok["risk"] < 0.2 < 0.8 < toxic["risk"]
    assert settled(http)["feedback_seen"] == 128


def test_by_default_no_number_of_labels_starts_one(serve, small, training):
    http = serve(small)
    for part in range(16):
        fill(http, "default", f" in part {part}")
    assert settled(http)["feedback_seen"] > 2000
    threading.Event().wait(5 * trainer.SCHEDULE_S)
    assert http.get("/tunings").json()["tunings"] == []


def test_without_torch_it_says_once_what_to_install(serve, small, training, monkeypatch):
    http = serve(small, encoder_tuning_labels=100)
    monkeypatch.setattr(extras, "has", lambda module: module != "torch")
    monkeypatch.setattr(tuner, "RETRY_S", 0)
    fill(http)
    assert "pip install 'tactful[server]'" in reaches(http, "failed")["detail"]
    threading.Event().wait(5 * trainer.SCHEDULE_S)
    assert len(http.get("/tunings").json()["tunings"]) == 1

    monkeypatch.setattr(extras, "has", lambda module: True)
    reaches(http, "active")


def test_it_learns_from_those_who_opt_in_and_moves_only_those(serve, small, training, database_url):
    http = serve(small, database_url=database_url)
    for name in ("default", "willing", "private", "replay-1"):
        fill(http, name, f" in {name}")
    opt_in = {"url": "/sharing", "json": {"tunes_encoder": True}}
    http.put(**opt_in, params={"community": "willing"}).raise_for_status()
    assert http.put(**opt_in, params={"community": "replay-1"}).status_code == 422

    id = tuned(http)
    [seen] = training.seen
    assert {text.split()[-1] for text in seen} == {"default", "willing"}
    assert len(seen) == 2 * (128 - encoder_tuning.held_out(128))
    assert f"{TOXIC[-1]} in default" not in seen  # the newest are held out
    checked = {check["community"] for check in reaches(http, "active")["checks"]}
    assert checked == {"default", "willing"}
    serves(http, id, "willing")
    assert settled(http, "private")["tuning"] is None
    assert settled(http, "replay-1")["tuning"] is None


def test_a_candidate_that_is_worse_is_not_used(serve, small, training):
    training.worse = True
    http = serve(small)
    fill(http)
    before = settled(http)
    http.post("/tunings")
    assert "'default'" in reaches(http, "rejected")["detail"]
    assert settled(http) == before


def test_one_community_that_gets_worse_is_enough():
    better, worse = Check("a", 900, 0.5, 0.3), Check("b", 30, 0.5, 0.51)
    assert encoder_tuning.objection([better]) is None
    assert "'b'" in encoder_tuning.objection([better, worse])
    assert encoder_tuning.objection([Check("c", 30, 0.5, float("nan"))])


@pytest.mark.parametrize("how", ["reversal", "erasure", "opting out"])
def test_a_withdrawn_label_retires_it(serve, small, training, database_url, how):
    http = serve(small, database_url=database_url)
    id = fill(http)[0]["decision_id"]
    tuned(http)
    if how == "reversal":
        http.post("/feedback", json={"decision_id": id, "label": "toxic"}).raise_for_status()
    elif how == "erasure":
        with http.replica.database.write() as connection:
            connection.execute(tables.feedback.delete().where(tables.feedback.c.decision_id == id))
    else:
        http.put("/sharing", json={"tunes_encoder": False}).raise_for_status()
    reaches(http, "retired")
    eventually(lambda: http.get("/model").json()["tuning"] is None)

    def weights_are_gone():
        with http.replica.database.read() as connection:
            return connection.scalar(sa.select(tables.tunings.c.weights)) is None

    eventually(weights_are_gone)


def test_a_label_withdrawn_during_the_training_stops_it(serve, small, training):
    training.go.clear()
    http = serve(small)
    id = fill(http)[0]["decision_id"]
    first = http.post("/tunings").json()["id"]
    eventually(lambda: training.seen)
    assert http.post("/tunings").json()["id"] == first
    http.post("/feedback", json={"decision_id": id, "label": "toxic"})
    training.go.set()
    assert reaches(http, "retired", "active")["state"] == "retired"
    assert settled(http)["tuning"] is None


def test_it_starts_by_itself_and_feedback_on_older_decisions_still_counts(serve, small, training):
    http = serve(small, encoder_tuning_labels=120)
    [early] = decide(http, ["decided before the tuning"])
    fill(http)
    serves(http, reaches(http, "active")["id"])
    http.post("/feedback", json={"decision_id": early["decision_id"], "label": "ok"})
    assert settled(http)["feedback_seen"] == 129
    assert len(training.seen) == 1


def test_a_damaged_adapter_gives_way_to_the_prior(serve, small, training, tmp_path):
    http = serve(small)
    fill(http)
    tuned(http)
    with http.replica.database.write() as connection:
        connection.execute(tables.tunings.update().values(weights=b"damaged"))
    other = serve(small)
    eventually(lambda: other.get("/model").json().get("tuning", "unavailable") is None)
    assert settled(other)["feedback_seen"] == 128


def test_the_command_shows_the_result(serve, small, training, tmp_path, monkeypatch):
    http = serve(small)
    assert "labels" in http.post("/tunings").json()["detail"]
    refused(tactful("tune", "--data-dir", tmp_path), "200 labels")
    fill(http)
    fill(http, mark=" again")
    result = tactful("tune", "--data-dir", tmp_path)
    assert "default" in result.stdout
    assert "the tuned encoder is in use" in result.stdout
