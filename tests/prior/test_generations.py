"""Each generation stays as it was released, and communities stay on theirs."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tactful import policies
from tactful.encoder import features
from tactful.prior import generations
from tactful.prior.generations import GENERATIONS
from tactful.settings import Settings
from tests.conftest import serving
from tests.prior import golden
from tests.servers import tactful
from tests.support import KIND, control, eventually, ok, post, rebuilt, risks, settled, teach

each_generation = pytest.mark.parametrize("generation", GENERATIONS, ids=lambda each: each.name)


@each_generation
def test_its_features_are_the_golden_ones(generation):
    expected = json.loads(golden.file_of(generation).read_text())
    for found, wanted in zip(golden.read(generation), expected, strict=True):
        assert found["tokens"] == wanted["tokens"]
        assert found.get("words") == wanted.get("words")
        np.testing.assert_allclose(found["rows"], wanted["rows"], atol=0.01, rtol=0.005)


@each_generation
def test_its_fingerprints_are_those_of_its_files(generation):
    for (name, profile), fingerprint in generation.fingerprints.items():
        settings = Settings(policy=name, profile=profile, prior=generation.name)
        assert policies.load(settings).fingerprint == fingerprint


@pytest.fixture
def third(monkeypatch):
    """Add a generation with another feature layout, and return the default policy."""

    def reversed_vector(encoded):
        rows = features.context(encoded)
        rows[:, :384] = rows[:, 383::-1]
        return rows

    def add():
        new = replace(GENERATIONS[-1], name="9.0.0", features=reversed_vector, feature_version=9)
        monkeypatch.setattr(generations, "GENERATIONS", [*GENERATIONS, new])
        return policies.load(Settings(device="cpu"))

    return add


def test_under_a_third_model_communities_stay_on_the_first_two_until_they_are_moved(
    policy, third, tmp_path
):
    first = policies.load(Settings(prior="0.1.0", device="cpu"))
    with serving(first, data_dir=tmp_path) as http:
        teach(http, "old")
        before = {"old": (settled(http, "old")["version"], risks(http, community="old"))}
    with serving(policy, data_dir=tmp_path) as http:
        teach(http)
        post(http, KIND[0], community="unlabelled")
        before["default"] = settled(http)["version"], risks(http)
        control(http, retention_days=0)
        eventually(lambda: not ok(http.get("/decisions"))["decisions"][0]["text"])
    with serving(third(), data_dir=tmp_path) as http:
        post(http, KIND[0], community="new")
        for name, (version, earlier_risks) in before.items():
            model = rebuilt(http, name)
            assert (model["version"], model["earlier_model"]) == (version, True)
            assert risks(http, community=name) == pytest.approx(earlier_risks, abs=1e-4)
        stay = [rebuilt(http, name)["earlier_model"] for name in ("unlabelled", "new")]
        assert stay == [True, False]
        assert ok(http.get("/model/upgrade?community=old"))["toxic"] == 8
        assert http.post("/model/upgrade", json={}).status_code == 409
        ok(http.post("/model/upgrade?community=old", json={}))
        moved = rebuilt(http, "old")
        assert (moved["earlier_model"], moved["feedback_seen"]) == (False, 16)


def test_the_command_moves_a_community_to_any_generation_and_back(serve, newest, tmp_path):
    http = serve(newest)
    teach(http)
    settled(http)
    for flags, is_earlier in (["--prior", "0.1.0"], True), ([], False):
        assert "Moving 1." in tactful("upgrade", "--data-dir", tmp_path, "--yes", *flags).stdout
        model = rebuilt(http)
        assert (model["earlier_model"], model["feedback_seen"]) == (is_earlier, 16)
        assert (post(http, KIND[0])["scores"] is None) == is_earlier


def test_a_change_of_profile_moves_no_community(policy, tmp_path):
    with serving(policy, data_dir=tmp_path) as http:
        teach(http)
        version, before = settled(http)["version"], risks(http)
    changed = policies.load(Settings(profile="multilingual", device="cpu"))
    with serving(changed, data_dir=tmp_path, profile="multilingual") as http:
        model = rebuilt(http)
        assert (model["version"], model["earlier_model"]) == (version, True)
        assert risks(http) == pytest.approx(before, abs=1e-4)


def test_a_limit_on_a_score_is_on_the_communitys_own_model(policy, newest, tmp_path):
    text = "You are a moron."
    old, new = (each.scorer(each.read([text])[0])["insult"] for each in (policy, newest))
    assert old + 0.1 < new
    rule = {"name": "Rude", "when": {"scores_over": {"insult": old + 0.05}}, "then": "review"}
    with serving(policy, data_dir=tmp_path) as http:
        ok(http.put("/rules", json={"rules": [rule]}))
        assert post(http, text)["rule"] is None
    with serving(newest, data_dir=tmp_path) as http:
        assert post(http, text)["rule"] is None
        assert ok(http.post("/rules/try", json={"rules": [rule]}))["rules"][0]["caught"] == 0
        ok(http.post("/model/upgrade", json={}))
        eventually(lambda: post(http, text)["rule"] == "Rude")
