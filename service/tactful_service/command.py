"""`tactful serve`."""

from typing import Annotated

import typer

from tactful import cli
from tactful.settings import Settings

_SERVING = ("admin_key", "seed", "queue_size", "model_memory_mb", "metrics_communities")


@cli.with_settings(
    *cli.STORE_FLAGS,
    "policy",
    *cli.MODEL_FLAGS,
    *cli.DRAW_FLAGS,
    *cli.TRAIN_FLAGS,
    *_SERVING,
    "log_level",
)
def serve(
    settings: Settings,
    host: Annotated[str, typer.Option(help="Any but loopback needs an admin key.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
) -> None:
    """Decide on comments over HTTP, and learn from feedback."""
    from tactful_service.process import run

    run(settings, host, port)
