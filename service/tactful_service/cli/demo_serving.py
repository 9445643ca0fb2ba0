"""Run the demo's service in a temporary folder, until it is interrupted."""

import os
import socket
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn

from tactful.errors import TactfulError
from tactful.process import logs
from tactful.process.messages import messages
from tactful.settings import Settings
from tactful.store.queries import acts
from tactful_service.cli import demo_forum, serving
from tactful_service.console.rendering import _templates
from tactful_service.replica import Replica

HOST = "127.0.0.1"


def run(folder: Path, port: int, browser: bool) -> None:
    logs.configure("warning")
    _templates.globals["demo"] = True
    # There is no key. Browsers share cookies between ports, so signing in here would sign the
    # admin out of a real service on this machine.
    settings = Settings(
        data_dir=folder,
        cache_dir=folder / "cache",
        device="cpu",
        backend="onnx",
        train_batch=256,
        train_wait_s=0,
    )
    with _listen(port) as listener, _serving(settings, listener) as replica:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
            demo_forum.play(http)
        acts.expire(replica.database, after_s=0)  # The past verdicts are not the visitor's to undo.
        print(f"The demo is at {url}", flush=True)
        messages.print("Ctrl-C stops it, and deletes all that it has stored.")
        if browser:
            webbrowser.open(url)
        while True:
            time.sleep(0.2)  # A signal that another thread receives does not end a sleep.


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise TactfulError(
            f"cannot listen on {HOST}:{port}: {cause}. Choose another --port."
        ) from None


@contextmanager
def _serving(settings: Settings, listener: socket.socket) -> Iterator[Replica]:
    """Serve from a thread. Calls wait in the listener's backlog until it has started."""
    replica = Replica(settings)
    replica.keyring.is_demo = True
    server = uvicorn.Server(serving.configure(replica))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield replica
    finally:
        server.should_exit = True
        thread.join()
