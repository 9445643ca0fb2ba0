import asyncio
import json
import sys
import time

import pytest
from rich.console import Console

from tactful.errors import TactfulError
from tactful_replay.bench import peers
from tactful_replay.bench.speed import load, session
from tests.servers import refused, tactful
from tests.support import DATA, KIND, RUDE, needs_data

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


def test_the_speed_bench_runs_whole_and_leaves_the_operators_store_alone(small_encoder, tmp_path):
    file, store = tmp_path / "comments.csv", tmp_path / "real.db"
    rows = [f'"{text}",{int(text in RUDE)}' for text in KIND + RUDE]
    file.write_text("\n".join(["text,label", *rows]))
    short = ["--rounds", 1, "--seconds", 0.05, "--communities", 3, "--encoder", small_encoder]
    result = tactful(
        "bench", "--tasks", file, *short, "--json", TACTFUL_DATABASE_URL=f"sqlite:///{store}"
    )
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    [race] = found["tasks"].values()
    assert race["over_bare_loop"] == race["tactful_per_s"] / race["bare_loop_per_s"]
    assert 0 < race["over_limit"] < 1
    assert found["replica"]["communities"] == 3
    assert not store.exists()
    with (console := Console(width=200)).capture() as shown:
        console.print(*session.tables(found))
    assert f"{found['replica']['update_ms']:.1f}" in shown.get()
    refused(tactful("bench", "--infinity", tmp_path / "none"), "is not a program")


def test_a_late_generator_counts_its_delay_against_the_answer():
    async def stalling(due):
        time.sleep(0.02)
        return time.perf_counter() - due

    delays = asyncio.run(load.arrivals(stalling, rate=500, seconds=0.04))
    assert max(delays) > 0.02 * len(delays) - 0.05 > 0.1


def test_a_missing_peer_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "vowpalwabbit", None)
    with pytest.raises(TactfulError, match=r"tactful\[peers\]"):
        peers.VowpalWabbit("", 0)
