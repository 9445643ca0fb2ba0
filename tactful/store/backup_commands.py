"""The commands `tactful backup` and `tactful restore`."""

from pathlib import Path
from typing import Annotated

import typer

from tactful import cli
from tactful.process.messages import messages
from tactful.settings import Settings


@cli.with_settings(*cli.DATABASE_FLAGS)
def backup(
    settings: Settings, file: Annotated[Path, typer.Argument(help="The file to write.")]
) -> None:
    """Copy all that Tactful has stored into one file, while it runs."""
    from tactful.store import backups

    messages.print(f"wrote {backups.back_up(settings, file)} to {file}")


@cli.with_settings(*cli.DATABASE_FLAGS)
def restore(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="From `tactful backup`.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Move a SQLite database that has data aside.")
    ] = False,
) -> None:
    """Load a backup into SQLite or PostgreSQL, whichever it came from."""
    from tactful.store import backups

    contents, aside = backups.restore(settings, file, replace)
    old = f"; the old database is in {aside}" if aside else ""
    messages.print(f"restored {contents}{old}")
