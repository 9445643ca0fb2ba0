"""`tactful report`, and replay with a real site's scarce labels."""

import json

import numpy as np
import pytest

from tactful import labelled
from tactful.bandit.estimates import Log, off_policy
from tactful.bandit.rewards import Rewards
from tactful_replay import runs
from tactful_replay.remote import RemotePlayer, Service
from tactful_replay.report import counterfactual
from tactful_replay.scarce import Moderated, Scarcity
from tests.servers import refused, tactful
from tests.support import DATA, KIND, RUDE, control, needs_data


def test_off_policy_intervals_cover_the_truth_under_a_wrong_model():
    rng, covered, errors = np.random.default_rng(0), [], []
    for _ in range(200):
        risk = rng.random(2000)
        toxic, chance = rng.random(2000) < risk**3, np.clip(2.5 - 4 * risk, 0, 1)
        stake = (risk < 0.55) * 1.0
        found = off_policy(Log(risk, toxic, rng.random(2000) < chance, chance), 0 * stake, stake)
        covered.append(found.low <= (stake * toxic).mean() <= found.high)
        errors.append(found.value - (stake * toxic).mean())
    assert np.mean(covered) > 0.92  # two standard errors under 95%
    assert abs(np.mean(errors)) < 0.001 < found.high - found.low < 0.04

    everything = off_policy(Log(risk, toxic, chance > 0.5, chance), 0 * risk, 0 * risk + 1)
    assert everything.unsupported >= (chance == 0).mean()
    assert everything.low < toxic.mean() < everything.high


@needs_data
def test_estimates_from_the_log_hold_the_truth_of_a_replay(http, policy):
    data, service = labelled.read(DATA / "tasks/offensive.csv"), Service(str(http.base_url), None)
    player, batches = RemotePlayer(service), runs.stream(len(data.texts), 0, 12, 32)
    control(http, player.community, exploration=2, audit_share=0)
    steps = runs.play(player, data, batches)
    database = http.replica.database
    history = counterfactual.LoggedDecisions.load(database, player.community, 1)
    truth = dict(
        zip(player._ids, [data.toxic[row] for rows in batches for row in rows], strict=True)
    )
    toxic = [truth[id] for id in history.ids]

    found = counterfactual.compare(history, [0.2, 0.45], policy, database)["policies"]
    logged = found["as logged"]["regret"]
    assert logged["low"] <= sum(step.regret for step in steps) / len(toxic) <= logged["high"]
    for threshold in (0.2, 0.45):
        actions = np.where(history.log.risk < threshold, "publish", "withhold")
        regret = np.mean([Rewards().regret(*each) for each in zip(actions, toxic, strict=True)])
        own = found[f"publish below {threshold}"]
        assert own["regret"]["low"] <= regret <= own["regret"]["high"]
        assert own["toxic_published"]["high"] - own["toxic_published"]["low"] < 0.1
    assert found["candidate: laplace"]["regret"]["value"] == pytest.approx(
        logged["value"], abs=0.05
    )


def test_a_report_on_a_file(tmp_path):
    rows = [*((t, 0) for t in KIND * 4), *((t, 1) for t in RUDE * 2)]
    rows += [(f"I have a spare watch for sale, {n}0 dollars", 1) for n in range(32)]
    rows += [(f"<script>idiot {n}</script> you stupid moron", n % 2) for n in range(12)]
    file, out = tmp_path / "past.jsonl", tmp_path / "report.html"
    file.write_text("\n".join(json.dumps({"text": text, "label": label}) for text, label in rows))
    found = json.loads(tactful("report", file, "--out", out, "--json").stdout)
    assert found["learned"]["cost"] < found["prior"]["cost"]
    rates = [row["publish_rate"] for row in found["trade_off"]]
    assert rates == sorted(rates, reverse=True)
    page = out.read_text()
    assert (page.count("<svg"), "<script" in page, "&lt;script" in page) == (3, False, True)
    refused(tactful("report"), "FILE or --logged")


class Recorder:
    community = None

    def __init__(self):
        self.decided, self.labels = 0, []

    def decide(self, texts):
        self.decided += len(texts)
        return ["publish"] * len(texts)

    def doubts(self):
        return [(0.5 if n % 10 == 0 else 0.01, False) for n in range(self.decided)][-20:]

    def label(self, labels):
        self.labels += [(n, toxic, self.decided) for n, toxic in labels.items()]
        return len(self.labels)


@pytest.mark.parametrize(("pick", "doubtful"), [("queue", 0.82), ("random", 0.1)])
def test_scarce_labels_are_few_late_and_sometimes_wrong(pick, doubtful):
    recorder, data = Recorder(), labelled.Labelled(["x"] * 4000, [False] * 4000, [])
    player = Moderated(recorder, data.toxic, Scarcity(0.1, 10, 0.2, pick), 0)
    runs.play(player, data, runs.stream(4000, 0, 200, 20))
    places, said, when = np.array(recorder.labels).T
    assert len(set(places)) == len(places) == 380
    assert (when - places).min() > 10 * 20
    assert said.mean() == pytest.approx(0.2, abs=0.05)
    assert (places % 10 == 0).mean() == pytest.approx(doubtful, abs=0.06)
