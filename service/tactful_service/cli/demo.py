"""`tactful demo`."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tactful.process.messages import messages

# These are Ctrl-C, `kill`, and the closing of the terminal, which Windows has no signal for.
_ENDINGS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the console in a browser.")] = True,
) -> None:
    """Open the console on made-up comments. Your own data and settings are not touched."""
    # Removing the variables also keeps them from the processes that the import page starts.
    for name in [name for name in os.environ if name.upper().startswith("TACTFUL_")]:
        del os.environ[name]
    for each in _ENDINGS:
        signal.signal(each, _interrupt_once)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="tactful-demo-") as folder,
    ):
        messages.print("Moderating a week of made-up comments…")
        from tactful_service.cli.demo_serving import run

        run(Path(folder), port, browser)


def _interrupt_once(*_: object) -> None:
    """Stop the demo. A second Ctrl-C is ignored, because it would cut the cleaning up short."""
    for each in _ENDINGS:
        signal.signal(each, lambda *_: None)
    raise KeyboardInterrupt
