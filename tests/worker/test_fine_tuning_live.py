"""The fine-tuning policies in the service: hot-swapped weights, checkpoints and memory."""

import os

import pytest

from tactful import policies
from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful.store import snapshots
from tactful.store.db.database import Database
from tactful.store.snapshots import Snapshots
from tests.conftest import serving
from tests.support import KIND, RUDE, decide, eventually, settled, teach


@pytest.fixture
def load(tiny_gpt2, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_IN_SQL", 0)
    quick = {
        "tune": "all",
        "epochs": 30,
        "learning_rate": 0.003,
        "regularisation": 1,
        "prior_variance": 0.1,
        "noise_variance": 0.1,
    }
    return lambda name: policies.load(Settings(policy=name, language_model=str(tiny_gpt2), **quick))


def files(folder):
    return sorted(
        folder.glob("checkpoints/*.safetensors"), key=lambda path: path.stat().st_mtime_ns
    )


def risks(http, community="default"):
    return [decision["risk"] for decision in decide(http, KIND + RUDE, community)]


def separates(found):
    return sum(found[8:]) / 8 - sum(found[:8]) / 8


@pytest.mark.parametrize("name", policies.PAPER)
def test_each_learns_and_old_checkpoints_are_pruned(serve, load, tmp_path, name):
    http = serve(load(name))
    assert separates(risks(http)) == pytest.approx(0)
    for _ in range(4):
        teach(http)
        model = settled(http)
    assert (model["policy"], model["version"], model["feedback_seen"]) == (name, 4, 64)
    assert separates(risks(http)) > 0.3
    eventually(lambda: len(files(tmp_path)) == snapshots.KEPT)


def test_a_reversal_is_rebuilt_as_if_the_first_label_never_came(serve, load):
    policy = load("greedy")
    policy.rebuild_wait_per_row_s = 0
    http = serve(policy, rebuild_wait_s=0)
    [wrong] = teach(http, "reversed", ok=[], toxic=KIND[:1])
    settled(http, "reversed")
    http.post("/feedback", json={"decision_id": wrong["decision_id"], "label": "ok"})
    teach(http, "right", ok=KIND[:1], toxic=[])
    eventually(lambda: settled(http, "reversed")["version"] == 3 and settled(http, "right"))
    # Whichever action was drawn, the output for publishing saw one comment, once, as ok.
    assert risks(http, "reversed")[0] == pytest.approx(risks(http, "right")[0], abs=0.15)
    assert risks(http, "reversed")[0] < 0.3


def test_memory_holds_only_as_many_communities_as_fit(serve, load):
    http = serve(load("epinet"), model_memory_mb=1)
    names = [f"forum-{n}" for n in range(12)]
    comments = [{"text": "hello", "community": name} for name in names]
    assert len(http.post("/decide/batch", json={"comments": comments}).json()["decisions"]) == 12
    models = http.replica.models
    assert len(models.communities(names)) == 2**20 // http.replica.policy.prior().nbytes < 12


def test_a_lost_checkpoint_is_rebuilt_and_an_orphan_is_swept(load, tmp_path):
    with serving(load("last-la"), data_dir=tmp_path) as http:
        teach(http)
        settled(http)
        before = risks(http)
    [lost] = files(tmp_path)
    orphan = lost.rename(lost.with_stem("orphan"))
    os.utime(orphan, (0, 0))
    with serving(load("last-la"), data_dir=tmp_path) as http:
        assert settled(http)["version"] == 2
        assert risks(http) == pytest.approx(before, abs=1e-3)
    assert not orphan.exists()


def test_processes_must_share_the_data_folder(load, postgres_url, tmp_path):
    database, policy = Database(Settings(database_url=postgres_url)), load("greedy")
    for _ in range(2):
        Snapshots(database, policy, tmp_path / "shared")
    with pytest.raises(TactfulError, match="one shared TACTFUL_DATA_DIR"):
        Snapshots(database, policy, tmp_path / "own")


def test_a_worker_fine_tunes_gpt2_and_a_replica_swaps_it_in(
    launch, postgres_url, redis_server, tmp_path
):
    variables = {
        "TACTFUL_DATABASE_URL": postgres_url,
        "TACTFUL_REDIS_URL": redis_server.url,
        "TACTFUL_POLICY": "last-la",
        "TACTFUL_TRAIN_BATCH": "16",
    }
    replica, _ = (
        each.ready() for each in [launch(role, **variables) for role in ("serve", "worker")]
    )
    for _ in range(3):
        teach(replica.http)
    assert settled(replica.http)["version"] == 3
    assert separates(risks(replica.http)) > 0.1
    assert files(tmp_path / "data")[-1].stat().st_size > 4 * 7e6  # the top block
