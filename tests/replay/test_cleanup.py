"""A replay leaves nothing on the service, and does not fail where it cannot clean up."""

import signal
import subprocess

import pytest

from tactful.client import Client
from tactful.labelled import Labelled
from tactful.settings import Settings
from tactful.store.queries import communities
from tactful_replay import session
from tests.servers import command
from tests.support import KIND, RUDE, eventually, every_row, new_key

DATA = Labelled(KIND + RUDE, [False] * 8 + [True] * 8, [])


def replay(http, key):
    with session.players(Settings(key=key), str(http.base_url)) as (_, new_player):
        return [run.community for run in session.play_seeds(new_player, DATA, [0, 1], 2, 4)]


def test_each_run_is_deleted_before_the_next_and_no_row_is_left(serve, database_url):
    http = serve(database_url=database_url, communities_per_key=1)
    before = every_row(http.replica.database)
    assert len(set(replay(http, None))) == 2
    assert every_row(http.replica.database) == before


def test_a_key_that_may_not_delete_or_an_older_service_only_gets_a_note(serve, capsys, monkeypatch):
    http = serve(admin_key="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    _, site = new_key(http, "decide", "feedback")
    left = replay(http, site["Authorization"].removeprefix("Bearer "))
    note = f"left on the service: {', '.join(left)}, since only an admin's key may delete"
    assert note in " ".join(capsys.readouterr().err.split())
    assert http.replica.read(communities.names) == ["default", *sorted(left)]

    request = Client.request
    monkeypatch.setattr(
        "tactful.client.Client.request",  # Release 0.1.0 has no such route.
        lambda self, method, path, **more: request(
            self, method, "/absent" if method == "DELETE" else path, **more
        ),
    )
    replay(http, "sesame")
    assert "too old to delete" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_replay_cleans_up(http, tmp_path, interrupt):
    file = tmp_path / "comments.csv"
    rows = (f'"{text} {n}",{int(text in RUDE)}\n' for n in range(200) for text in DATA.texts)
    file.write_text("text,label\n" + "".join(rows))
    with subprocess.Popen(
        command("replay", file, "--url", http.base_url),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        eventually(lambda: len(http.replica.read(communities.names)) == 2)
        process.send_signal(interrupt)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + interrupt
    eventually(lambda: not http.replica.batcher.depth())
    assert http.replica.read(communities.names) == ["default"]
