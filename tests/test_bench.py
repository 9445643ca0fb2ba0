import json
import sys

import pytest

from tactful.errors import TactfulError
from tactful_replay.bench import peers
from tests.support import DATA, needs_data, tactful

SHORT = ["--data-dir", DATA / "tasks", "--seeds", 2, "--steps", 8, "--json"]


@needs_data
def test_the_bench_plays_the_streams_of_replay():
    bench = json.loads(
        tactful("bench", "regret", "--tasks", "offensive", "--no-peers", *SHORT).stdout
    )
    replay = json.loads(tactful("replay", "offensive", *SHORT).stdout)
    regrets = {name: figures["regret"] for name, figures in bench["offensive"].items()}
    assert regrets.pop("Tactful") == replay["regret"]
    constant = sorted(regrets.pop(f"always {action}") for action in ("publish", "withhold"))
    assert constant == pytest.approx(sorted(replay["baselines"].values()))
    assert max(regrets.values()) < constant[0]


def test_a_missing_peer_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "vowpalwabbit", None)
    with pytest.raises(TactfulError, match=r"tactful\[peers\]"):
        peers.VowpalWabbit("", 0)
