"""`tactful keys` works on the database, so it needs no key and no running service."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from tactful import cli
from tactful.errors import TactfulError
from tactful.settings import Settings, listed

if TYPE_CHECKING:
    import sqlalchemy as sa

keys = typer.Typer(no_args_is_help=True, help="Create, list and revoke keys.")
_STORE = cli.with_settings(*cli.DATABASE_FLAGS)


@contextmanager
def _transaction(settings: Settings, say_where: bool = False) -> Iterator["sa.Connection"]:
    from tactful.store.db.database import Database

    with closing(Database(settings)) as database, database.write() as connection:
        if say_where:
            print(database.describe(), file=sys.stderr)
        yield connection


@keys.command()
@_STORE
def create(
    settings: Settings,
    name: Annotated[str, typer.Argument(help="Whose it is, or what it is for.")],
    scopes: Annotated[
        str, typer.Option(help="Of decide, feedback, moderate, rules, erase and admin.")
    ],
    communities: Annotated[str, typer.Option(help="Separated by commas. Unset: all.")] = "",
    per_minute: Annotated[int | None, typer.Option(help="Its rate limit.")] = None,
) -> None:
    """Print a new key. Once there is one, every caller needs a key."""
    from tactful.store.queries import keys
    from tactful_service.schemas.keys import KeyIn

    given = {"scopes": listed(scopes.lower()), "communities": listed(communities) or None}
    try:
        asked = KeyIn.model_validate({"name": name, "per_minute": per_minute, **given})
    except ValidationError as error:
        causes = (f"{each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise TactfulError("; ".join(causes)) from None
    with _transaction(settings, say_where=True) as connection:
        key, secret = keys.create(connection, name, asked.scopes, asked.communities, per_minute)
    print(f"The key {key.id} is shown this once:", file=sys.stderr)
    print(secret)


@keys.command("list")
@_STORE
def show(settings: Settings, as_json: cli.AsJson = False) -> None:
    """List all keys except TACTFUL_ADMIN_KEY."""
    from rich.console import Console
    from rich.table import Table

    from tactful.store.queries import keys
    from tactful_service.schemas.keys import KeyOut

    with _transaction(settings) as connection:
        found = [KeyOut(**vars(key)) for key in keys.listed(connection)]
    if as_json:
        print(json.dumps([key.model_dump(mode="json") for key in found]))
        return
    table = Table("id", "name", "scopes", "communities", "a minute", "state")
    for key in found:
        lists = ", ".join(key.scopes), ", ".join(key.communities or ["(all)"])
        state = "revoked" if key.revoked_at else "live"
        table.add_row(key.id, key.name, *lists, str(key.per_minute or ""), state)
    Console(markup=False, emoji=False).print(table)


@keys.command()
@_STORE
def revoke(settings: Settings, id: Annotated[str, typer.Argument(help="From the list.")]) -> None:
    """Revoke a key. Replicas refuse it within a second."""
    from tactful.store.queries import keys

    with _transaction(settings) as connection:
        keys.revoke(connection, id)
        admin_is_left = any(key.manages_keys for key in keys.listed(connection))
    print(f"revoked {id}")
    if not (admin_is_left or settings.admin_key):
        from tactful_service.auth.callers import WAY_BACK

        print(WAY_BACK, file=sys.stderr)
