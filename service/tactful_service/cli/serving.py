"""Bind the port, start a replica and serve it."""

import gc
import logging
import socket
import sys
from contextlib import ExitStack, closing

import uvicorn

from tactful.errors import TactfulError
from tactful.process import logs, loopback, machine
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful_service.app import create_app
from tactful_service.auth.callers import WAY_BACK
from tactful_service.auth.keyring import Keyring
from tactful_service.http.protocol import BoundedHttp
from tactful_service.replica import Replica

log = logging.getLogger(__name__)


def run(settings: Settings, host: str, port: int) -> None:
    logs.configure(settings.log_level)
    machine.allow_many_connections()
    if not (loopback.is_loopback(host) or _has_keys(settings)):
        raise TactfulError(
            f"set TACTFUL_ADMIN_KEY, or run `tactful keys create`, to listen on {host}, "
            "which others can reach"
        )
    # Bind the port first, so that one which is in use fails before any model is downloaded.
    with _bind(host, port) as listener, ExitStack() as stack:
        replica = Replica(settings)
        config = configure(replica)
        port = listener.getsockname()[1]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        keyring = replica.keyring
        if not keyring.locked:
            stack.enter_context(loopback.publishing_token(port, keyring.local_token))
            link = f"{url}/console/first-key#{keyring.local_token}"
            log.warning("There is no key yet. Open %s to make the first, and to sign in.", link)
        elif keyring.locked_out:
            log.warning(WAY_BACK)
        # Without this, a full collection would walk every module's objects while callers wait.
        gc.freeze()
        gc.enable()
        # Cleaning a huge comment holds the GIL, so let the other threads take it sooner.
        sys.setswitchinterval(0.001)
        listener.listen(config.backlog)
        log.info("ready", extra={"url": url})
        uvicorn.Server(config).run([listener])


def configure(replica: Replica) -> uvicorn.Config:
    return uvicorn.Config(
        create_app(replica),
        http=BoundedHttp,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        # This is longer than the timeouts of proxies and clients, so that they close first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=30,
    )


def _has_keys(settings: Settings) -> bool:
    if settings.admin_key:
        return True
    with closing(Database(settings)) as database:
        return Keyring(database, None).locked


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        cause = getattr(error, "strerror", error)
        raise TactfulError(
            f"cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None
    return listener
