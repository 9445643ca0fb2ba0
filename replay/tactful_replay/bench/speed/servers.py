"""Servers on loopback, for the length of a measurement."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tactful.errors import TactfulError, last_words

TACTFUL = [sys.executable, "-m", "tactful"]
START_S = 600


@dataclass(frozen=True)
class Server:
    port: int
    process: psutil.Process
    ready_s: float

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def resident_mb(self) -> float:
        return float(self.process.memory_info().rss / 1e6)

    def metric(self, name: str, **labels: str) -> float:
        """Summed over its other labels."""
        text = httpx.get(f"{self.url}/metrics", trust_env=False).text
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def updates(self, **labels: str) -> list[float]:
        """The seconds that its trainer has spent on them, and their count."""
        return [self.metric(f"tactful_update_seconds_{end}", **labels) for end in ("sum", "count")]


@contextmanager
def running(
    command: Sequence[str], probe: str, env: Mapping[str, str], folder: Path | None = None
) -> Iterator[Server]:
    """The command ends in the flag that takes a port. It is ready when the probe's path answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryFile("w+") as log, httpx.Client(trust_env=False) as http:
        started = time.perf_counter()

        def ready() -> bool:
            with suppress(httpx.TransportError):
                return http.get(f"http://127.0.0.1:{port}{probe}").is_success
            return False

        with subprocess.Popen(
            [*command, str(port)], env=env, cwd=folder, stdout=log, stderr=log
        ) as process:
            try:
                while not ready():
                    if process.poll() is not None or time.perf_counter() > started + START_S:
                        log.seek(0)
                        cause = last_words(log.read(), process.returncode)
                        raise TactfulError(f"the server did not start: {cause}")
                    time.sleep(0.02)
                yield Server(port, psutil.Process(process.pid), time.perf_counter() - started)
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)
                process.kill()


@contextmanager
def tactful(settings: Mapping[str, object], role: str = "serve") -> Iterator[Server]:
    """With these settings alone, so that it never opens the operator's own database."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TACTFUL_")}
    env |= {f"TACTFUL_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    flag, probe = ("--port", "/readyz") if role == "serve" else ("--metrics-port", "/metrics")
    with (
        tempfile.TemporaryDirectory(prefix="tactful-bench-") as folder,
        running([*TACTFUL, role, flag], probe, {"TACTFUL_DATA_DIR": folder} | env) as server,
    ):
        yield server
