"""These tests check that a command reports each failure in one clear line."""

import socket
import subprocess
import sys

import pytest
import torch

from tactful.settings import Settings
from tests.servers import mock_server, refused, tactful
from tests.support import ROOT


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--host", "0.0.0.0"], "set TACTFUL_ADMIN_KEY"),
        (["serve", "--train-batch", "many"], "TACTFUL_TRAIN_BATCH (--train-batch)"),
        (["serve", "--train-wait-s", "nan"], "finite"),
        (["serve", "--policy", "oracle"], "no policy 'oracle'"),
        (["serve", "--encoder", "./absent"], "does not exist"),
        (["serve", "--database-url", "nonsense"], "not a URL"),
        (["serve", "--database-url", "mysql://x"], "PostgreSQL or SQLite"),
        (["serve", "--redis-url", "nonsense"], "not a URL"),
        (["serve", "--data-dir", __file__], "cannot make the data folder"),
        (["worker"], "needs TACTFUL_REDIS_URL"),
        (["replay", "absent.csv"], "neither a file nor a task"),
    ],
)
def test_bad_settings(arguments, cause):
    refused(tactful(*arguments, *(["--port", 0] if arguments[0] == "serve" else [])), cause)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_where_there_is_none():
    refused(tactful("serve", "--port", 0, TACTFUL_DEVICE="CUDA"), "no CUDA device")


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused(tactful("serve", "--port", port), "already in use")
        worker = tactful(
            "worker", "--metrics-port", port, TACTFUL_REDIS_URL=f"redis://127.0.0.1:{port}"
        )
        refused(worker, "already in use")


def test_a_database_that_is_down():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/tactful"
        result = tactful("serve", "--port", 0, TACTFUL_DATABASE_URL=url)
    refused(result, "database is not available")
    assert "hunter2" not in result.stderr


def test_a_model_that_cannot_be_downloaded(tmp_path):
    with mock_server(lambda _: (404, {}, b"")) as hub:
        result = tactful(
            "serve", "--port", 0, "--prior", "0.1.0", HF_ENDPOINT=hub, HF_HUB_CACHE=str(tmp_path)
        )
    refused(result, "cannot download the model intfloat/e5-small-v2")


@pytest.mark.parametrize(
    "line", ["--help", "serve", "worker", "replay hate", "backup a", "restore a", "doctor"]
)
def test_without_the_extra_help_works_and_commands_name_it(line):
    arguments = line.split()
    heavy = ["torch", "numpy", "fastapi", "uvicorn", "sqlalchemy", "prometheus_client"]
    script = f"import sys; sys.modules.update(dict.fromkeys({heavy})); import tactful.__main__"
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    if arguments == ["--help"]:
        assert all(name in result.stdout for name in ("serve", "worker", "replay"))
    else:
        refused(result, "tactful[slim]")


def test_every_setting_has_a_flag_and_a_line_in_the_docs():
    helps = "".join(
        tactful(c, "--help", COLUMNS="200", TERM="dumb").stdout for c in ("serve", "replay")
    )
    docs = (ROOT / "docs/reference/settings.md").read_text()
    for name in Settings.model_fields:
        assert f"--{name.replace('_', '-')} " in helps
        assert f"`TACTFUL_{name.upper()}`" in docs
