import json
import socket

from tactful import policies
from tactful.settings import Settings
from tactful.store.db import tables
from tactful_service.cli.doctor import Doctor
from tests.forum import Forum
from tests.servers import tactful
from tests.support import every_row


def test_a_sound_deployment(policy, postgres_url, redis_server):
    variables = {"TACTFUL_DATABASE_URL": postgres_url, "TACTFUL_REDIS_URL": redis_server.url}
    result = tactful("doctor", "--json", TACTFUL_ADMIN_KEY="sesame", **variables)
    states = {found["check"]: found["state"] for found in json.loads(result.stdout)}
    checks = ["settings", "device", "model", "database", "redis", "access"]
    assert states == dict.fromkeys(checks, "ok")
    assert result.returncode == 0


def test_each_broken_part_is_named_and_no_secret():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"user:hunter2@127.0.0.1:{closed.getsockname()[1]}/0"
        result = tactful(
            *("doctor", "--encoder", "./absent"),
            TACTFUL_DATABASE_URL=f"postgresql://{address}",
            TACTFUL_REDIS_URL=f"redis://{address}",
            TACTFUL_ADMINKEY="hunter2",
        )
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("failed")]
    assert (failed, result.returncode) == (["model", "database", "redis"], 1)
    assert "TACTFUL_ADMINKEY is no setting: TACTFUL_ADMIN_KEY?" in result.stdout
    assert "hunter2" not in result.stdout + result.stderr


def test_it_finds_what_is_wrong_in_a_store_and_changes_nothing(
    database, database_url, small, policy, monkeypatch
):
    forum = Forum(database, small)
    forum.label([(0, True)])
    forum.drain()
    forum.label([(1, True)])
    with database.write() as connection:
        connection.execute(tables.snapshots.update().values(weights=b"torn"))
        connection.execute(tables.feedback.update().values(created_at=1))
        connection.execute(tables.decisions.update().values(text=""))
    before = every_row(database)
    monkeypatch.setattr(policies, "load", lambda _: policy)
    found = [f for f in Doctor(Settings(database_url=database_url)).examine() if f.state != "ok"]
    for cause in ("is a trainer running", "2 labels whose texts are gone", "is damaged"):
        assert any(cause in each.detail for each in found)
    assert every_row(database) == before


def test_it_makes_no_database(tmp_path, policy, monkeypatch):
    monkeypatch.setattr(policies, "load", lambda _: policy)
    found = Doctor(Settings(data_dir=tmp_path / "new")).examine()
    assert any("none yet" in each.detail for each in found)
    assert not (tmp_path / "new").exists()
