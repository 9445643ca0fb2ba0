"""The commands `tactful worker`, `tune`, `upgrade` and `import`."""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from tactful import cli
from tactful.settings import DEFAULT_COMMUNITY, Settings


@cli.with_settings(
    *cli.STORE_FLAGS,
    "policy",
    *cli.MODEL_FLAGS,
    *cli.TRAIN_FLAGS,
    *cli.ADVISER_FLAGS,
    "keep_unlabelled_days",
    "log_level",
)
def worker(
    settings: Settings,
    metrics_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics on this port.")
    ] = None,
    metrics_host: Annotated[
        str, typer.Option(help="The address of the metrics, which take no key.")
    ] = "127.0.0.1",
) -> None:
    """Fold feedback into the models, for replicas that share a database and Redis."""
    from tactful_worker.process import run

    run(settings, metrics_host, metrics_port)


@cli.with_settings(*cli.DATABASE_FLAGS)
def tune(
    settings: Settings,
    wait: Annotated[bool, typer.Option(help="Show its progress and its result.")] = True,
) -> None:
    """Have the trainer tune the shared encoder on the labels so far."""
    from tactful.store.db.database import Database
    from tactful_worker.tuning_progress import request_and_watch

    with closing(Database(settings)) as database:
        request_and_watch(database, wait)


@cli.with_settings(
    *cli.DATABASE_FLAGS, "policy", *cli.ENCODER_FLAGS, *cli.MACHINE_FLAGS, "accept_text_loss"
)
def upgrade(
    settings: Settings,
    community: Annotated[list[str] | None, typer.Option(help="Unset: all of them.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option(help="Compare, and change nothing.")] = False,
) -> None:
    """Show how each community would do on the new model, and then move it there.

    With --prior and the name of a release, that is the release's model.
    """
    from tactful_worker.upgrading import check_format, run

    if dry_run:
        check_format(settings)

    def confirm(count: int) -> bool:
        return not dry_run and (yes or typer.confirm(f"Move {count:,} to that model?"))

    run(settings, community or [], confirm)


@cli.with_settings(*cli.STORE_FLAGS, "policy", *cli.MODEL_FLAGS)
@cli.with_reading
def import_history(
    settings: Settings,
    reading: dict[str, Any],
    file: Annotated[Path, typer.Argument(help="A table, or an export of WordPress or Disqus.")],
    community: str = DEFAULT_COMMUNITY,
    dry_run: Annotated[bool, typer.Option(help="Read it, and change nothing.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", help="Go on even if the labels look wrong.")
    ] = False,
    as_json: cli.AsJson = False,
) -> None:
    """Teach a community its past moderation. Running it again counts nothing twice."""
    from tactful_worker.importing import run

    def confirm(doubt: str) -> bool:
        if yes or dry_run or not sys.stdin.isatty():
            return yes
        return typer.confirm(f"Take care: {doubt}. Import it all the same?", err=True)

    counts = run(settings, file, reading, community, dry_run, confirm)
    print(json.dumps(counts) if as_json else ", ".join(f"{n:,} {k}" for k, n in counts.items()))
