import csv
import json
import math
import re

import pytest

from tactful.labelled import Labelled
from tactful.settings import Settings
from tactful_replay.runs import Run, Step
from tactful_replay.study import claims, hyperparameters, intervals
from tactful_replay.study.arms import Arm, Task
from tactful_replay.study.records import RunLog
from tests.servers import refused, tactful
from tests.support import KIND, RUDE


def run(seed, regret, published=50):
    return Run(seed, None, [Step(100, 30, published, 5, 100 * regret, n) for n in (1, 2)])


def runs(*regrets, published=50):
    return [run(seed, regret, published) for seed, regret in enumerate(regrets)]


def test_differences_are_paired_by_seed():
    gap = intervals.difference(runs(0.1, 0.5, 0.3, 0.9), runs(0.2, 0.7, 0.6)[::-1])
    assert (gap.mean, gap.seeds) == (pytest.approx(-0.2), 3)
    assert gap.high - gap.mean == pytest.approx(4.3027 * 0.1 / math.sqrt(3), rel=1e-3)
    assert intervals.difference(runs(0.1), runs(0.9)).high == math.inf


def test_a_claim_holds_only_where_its_interval_says_so():
    main = {
        "greedy": runs(0.30, 0.31, 0.32, published=1),
        "epinet": runs(0.20, 0.22, 0.21),
        "dropout": runs(0.1, 0.5, 0.3),
        "last-la": runs(0.40, 0.42, 0.41),
    }
    found = claims.findings({"task": main}, {"task": {"greedy": runs(0.5, 0.52, 0.51)}})
    assert {each.what: each.verdict for group in found.values() for each in group} == {
        "dropout less greedy": "not shown",
        "last-la less greedy": "reversed",
        "epinet less greedy": "held",
        "share of greedy runs": "held",
        "last-la less epinet": "reversed",
        "greedy, pretrained less scratch": "held",
    }


def test_the_search_takes_the_widest_laplace_prior_that_is_not_clearly_worse(tmp_path):
    settings = Settings(policy="last-la", preset="paper", noise_variance=0.01)
    arm = Arm(Task("toxic", Labelled(["a"], [True], [])), settings, 2, 100, range(3))
    records = RunLog(tmp_path / "records.jsonl")
    regrets = {1e-4: (0.20, 0.21, 0.22), 1e-3: (0.23, 0.20, 0.21)}
    for point in hyperparameters.candidates(arm):
        for each in runs(*regrets.get(point["prior_variance"], (0.30, 0.32, 0.31))):
            records.add(arm.changed(**point), each, 1)
    assert hyperparameters.choose(arm, records) == {"prior_variance": 1e-3}


def test_a_study_searches_resumes_and_reports(tmp_path, tiny_gpt2):
    task = tmp_path / "<b>$forum.csv"
    with task.open("w", newline="") as file:
        csv.writer(file).writerows([(text, int(text in RUDE)) for text in KIND + RUDE])
    arguments = (
        f"study --tasks {task} --out {tmp_path} --language-model {tiny_gpt2} --sizes scratch "
        "--tune head --epochs 1 --policies laplace,greedy,dropout --seeds 2 --steps 2 --batch 4 "
        "--tuning-seeds 1 --tuning-steps 1"
    ).split()
    path = tmp_path / "records.jsonl"

    def records():
        return [json.loads(line) for line in path.read_text().splitlines() if line.endswith("]}")]

    assert "time is up" in tactful(*arguments, "--minutes", 0).stderr
    first = tactful(*arguments)
    assert first.stdout.strip() == str(tmp_path / "report.html"), first.stderr
    assert re.search(r"about \d+:\d\d:\d\d left", first.stderr)
    whole = records()
    assert {r["seed"] for r in whole if len(r["steps"]) == 1} == {hyperparameters.FIRST_SEED}
    assert {r["seed"] for r in whole if len(r["steps"]) == 2} == {0, 1}
    assert len({(r["arm"], r["seed"]) for r in whole}) == len(whole)
    streams = {(r["seed"], *(step["toxic"] for step in r["steps"])) for r in whole}
    assert len(streams) == 3  # a seed gives every policy the same comments

    path.write_bytes(path.read_bytes()[:-20])  # killed while writing the last run
    assert "[1/1]" in tactful(*arguments).stderr
    assert [r["steps"] for r in records()] == [r["steps"] for r in whole]

    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 6
    assert "&lt;b&gt;$forum" in page
    assert not any(part in page for part in ["<b>", "href=", "not done"])


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--policies", "no policy 'x'"),
        ("--ablations", "no ablation 'x'"),
        ("--tasks", "neither"),
        ("--tune", "TACTFUL_TUNE"),
    ],
)
def test_a_wrong_name_is_refused_before_any_run(flag, cause):
    refused(tactful("study", flag, "x"), cause)
