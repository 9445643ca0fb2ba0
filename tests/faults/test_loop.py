"""The whole loop on real processes."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tactful.bus.redis_streams import FEEDBACK, GROUP
from tests.servers import tactful
from tests.support import DATA, KIND, RUDE, decide, eventually, needs_data, settled, teach

KEY = "key-that-no-log-may-hold"


@pytest.fixture
def production(postgres_url, redis_server):
    return {
        "TACTFUL_DATABASE_URL": postgres_url,
        "TACTFUL_REDIS_URL": redis_server.url,
        "TACTFUL_ADMIN_KEY": KEY,
        "TACTFUL_TRAIN_WAIT_S": "0.1",
        "TACTFUL_REBUILD_WAIT_S": "0",
        "TACTFUL_LOG_LEVEL": "debug",
    }


def test_two_replicas_and_a_worker(launch, production, redis_server):
    started = [launch(role, **production) for role in ("serve", "serve", "worker")]
    a, b, worker = (each.ready() for each in started)
    done = threading.Event()

    def keep_deciding():
        versions = []
        while not done.wait(0.01) and len(versions) < 20_000:
            versions.append(decide(b.http, ["Is anyone there?"])[0]["model_version"])
        return versions

    with ThreadPoolExecutor(1) as pool:
        caller = pool.submit(keep_deciding)
        try:
            for _ in range(3):
                made = teach(a.http)
                settled(b.http)
            # Late, at the other replica: one repeat and one reversal.
            for decision, status in [(made[0], "unchanged"), (made[-1], "replaced")]:
                body = {"decision_id": decision["decision_id"], "label": "ok"}
                assert b.http.post("/feedback", json=body).json()["status"] == status
            eventually(lambda: all(settled(each.http)["version"] == 5 for each in (a, b)))
        finally:
            done.set()
    versions = caller.result()  # raises if any request failed
    assert versions == sorted(versions)
    assert versions[0] < versions[-1]
    assert settled(a.http)["feedback_seen"] == 48
    [at_a], [at_b] = (decide(each.http, ["You stupid loser."]) for each in (a, b))
    assert at_a | {"decision_id": ""} == at_b | {"decision_id": ""}
    assert at_a["risk"] > 0.6

    eventually(lambda: redis_server.client.xpending(FEEDBACK, GROUP)["pending"] == 0)
    assert redis_server.client.xlen(FEEDBACK) == 4
    assert 'tactful_update_seconds_count{kind="rebuild"} 1.0' in worker.http.get("/metrics").text

    # With no worker and no Redis, decisions go on and feedback waits in SQL.
    worker.close()
    redis_server.close()
    teach(a.http)
    assert b.http.get("/model").json()["pending"] == 16
    second = launch("worker", **production).ready()
    assert settled(b.http)["feedback_seen"] == 64

    for each in (a, b, second):
        each.process.terminate()
        each.process.wait(60)
    for each in (*started, second):
        log = each.log.read_text()
        assert all("event" in json.loads(line) for line in log.splitlines())
        assert not any(secret in log for secret in [KEY, *KIND, *RUDE])


def test_the_embedded_service_loses_nothing_to_a_kill(launch):
    first = launch("serve", TACTFUL_TRAIN_WAIT_S="3600").ready()
    teach(first.http)
    [late] = decide(first.http, ["Its feedback comes after the restart."])
    first.close()
    http = launch("serve", TACTFUL_TRAIN_WAIT_S="0").ready().http
    http.post(
        "/feedback", json={"decision_id": late["decision_id"], "label": "ok"}
    ).raise_for_status()
    assert settled(http)["feedback_seen"] == 17


@needs_data
def test_real_tweets_replay_through_production_in_a_community_of_their_own(launch, production):
    service, _ = (each.ready() for each in [launch(r, **production) for r in ("serve", "worker")])
    arguments = ["offensive", "--url", service.url, "--data-dir", DATA / "tasks", "--json"]
    result = json.loads(
        tactful("replay", *arguments, "--steps", 20, "--keep", TACTFUL_KEY=KEY).stdout
    )
    [run] = result["runs"]
    assert result["regret"] < 0.22 < min(result["baselines"].values())
    assert settled(service.http, run["community"])["feedback_seen"] == 640
    assert run["model_version"] == 20
    assert settled(service.http)["version"] == 0
