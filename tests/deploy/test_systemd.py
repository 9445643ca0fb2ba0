"""These tests check the shipped units with systemd-analyze, and their commands with Tactful."""

import re
import shutil
import subprocess
import sys

import pytest

from tactful.settings import Settings
from tests.servers import tactful
from tests.support import ROOT

FOLDER = ROOT / "deploy/systemd"
UNITS = ["tactful.service", "tactful-worker.service"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("name", UNITS)
def test_systemd_accepts_the_unit(name, tmp_path):
    # systemd-analyze wants the program to exist, so the unit is pointed at this installation.
    unit = tmp_path / name
    unit.write_text((FOLDER / name).read_text().replace("/opt/tactful", sys.prefix))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # For a misspelt line it only warns, and names the unit.
    assert (done.returncode, name in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize("name", UNITS)
def test_tactful_knows_the_units_command_and_flags(name):
    [line] = re.findall(r"^ExecStart=\S+ (.+)", (FOLDER / name).read_text(), re.MULTILINE)
    done = tactful(*line.split(), "--help")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("file", [FOLDER / "tactful.env", ROOT / ".env.example"])
def test_the_example_files_name_real_settings(file):
    names = re.findall(r"^#?TACTFUL_(\w+)=", file.read_text(), re.MULTILINE)
    assert {"admin_key"} <= set(map(str.lower, names)) <= set(Settings.model_fields)
