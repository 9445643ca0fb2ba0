import csv
import hashlib
import io
import json
import socket
from contextlib import closing

import pyarrow
import pyarrow.parquet
import pytest

from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful_replay import results, runs
from tactful_replay.local import ContextCache
from tactful_replay.remote import Service
from tactful_replay.tasks import REVISIONS
from tests.servers import mock_server, refused, tactful
from tests.support import KIND, RUDE, settled

ROWS = [(f"{text} #{n}", int(text in RUDE)) for n in range(12) for text in KIND + RUDE]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "[b]$comments$.csv"
    with path.open("w", newline="") as out:
        csv.writer(out).writerows([("text", "label"), *ROWS])
    return path


class PublishesAll:
    community = None

    def decide(self, texts):
        return ["publish"] * len(texts)

    def learn(self, rewards):
        self.rewards = rewards
        return 0


def test_regret_is_the_clairvoyants_reward_less_the_one_earned():
    data, player = Labelled(list("abcd"), [True, False, False, False], []), PublishesAll()
    played = [
        runs.Run(seed, None, runs.play(player, data, [rows]))
        for seed, rows in enumerate([[1, 2], [0, 3]])
    ]
    summary = results.summary("task", "policy", played)
    assert player.rewards == [-0.5, 1]
    assert (summary["regret"], summary["stderr"], summary["publish_rate"]) == (
        0.25,
        pytest.approx(0.25),
        1,
    )
    assert summary["baselines"] == {"always publish": 0.25, "always withhold": 0.375}


def test_a_stream_draws_without_replacement_by_seed():
    batches = runs.stream(100, seed=1, steps=3, batch=32)
    assert len({row for batch in batches for row in batch}) == 96
    assert batches == runs.stream(100, 1, 3, 32) != runs.stream(100, 2, 3, 32)


def test_features_are_cached_on_disk(policy, tmp_path, monkeypatch):
    first = ContextCache(policy, tmp_path)([KIND[0], RUDE[0], KIND[0]])
    monkeypatch.setattr(policy, "read", None)
    [again] = ContextCache(policy, tmp_path)([RUDE[0]])
    assert again.tolist() == first[1].tolist()


def test_a_file_replays_in_process_reproducibly_with_a_plot(file, tmp_path):
    arguments = ["replay", file, "--seeds", 3, "--batch", 8, "--prior", "none"]
    printed = json.loads(tactful(*arguments, "--json").stdout)
    shown = tactful(*arguments, "--out", tmp_path / "out")
    saved = json.loads((tmp_path / "out/replay.json").read_text())
    assert printed["regret"] == saved["regret"] < min(printed["baselines"].values()) / 2
    assert printed["regret_last_quarter"] < printed["regret_first_quarter"]
    assert f"{printed['regret']:.3f} ± {printed['stderr']:.3f}" in shown.stdout
    assert file.name in shown.stdout
    assert "too few comments for 100 steps of 8: playing all, in 24" in shown.stderr
    assert (tmp_path / "out/regret.png").read_bytes().startswith(b"\x89PNG")


def test_each_live_run_has_a_new_community(serve, file):
    http = serve(admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    arguments = ["replay", file, "--url", http.base_url, "--steps", 3, "--seeds", 2, "--json"]
    refused(tactful(*arguments), "TACTFUL_KEY")
    refused(tactful(*arguments, "--policy", "greedy", TACTFUL_KEY="sesame"), "runs laplace")
    played = json.loads(tactful(*arguments, "--keep", TACTFUL_KEY="sesame").stdout)["runs"]
    assert [settled(http, run["community"])["feedback_seen"] for run in played] == [96, 96]
    assert settled(http)["feedback_seen"] == 0


def test_an_address_that_is_not_tactful(file):
    with mock_server(lambda _: (200, {}, b"<html>")) as url:
        refused(tactful("replay", file, "--url", url), "not as Tactful does")


def test_an_address_where_nothing_listens():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with (
            closing(Service(f"user:secret@{address}", None)) as service,
            pytest.raises(TactfulError, match=f"^cannot reach http://{address}: .*refused"),
        ):
            service.policy()


def test_a_busy_service_is_retried_only_once_it_has_answered():
    busy, ready = (503, {}, b'{"detail": "busy"}'), (200, {}, b'{"policy": "laplace"}')
    answers = [busy, ready, busy, busy, ready]
    with mock_server(lambda _: answers.pop(0)) as url, closing(Service(url, None)) as service:
        with pytest.raises(TactfulError, match=f"^{url} answered /model with 503: busy$"):
            service.policy()
        assert [service.policy(), service.policy(), answers] == ["laplace", "laplace", []]


def parquet(**columns):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), out)
    return out.getvalue()


TWEETS = parquet(text=["a", "b", " ", "c"], label=[1, 0, 1, 0])
HUB = {
    "ucberkeley-dlab/measuring-hate-speech/data/train": parquet(
        text=["a", "a", "b"], comment_id=[1, 1, 2], hate_speech_score=[0.6, 0.6, 0.5]
    ),
    **{f"stanfordnlp/imdb/plain_text/{split}": TWEETS for split in ("train", "test")},
    **{
        f"cardiffnlp/tweet_eval/{task}/{split}": TWEETS
        for task in ("hate", "offensive")
        for split in ("train", "validation", "test")
    },
}


def hub(path):
    repository, _, rest = path.removeprefix("/datasets/").partition("/resolve/")
    revision, _, file = rest.partition("/")
    name = f"{repository}/{file}".removesuffix("-00000-of-00001.parquet")
    if name not in HUB or revision != REVISIONS[repository]:
        return 404, {}, b""
    return 200, {"ETag": hashlib.sha1(HUB[name]).hexdigest(), "X-Repo-Commit": revision}, HUB[name]


@pytest.mark.parametrize(
    ("task", "comments", "toxic"),
    [("toxic", 2, 1), ("imdb", 6, 4), ("offensive", 9, 3), ("hate", 9, 3)],
)
def test_tasks_are_downloaded_once(task, comments, toxic, tmp_path):
    for answer in (hub, lambda _: (404, {}, b"")):
        with mock_server(answer) as url:
            # The wrong policy ends the command once the task is read.
            result = tactful(
                "replay", task, "--policy", "none", HF_ENDPOINT=url, HF_HUB_CACHE=str(tmp_path)
            )
        assert f"{comments} comments from" in result.stderr
        assert f", {toxic} toxic" in result.stderr


def test_a_task_that_cannot_be_downloaded(tmp_path):
    with mock_server(lambda _: (404, {}, b"")) as url:
        refused(
            tactful("replay", "hate", HF_ENDPOINT=url, HF_HUB_CACHE=str(tmp_path)), "--data-dir"
        )
