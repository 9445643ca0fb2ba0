"""The manual's commands, curl calls and Python examples run as its pages give them."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tactful import cli, policies
from tests.conftest import serving
from tests.manual import pages
from tests.support import KIND, ORDINARY, ROOT, RUDE, SPAM, case, ok, post

# These run until they are stopped. Other tests start each of them.
ENDLESS = re.compile(r"tactful (serve|worker|demo)\b|examples/comment_form")
CURL = 'curl() { command curl --silent --show-error --fail-with-body --noproxy "*" "$@"; }'


class Reader:
    """A reader types a page's examples into one terminal, with their own addresses."""

    def __init__(self, patch):
        self.patch, self.replacements, self.app = patch, {}, cli.app()
        self.pause = lambda: None  # This stands for the time between two commands.

    def follow(self, page, only=""):
        """Run a page's examples in order, and return what each printed."""
        printed, names = [], {"KEY": os.environ.get("KEY")}
        for language, text in pages.blocks(page):
            if language == "python" and not only:
                exec(self._filled_in(text), names)
                printed.append("")
            elif language == "sh":
                lines = [text] if text.startswith("#!") else pages.statements(text)
                wanted = [line for line in lines if line.startswith(only)]
                for line in (line for line in wanted if not ENDLESS.search(line)):
                    printed.append(self.run(line))
                    self.pause()
        assert printed
        return printed

    def run(self, line):
        line = self._filled_in(line)
        if line.startswith("tactful "):  # It runs in this process, which has loaded the model.
            result = CliRunner().invoke(self.app, shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, f"{line}\n{result.output}{result.exception!r}"
            return result.stdout
        if exported := re.match(r"export (\w+)=", line):
            line += f'\nprintf %s "${exported[1]}"'
        ran = subprocess.run(["sh", "-ec", f"{CURL}\n{line}"], capture_output=True, text=True)
        assert ran.returncode == 0, f"{line}\n{ran.stdout}{ran.stderr}"
        if exported:
            assert ran.stdout, ran.stderr
            self.patch.setenv(exported[1], ran.stdout)
        if decided := re.search(r'"decision_id":"(\w+)"', ran.stdout):
            self.replacements["PASTE_IT_HERE"] = decided[1]
        return ran.stdout

    def _filled_in(self, text):
        for shown, real in self.replacements.items():
            text = text.replace(shown, real)
        own = tuple(self.replacements.values())
        for url in re.findall(r"\w+://[^\s\"']+", text):
            assert url.startswith(own), f"an example would call {url}"
        return text


@pytest.fixture
def reader(policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TACTFUL_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(policies, "load", lambda _: policy)
    return Reader(monkeypatch)


@pytest.fixture
def site(reader, serve):
    """This is a new service with no key, at the addresses that the pages use."""
    http = serve(train_wait_s=600)  # Learning a few labels would only take time.
    url = str(http.base_url)
    reader.replacements |= {"http://127.0.0.1:8000": url, "https://HOST": url}
    reader.pause = http.replica.keyring.refresh  # Otherwise a new key takes up to a second.
    return http


@pytest.fixture
def forum(site, monkeypatch):
    """This service has an admin, whose key is in KEY, and a comment that it has withheld."""
    key = ok(site.post("/keys", json={"name": "admin", "scopes": ["admin"]}))["secret"]
    site.headers["Authorization"] = f"Bearer {key}"
    monkeypatch.setenv("KEY", key)
    assert post(site, SPAM[2], id=8812, author="u4")["action"] == "withhold"
    return site


def page(name):
    return ROOT / "docs" / f"{name}.md"


def test_the_calls_in_the_readme(reader, site):
    decided, *rest = map(json.loads, reader.follow(ROOT / "README.md", only="curl "))
    assert decided["action"] == "publish"
    assert [answer["status"] for answer in rest] == ["accepted"]


@pytest.mark.parametrize("name", ["wordpress", "discourse", "coral"])
def test_a_platforms_key(reader, forum, name):
    [secret] = reader.follow(page(f"connect/{name}"))
    forum.headers["Authorization"] = f"Bearer {secret.strip()}"
    assert post(forum, "You are a stupid worthless idiot.")["category"] == "insult"


@pytest.mark.parametrize("name", ["own-site", "client"])
def test_deciding_and_labelling(reader, forum, name):
    reader.follow(page(f"connect/{name}"))
    [thanks] = ok(forum.get("/decisions?q=thanks"))["decisions"]
    assert (thanks["id"], thanks["author"], thanks["label"]) == ("8812", "u17", "ok")


def test_making_listing_and_revoking_a_key(reader, forum):
    [admin] = ok(forum.get("/keys"))["keys"]
    reader.replacements["revoke ID"] = f"revoke {admin['id']}"
    printed = reader.follow(page("reference/api"), only="tactful keys ")
    assert any("forum" in each for each in printed)
    assert forum.get("/keys").status_code == 401


def test_perspective_and_openai(reader, forum, capsys):
    scored = json.loads(reader.follow(page("connect/perspective"))[1])
    assert scored["attributeScores"]["TOXICITY"]["summaryScore"]["value"] < 0.33
    by_google, by_openai = capsys.readouterr().out.splitlines()
    assert ("TOXICITY" in by_google, by_openai) == (True, "False")


def test_a_setting_and_a_rule(reader, forum):
    reader.follow(page("moderate/console"))
    assert ok(forum.get("/controls"))["toxic_cost"] == pytest.approx(4)
    reader.follow(page("moderate/rules"))
    held = post(forum, "Here is my map: https://maps.example/1", author="new")
    assert (held["rule"], held["review"]) == ("No links from new members", True)


def test_undo_and_privacy(reader, forum):
    erased = post(forum, KIND[0], author="u17")
    statement = json.loads(reader.follow(page("moderate/undo"))[-1])
    assert statement["explanation"].startswith("Your comment is not shown")
    assert forum.get(f"/decisions/{erased['decision_id']}").status_code == 404
    assert ok(forum.get("/controls"))["retention_days"] == 90


def test_history(reader, forum, tmp_path):
    [start] = [text for kind, text in pages.blocks(page("moderate/history")) if kind == "csv"]
    with (tmp_path / "history.csv").open("w", newline="") as file:
        file.write(start)
        rows = [(text, "ok") for text in ORDINARY[:48]] + [
            (t, "toxic") for t in RUDE[1:] + SPAM[1:]
        ]
        csv.writer(file, lineterminator="\n").writerows(rows)
    assert "publish below" in reader.follow(page("moderate/history"))[-1]
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len((tmp_path / "labels.jsonl").read_text().splitlines()) == 2 + len(rows)
    assert (tmp_path / "decisions.csv").exists()


def test_monitoring_and_upgrading(reader, forum, tmp_path):
    doctor, ready, metrics = reader.follow(page("operate/monitoring"))
    assert (doctor.split()[0], json.loads(ready)) == ("ok", {"status": "ok"})
    served = set(re.findall(r"^# TYPE tactful_(\w+)", metrics, re.MULTILINE))
    section = page("operate/monitoring").read_text().partition("## Metrics")[2]
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    described = {name for row in rows for name in re.findall(r"`(\w+)`", row)}
    assert described == {name for name in served if not name.endswith("_created")}

    assert reader.follow(page("operate/upgrading"))[-1].startswith("Nothing to do")
    assert (tmp_path / "before-upgrade.db").exists()


def test_backups(reader, policy, postgres_url, tmp_path):
    with serving(policy) as http:
        decision = post(http, KIND[0])
    reader.replacements["postgresql://tactful:PASSWORD@db/tactful"] = postgres_url
    reader.follow(page("operate/backups"))
    assert len(list(tmp_path.glob("replaced-*"))) == 1
    with serving(policy) as http:
        assert http.replica.settings.database_url.get_secret_value() == postgres_url
        assert case(http, decision)["decision"]["text"] == KIND[0]
