"""This module reads and upgrades a database's format, which is the number of its last migration."""

from pathlib import Path

import sqlalchemy as sa

from tactful.errors import TactfulError

# Asking Alembic would cost a fifth of a second at each start.
KNOWN = sorted(path.name[:4] for path in Path(__file__).parents[1].glob("migrations/versions/*.py"))
CURRENT = KNOWN[-1]


def found(connection: sa.Connection) -> str | None:
    """Return the database's format, or None if Tactful has never used it."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    number: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if number not in (None, *KNOWN):
        raise TactfulError(
            f"the database is from a newer Tactful, or another program's: its format is "
            f"{number!r}, and this release reads up to {CURRENT!r}"
        )
    return number


def upgrade(connection: sa.Connection) -> None:
    if found(connection) != CURRENT:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "tactful.store:migrations")
        command.upgrade(config, "head")
