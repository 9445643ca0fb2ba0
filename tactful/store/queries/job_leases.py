"""Leases, by which one worker at a time does a job. That of a worker which dies runs out."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import sqlalchemy as sa

from tactful.store.db.database import Database, insert_new
from tactful.store.db.tables import job_leases as table


class LeaseLost(Exception):
    """Another worker has the job."""


class JobLease:
    """A lease for the length of a `with` block. Entering it raises `LeaseLost` if it is taken.

    Args:
        database: Where it is kept.
        name: The job.
        seconds: How long it lasts after each `write`.
    """

    def __init__(self, database: Database, name: str, seconds: float) -> None:
        self._database, self._name, self._seconds = database, name, seconds
        self._holder = secrets.token_hex(8)
        self._is_ours = (table.c.name == name) & (table.c.holder == self._holder)

    def __enter__(self) -> Self:
        now = time.time()
        # One that ends too far ahead was taken before the clock was set back.
        is_over = ~table.c.until.between(now, now + 2 * self._seconds)
        row = {"name": self._name, "holder": self._holder, "until": now + self._seconds}
        with self._database.write() as connection:
            connection.execute(table.delete().where(table.c.name == self._name, is_over))
            connection.execute(insert_new(connection, table), row)
            self._renew(connection)
        return self

    def __exit__(self, *_: object) -> None:
        with self._database.write() as connection:
            connection.execute(table.delete().where(self._is_ours))

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Open a transaction that renews the lease, or raise `LeaseLost`."""
        with self._database.write() as connection:
            self._renew(connection)
            yield connection

    def _renew(self, connection: sa.Connection) -> None:
        update = table.update().where(self._is_ours).values(until=time.time() + self._seconds)
        if not connection.execute(update).rowcount:
            raise LeaseLost


def expire(database: Database) -> int:
    """Delete the leases that dead workers have left, since they name communities."""
    is_over = table.c.until < time.time()
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(is_over))):
            return 0
    with database.write() as connection:
        return connection.execute(table.delete().where(is_over)).rowcount
