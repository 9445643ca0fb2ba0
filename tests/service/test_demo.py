"""`tactful demo` fills the console, keeps away from the admin's data, and leaves nothing behind."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from tests.servers import command, free_port, refused, tactful
from tests.support import eventually, judge, ok


@pytest.fixture
def start(tmp_path):
    """Start the demo, with `tmp_path / "temporary"` as its temporary folder."""
    (tmp_path / "temporary").mkdir()
    started = []

    def run(*flags, **variables):
        env = os.environ | {"TMPDIR": str(tmp_path / "temporary"), **variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        line = command("demo", *flags)
        started.append(subprocess.Popen(line, env=env, start_new_session=True, **pipes))
        return started[-1]

    yield run
    for demo in started:
        demo.kill()
        demo.communicate()


def assert_ends_cleanly(demo, tmp_path):
    errors = demo.communicate(timeout=60)[1]
    assert (demo.returncode, "Traceback" in errors) == (0, False), errors
    assert list((tmp_path / "temporary").iterdir()) == []


def test_every_page_has_something_whatever_the_settings_say(start, tmp_path):
    real, opened, browser = tmp_path / "real", tmp_path / "opened", tmp_path / "browser"
    real.mkdir()
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    nowhere = f"127.0.0.1:{free_port()}"
    demo = start(
        BROWSER=str(browser),
        HOME=str(real),
        HTTP_PROXY=f"http://{nowhere}",
        HF_ENDPOINT=f"http://{nowhere}",
        TACTFUL_DATA_DIR=str(real),
        TACTFUL_CACHE_DIR=str(real),
        tactful_database_url=f"sqlite:///{real}/tactful.db",
        TACTFUL_REDIS_URL=f"redis://{nowhere}",
        TACTFUL_ADMIN_KEY="sesame",
        TACTFUL_POLICY="greedy",
        TACTFUL_TRAIN_BATCH="many",
    )
    said = demo.stdout.readline()
    assert said.startswith("The demo is at http://127.0.0.1:"), demo.communicate()[1]
    url = said.split()[-1]
    eventually(lambda: opened.exists() and opened.read_text().strip() == url)
    assert not any(Path(m.path).name.startswith("libtorch") for m in _libraries(demo))

    with httpx.Client(base_url=url, follow_redirects=True, timeout=60) as http:
        assert "This is a demo" in http.get("/").text
        assert all(ok(http.get("/queue/counts")).values())
        assert all(rule["hits"] for rule in ok(http.get("/rules/hits"))["rules"])
        assert len(ok(http.get("/versions"))["versions"]) > 1
        assert ok(http.get("/acts"))["acts"] == []
        assert sum(day["decisions"] > 0 for day in ok(http.get("/stats"))["days"]) >= 6
        assert "There is enough evidence" in http.get("/console/dashboard").text
        assert ok(http.get("/model"))["warnings"] == ok(http.get("/alerts"))["alerts"] == []
        [appealed] = ok(http.get("/queue?view=appealed"))["decisions"]
        assert judge(http, appealed, "ok") == "accepted"

    demo.send_signal(signal.SIGINT)
    demo.send_signal(signal.SIGTERM)  # A second signal must not cut the cleaning up short.
    assert_ends_cleanly(demo, tmp_path)
    assert list(real.iterdir()) == []


def _libraries(demo):
    process = psutil.Process(demo.pid)
    return process.memory_maps() if psutil.LINUX else []


def test_ctrl_c_while_it_starts(start, tmp_path):
    demo = start("--no-browser")
    eventually(lambda: list((tmp_path / "temporary").glob("*/tactful.db")))
    os.killpg(demo.pid, signal.SIGINT)
    assert_ends_cleanly(demo, tmp_path)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused(tactful("demo", "--port", taken.getsockname()[1]), "Choose another --port")
