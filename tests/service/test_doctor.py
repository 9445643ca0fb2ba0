import json
import socket

import pytest

from tactful import policies
from tactful.settings import Settings
from tactful.store.db import tables
from tactful.store.usage import Usage
from tactful_service.cli import disk_forecast
from tactful_service.cli.doctor import Doctor
from tests.forum import Forum
from tests.servers import tactful
from tests.support import every_row


def test_a_sound_deployment(policy, postgres_url, redis_server):
    variables = {"TACTFUL_DATABASE_URL": postgres_url, "TACTFUL_REDIS_URL": redis_server.url}
    result = tactful("doctor", "--json", TACTFUL_ADMIN_KEY="sesame", **variables)
    states = {found["check"]: found["state"] for found in json.loads(result.stdout)}
    checks = ["settings", "device", "model", "database", "disk", "redis", "access"]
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


def test_the_forecast_goes_by_the_store(database, database_url, small, monkeypatch):
    forum = Forum(database, small)
    forum.label([(n, False) for n in range(4)])
    monkeypatch.setattr(policies, "load", lambda _: small)
    found = Doctor(Settings(database_url=database_url, keep_unlabelled_days=30)).examine()
    said = " ".join(each.detail for each in found if each.check == "disk")
    assert "about 384 comments a day add 768 kB a day, by under a day's traffic" in said
    assert "decisions that have no label level off at 17 MB" in said
    assert "the 25% of decisions that are kept for learning or review add 192 kB a day" in said


def test_the_forecast_agrees_with_counting_day_by_day():
    for prunable, keep_days, free in (
        (0, 30, 2e7),
        (0, 30, 2e8),
        (90_000, 30, 2e7),
        (0, None, 2e7),
    ):
        used = Usage(10**9, 10**6, 2000, 1000, 7, kept_share=0.2, prunable=prunable)
        kept, unlabelled, days = 0, prunable, 0
        while 2000 * (kept + unlabelled - prunable) <= free + used.reusable:
            kept, days = kept + 200, days + 1
            unlabelled = min(unlabelled + 800, 800 * (keep_days or 10**9))
        assert disk_forecast.days_left(used, int(free), keep_days) == pytest.approx(days, abs=1)


def test_a_disk_that_fills_soon_is_a_warning_and_one_out_of_sight_gets_no_date():
    used = Usage(10**9, 0, 2000, 50_000, 7, kept_share=0.1, prunable=450_000)
    assert ("warning", "the disk will last about 20 days, as every decision is kept") in list(
        disk_forecast.forecast(used, 2 * 10**9, None)
    )
    outlook = "with TACTFUL_KEEP_UNLABELLED_DAYS=10, the disk will last about 7 months"
    assert ("ok", outlook) in list(disk_forecast.forecast(used, 2 * 10**9, 10))
    unseen = " ".join(detail for _, detail in disk_forecast.forecast(used, None, None))
    assert "10 GB free on PostgreSQL's disk would last about 3 months" in unseen
    assert "will last" not in unseen
