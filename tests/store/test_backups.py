"""`tactful backup` and `restore`."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tactful.errors import TactfulError
from tactful.settings import Settings
from tactful.store import backups, snapshots
from tactful.store.db.database import Database
from tests.conftest import serving
from tests.forum import Forum, assert_same
from tests.servers import refused, tactful
from tests.support import KIND, decide, eventually, every_row, rebuilt, risks, settled, teach


def test_a_live_store_is_backed_up_whole_and_restored(policy, tmp_path):
    file, done, answered = tmp_path / "a backup?.db", threading.Event(), []
    with serving(policy, data_dir=tmp_path / "live") as http, ThreadPoolExecutor(1) as pool:

        def keep_writing():
            while not done.wait(0.05) and len(answered) < 10_000:
                answered.extend(teach(http, "busy", KIND[:2], []))

        teach(http)
        model, before = rebuilt(http), risks(http)
        writer = pool.submit(keep_writing)
        try:
            eventually(lambda: answered)
            earlier = [made["decision_id"] for made in answered]
            result = tactful("backup", file, "--data-dir", tmp_path / "live")
            assert "of 2 communities" in result.stderr
            again = tactful("restore", file, "--data-dir", tmp_path / "live", "--replace")
            refused(again, "in use: stop")
        finally:
            done.set()
        writer.result()
    assert file.stat().st_mode & 0o077 == 0

    refused(tactful("restore", file, "--data-dir", tmp_path / "live"), "--replace")
    assert tactful("restore", file, "--data-dir", tmp_path / "live", "--replace").returncode == 0
    [aside] = tmp_path.glob("live/replaced-*")
    assert len(every_row(Database(Settings(data_dir=aside)))["decisions"]) == 16 + len(answered)
    with serving(policy, data_dir=tmp_path / "live") as http:
        assert (settled(http), risks(http)) == (model, before)
        assert all(http.get(f"/decisions/{id}").is_success for id in earlier)
        assert settled(http, "busy")["feedback_seen"] >= len(earlier) > 0


def test_postgresql_in_use_or_with_data_is_left_alone(small, postgres_url, tmp_path):
    source, target = Settings(data_dir=tmp_path), Settings(database_url=postgres_url)
    Forum(Database(source), small)
    backups.back_up(source, tmp_path / "file")
    with serving(small, database_url=postgres_url) as http:
        with pytest.raises(TactfulError, match="in use"):
            backups.restore(target, tmp_path / "file", replace=True)
        decide(http, ["Keep me."])
    with pytest.raises(TactfulError, match=r"already has decisions|in use"):
        backups.restore(target, tmp_path / "file", replace=True)
    assert len(every_row(Database(target))["decisions"]) == 1


def test_checkpoints_go_with_it_to_a_new_folder(small, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_IN_SQL", 0)
    monkeypatch.setattr(backups.files, "_PART", 1000)
    monkeypatch.setenv("TACTFUL_DATA_DIR", str(tmp_path / "old"))
    forum = Forum(Database(Settings()), small)
    forum.label([(0, True), (9, False)])
    forum.drain()
    backups.back_up(Settings(), tmp_path / "file")
    monkeypatch.setenv("TACTFUL_DATA_DIR", str(tmp_path / "new"))
    backups.restore(Settings(), tmp_path / "file", replace=False)
    forum.database = Database(Settings())
    assert_same(forum.model()[1], forum.expected([(0, True), (9, False)]))
    assert len(list(tmp_path.glob("new/checkpoints/*.safetensors"))) == 1


@pytest.fixture
def stored(small, tmp_path):
    settings = Settings(data_dir=tmp_path / "data")
    with closing(Database(settings)) as database:
        Forum(database, small)
    backups.back_up(settings, tmp_path / "file")
    return settings, tmp_path / "file"


def newer(file):
    with closing(sqlite3.connect(file)) as backup, backup:
        backup.execute("UPDATE alembic_version SET version_num = '9999'")


def torn(file):
    whole = file.read_bytes()
    file.write_bytes(whole[:-8192] + b"\xff" * 8192)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), "no file"),
        (lambda file: file.write_bytes(b""), "not a database of Tactful's"),
        (lambda file: file.write_text("text,label\n" * 100), "not a database"),
        (lambda file: file.write_bytes(file.read_bytes()[:20_000]), "malformed"),
        (torn, "damaged"),
        (newer, "newer Tactful"),
    ],
)
def test_a_bad_backup_replaces_nothing(stored, spoil, cause):
    settings, file = stored
    before = set(settings.data_dir.iterdir())
    spoil(file)
    with pytest.raises(TactfulError, match=cause):
        backups.restore(settings, file, replace=True)
    assert set(settings.data_dir.iterdir()) == before
    assert len(every_row(Database(settings))["decisions"]) == 16


def test_a_damaged_database_spoils_no_backup_and_can_be_replaced(stored):
    settings, file = stored
    live, good = settings.data_dir / "tactful.db", file.read_bytes()
    live.write_bytes(b"\0" * 100 + live.read_bytes()[100:])
    with pytest.raises(TactfulError, match="not a database"):
        backups.back_up(settings, file)
    assert file.read_bytes() == good
    contents, aside = backups.restore(settings, file, replace=True)
    assert (contents.decisions, (aside / "tactful.db").exists()) == (16, True)


def test_a_backup_goes_nowhere_foolish(stored, tmp_path):
    settings, _ = stored
    for own, file, cause in [
        (settings, settings.data_dir / "tactful.db", "the database itself"),
        (settings, tmp_path, "is a folder"),
        (settings, tmp_path / "absent/file", "No such file"),
        (Settings(data_dir=tmp_path / "mistyped"), tmp_path / "file", "no database at"),
    ]:
        with pytest.raises(TactfulError, match=cause):
            backups.back_up(own, file)
