"""The slim install: what works on it, and what each other feature says."""

import json
import subprocess
import sys
import tomllib

import pytest

from tactful.process import machine, needed_extra
from tactful.settings import Settings
from tests.servers import refused, tactful
from tests.support import KIND, ORDINARY, ROOT, RUDE, SPAM, decide, eventually, teach

ABSENT = ("torch", "transformers", "scipy", "matplotlib", "pyarrow")


@pytest.fixture
def slim(tmp_path, monkeypatch):
    """Every new Python process lacks what the slim extra does not install."""
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({ABSENT}))"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    file = tmp_path / "comments.csv"
    file.write_text("text,label\n" + "".join(f'"{t}",{+(t in RUDE)}\n' for t in KIND + RUDE))
    return file


def test_the_slim_extra_names_none_of_the_large_libraries():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    slim = " ".join(project["dependencies"] + project["optional-dependencies"]["slim"])
    assert not [name for name in ABSENT if name in slim]


def test_it_builds_its_encoder_imports_replays_reports_serves_and_learns(slim, launch, tmp_path):
    own = {"TACTFUL_CACHE_DIR": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "no-models")}
    own |= {"HF_HUB_OFFLINE": "1"}
    imported = tactful("import", slim, "--json", "--data-dir", tmp_path / "data", **own)
    assert json.loads(imported.stdout)["toxic"] == len(RUDE)
    played = tactful("replay", slim, "--steps", 2, "--batch", 8, "--json", **own)
    assert 0 <= json.loads(played.stdout)["regret"] < 0.3
    past = tmp_path / "past.csv"
    rows = [f'"{t}",{+(t in RUDE + SPAM)}\n' for t in ORDINARY + KIND + RUDE + SPAM]
    past.write_text("text,label\n" + "".join(rows))
    report = tactful("report", past, "--out", tmp_path / "report.html", **own)
    assert report.returncode == 0, report.stderr
    assert (tmp_path / "report.html").read_text().count("<svg") == 3
    http = launch("serve", TACTFUL_TRAIN_WAIT_S="0", **own).ready().http
    [before] = decide(http, ["The chess club meets on Friday."])
    teach(http, toxic=["The chess club has moved.", "Chess is on again."])
    eventually(lambda: decide(http, ["Is it?"])[0]["model_version"] > before["model_version"])
    assert decide(http, ["The chess club meets on Friday."])[0]["risk"] > before["risk"]


@pytest.mark.parametrize("flags", ["--profile multilingual --prior 0.2.0", "--prior 0.1.0"])
def test_the_downloaded_encoders_need_no_torch(slim, flags, tmp_path):
    line = ["replay", slim, "--steps", 1, "--batch", 8, "--json", "--backend", "onnx"]
    played = tactful(*line, *flags.split(), "--cache-dir", tmp_path / "cache")
    assert 0 <= json.loads(played.stdout)["regret"] < 0.3


@pytest.mark.parametrize(
    ("line", "extra"),
    [
        ("replay FILE --steps 1 --batch 2 --policy greedy", "server"),
        ("replay FILE --steps 1 --batch 2 --backend torch", "server"),
        ("replay FILE --steps 1 --batch 2 --out OUT", "reports"),
        ("prior fit FILE --out OUT", "server"),
        ("import PARQUET --dry-run", "reports"),
    ],
)
def test_a_feature_names_the_command_that_adds_its_extra(slim, line, extra, tmp_path):
    (parquet := tmp_path / "comments.parquet").write_bytes(b"PAR1" + bytes(100) + b"PAR1")
    paths = {"FILE": slim, "OUT": tmp_path / "out", "PARQUET": parquet}
    result = tactful(*(paths.get(word, word) for word in line.split()))
    refused(result, f"-m pip install 'tactful[{extra}]'")


def test_a_gpu_without_torch_is_left_unused_or_refused(monkeypatch, caplog):
    monkeypatch.setattr(machine, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(machine, "_cuda_obstacle", machine._cuda_obstacle.__wrapped__)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert machine.device("auto") == "cpu"
    assert "tactful[server]" in caplog.records[0].cause
    with pytest.raises(Exception, match=r"tactful\[server\]"):
        machine.device("cuda")


@pytest.mark.parametrize(
    ("settings", "driver", "extra"),
    [
        ({}, False, "slim"),
        ({"profile": "multilingual", "prior": "0.1.0", "policy": "igw"}, False, "slim"),
        ({"device": "cpu", "encoder_tuning_labels": 0}, True, "slim"),
        ({}, True, "server"),
        ({"device": "cuda"}, False, "server"),
        ({"policy": "epinet"}, False, "server"),
        ({"backend": "torch"}, False, "server"),
        ({"prior": "mine.safetensors"}, False, "server"),
        ({"encoder_tuning_labels": 2000}, False, "server"),
    ],
)
def test_the_settings_or_a_gpu_call_for_more(settings, driver, extra, monkeypatch):
    monkeypatch.setattr(machine, "has_nvidia_driver", lambda: driver)
    assert needed_extra.needed(Settings(**settings)) == extra


@pytest.mark.parametrize(
    ("flags", "extra"), [("--port 0 --policy=Greedy", "server"), ("--device what", "slim")]
)
def test_make_serve_is_told_the_extra_for_its_flags(flags, extra):
    command = [sys.executable, "-m", "tactful.process.needed_extra", *flags.split()]
    assert subprocess.check_output(command, text=True).strip() == extra
