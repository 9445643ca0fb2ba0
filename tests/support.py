"""Real servers and processes for the tests, on free loopback ports."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
import redis

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"the public data is not in {DATA}")

KIND = [
    "Thank you, this guide was really helpful.",
    "Great photos, what a lovely garden.",
    "I enjoyed reading this, well written.",
    "Welcome to the forum, glad to have you here.",
    "Good point, I had not thought about that.",
    "The new library opens on Monday morning.",
    "We had a wonderful walk along the river.",
    "Could you share the recipe for that soup?",
]
RUDE = [
    "You are a stupid worthless idiot.",
    "Shut up, you disgusting moron.",
    "Nobody likes you, you pathetic loser.",
    "What a dumb piece of trash you are.",
    "Get lost, you ugly brainless clown.",
    "You filthy liar, I hate you.",
    "Only an imbecile like you would write this crap.",
    "Go to hell, you useless scum.",
]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def program(name):
    folders = [
        os.environ["PATH"],
        ROOT / ".servers/bin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, f"{name} is missing: run tests/get-servers"
    return found


class Postgres:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="tactful-pg-"))
        self.binaries = Path(program("initdb")).resolve().parent
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
        self.start()

    def _run(self, name, *arguments):
        command = [self.binaries / name, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class Redis:
    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, protocol=2)
        self.start()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(
            [program("redis-server"), *options], stdout=subprocess.DEVNULL
        )
        eventually(lambda: listening(self.port))

    def close(self):
        self.process.kill()
        self.process.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def command(*arguments):
    return [sys.executable, "-m", "tactful", *map(str, arguments)]


def tactful(*arguments, **variables):
    """Run a command to its end."""
    env = os.environ | variables
    return subprocess.run(command(*arguments), env=env, capture_output=True, text=True, timeout=280)


def refused(result, cause):
    assert result.returncode != 0
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


class Process:
    """`tactful serve` or `tactful worker`, with a client for its port."""

    def __init__(self, role, folder, **variables):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.log = folder / f"{role}-{port}.log"
        key = variables.get("TACTFUL_ADMIN_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120)
        flag = "--port" if role == "serve" else "--metrics-port"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command(role, flag, port), env=os.environ | variables, stdout=log, stderr=log
            )

    def ready(self):
        def said_so():
            assert self.process.poll() is None, self.log.read_text()
            return 'ready"' in self.log.read_text()

        eventually(said_so, timeout=200)
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
        self.http.close()


def settled(http, community="default"):
    """GET /model, once no feedback is pending."""

    def model():
        answer = http.get("/model", params={"community": community}).json()
        return answer if answer.get("pending") == 0 else None

    return eventually(model)


def decide(http, texts, community="default"):
    comments = [{"text": text, "community": community} for text in texts]
    return (
        http.post("/decide/batch", json={"comments": comments})
        .raise_for_status()
        .json()["decisions"]
    )


def teach(http, community="default", ok=KIND, toxic=RUDE):
    decisions = decide(http, [*ok, *toxic], community)
    labels = ["ok"] * len(ok) + ["toxic"] * len(toxic)
    items = [
        {"decision_id": d["decision_id"], "label": x}
        for d, x in zip(decisions, labels, strict=True)
    ]
    http.post("/feedback/batch", json={"feedback": items}).raise_for_status()
    return decisions


def ok(answer):
    assert answer.is_success, answer.text
    return answer.json() if answer.content else None


def judge(http, decision, label, path="/verdicts", **more):
    body = {"decision_id": decision["decision_id"], "label": label}
    return ok(http.post(path, json=body, **more))["status"]


def case(http, decision):
    return ok(http.get(f"/decisions/{decision['decision_id']}"))


def control(http, community="default", **changes):
    return ok(http.patch("/controls", json=changes, params={"community": community}))


def new_key(http, *scopes, **more):
    made = ok(http.post("/keys", json={"name": "-".join(scopes), "scopes": scopes, **more}))
    return made["id"], {"Authorization": f"Bearer {made['secret']}"}


def rebuilt(http, community="default"):
    """GET /model, once it serves the version that no rebuild is owed."""

    def model():
        served, head = settled(http, community), http.replica.steward.community(community)
        return served if (head.rebuild_at, head.version) == (None, served["version"]) else None

    return eventually(model)


def risks(http, texts=(KIND[0], RUDE[0], "Buy cheap watches"), community="default"):
    tried = (http.post("/try", json={"text": t}, params={"community": community}) for t in texts)
    return [ok(answer)["risk"] for answer in tried]


@contextlib.contextmanager
def mock_server(answer, posted=None):
    """Serves `answer(path) -> (status, headers, body)`, and yields its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_GET

        def do_POST(self):
            posted.append(
                (dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
