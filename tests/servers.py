"""Real servers and processes for the tests, on free loopback ports."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psycopg
import redis

from tactful.process import loopback
from tests.support import ROOT, eventually

_given_ports = set()


def free_port():
    """Return a port that is free, and that no earlier caller may still be about to take."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def program(name):
    folders = [
        os.environ["PATH"],
        "/usr/sbin",
        ROOT / ".servers/bin",
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, f"{name} is missing: run tests/get-servers"
    return found


def _own_folder(prefix):
    """A folder and its user. PostgreSQL and PgBouncer refuse to run as root."""
    folder, user = Path(tempfile.mkdtemp(prefix=prefix)), "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)
    return folder, user


class Postgres:
    def __init__(self, standby_of=None):
        self.port = free_port()
        self.folder, self.user = _own_folder("tactful-pg-")
        self.binaries = Path(program("initdb")).resolve().parent
        if standby_of:
            self.follow(standby_of)
        else:
            self._run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-sync")
            self.start()

    def follow(self, primary):
        """Start afresh as the primary's synchronous standby."""
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        options = "--write-recovery-conf", "--checkpoint=fast", "--no-sync"
        self._run("pg_basebackup", "--dbname", primary.url("postgres"), *options)
        self.start()
        primary.set("synchronous_standby_names", "*")
        caught_up = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
        eventually(lambda: primary.execute(caught_up))
        primary.execute("SELECT pg_logical_emit_message(true, 'test', '')")  # waits for this server

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def set(self, name, value):
        self.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        self._run("pg_ctl", "reload")
        eventually(lambda: self.execute(f"SHOW {name}") == [(value,)])

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, name, *arguments):
        command = [self.binaries / name, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def url(self, database):
        return f"postgresql://test@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "-o", options, "-l", self.folder / "log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    @property
    def running(self):
        return (self.folder / "data/postmaster.pid").exists()

    def close(self):
        if self.running:
            self.stop()
        shutil.rmtree(self.folder)


def url_of_all(servers, database="postgres"):
    hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
    return f"postgresql://test@{hosts}/{database}"


class PgBouncer:
    """In transaction mode. Its server connections take turns, so no client keeps its own."""

    def __init__(self, postgres, pool_size=10):
        self.port = free_port()
        self.folder, self.user = _own_folder("tactful-pgbouncer-")
        (self.folder / "users").write_text('"test" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\nlogfile = log\npool_mode = transaction\n"
            f"default_pool_size = {pool_size}\nserver_login_retry = 1\nserver_round_robin = 1\n"
        )
        self.start()

    def url(self, database):
        return url_of_all([self], database)

    def start(self):
        command = [program("pgbouncer"), "--quiet", "pgbouncer.ini"]
        self.process = subprocess.Popen(command, user=self.user, cwd=self.folder)
        eventually(lambda: listening(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()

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


@contextlib.contextmanager
def bare_nginx(folder, upstream):
    """A `proxy_pass` and nothing else, in the HTTP version that nginx long took by default."""
    port = free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    location = f"location / {{ proxy_pass {upstream}; proxy_http_version 1.0; }}"
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log off; {paths} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    options = ["-p", folder, "-c", folder / "nginx.conf", "-e", folder / "nginx.log"]
    with subprocess.Popen([program("nginx"), *options]) as process:
        try:
            eventually(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def command(*arguments, module="tactful"):
    return [sys.executable, "-m", module, *map(str, arguments)]


def tactful(*arguments, **variables):
    """Run a command to its end."""
    env = os.environ | variables
    return subprocess.run(command(*arguments), env=env, capture_output=True, text=True, timeout=280)


def refused(result, cause):
    assert result.returncode != 0
    assert cause in result.stderr, result.stderr
    assert "Traceback" not in result.stderr


class Process:
    """`tactful serve` or `tactful worker`, with a client for its port."""

    def __init__(self, role, folder, module="tactful", **variables):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.log = folder / f"{role}-{port}.log"
        key = variables.get("TACTFUL_ADMIN_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120)
        flag = "--port" if role == "serve" else "--metrics-port"
        self._command = command(role, flag, port, module=module)
        self.variables = os.environ | variables
        self.start()

    def start(self):
        """Also again, on the same port and log."""
        with self.log.open("a") as log:
            self._earlier = log.tell()
            self.process = subprocess.Popen(
                self._command, cwd=ROOT, env=self.variables, stdout=log, stderr=log
            )
        return self

    def ready(self):
        def said_so():
            assert self.process.poll() is None, self.log.read_text()
            return b'ready"' in self.log.read_bytes()[self._earlier :]

        eventually(said_so, timeout=200)
        if token := loopback.find_token(self.http.base_url):
            self.http.headers["Authorization"] = f"Bearer {token}"
        return self

    def close(self):
        self.process.kill()
        self.process.wait()
        self.http.close()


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
