"""Copy every row of one database into another, SQLite or PostgreSQL."""

import sqlalchemy as sa

from tactful.errors import TactfulError
from tactful.store.db import engines, tables
from tactful.store.db.database import Database

_ROWS = 500  # copied at a time
# A row of these can be megabytes.
_HEAVY = (tables.snapshots, tables.tunings, tables.rule_versions, tables.upload_parts)


def copy(source: Database, target: Database) -> None:
    """Copy the rows as they stood at one moment, in one transaction.

    The target must hold no decisions, keys or rules.
    """
    with source.read() as reading, target.write() as writing:
        if reading.dialect.name == "sqlite":
            reading.exec_driver_sql("BEGIN")
        else:
            reading.execution_options(isolation_level="REPEATABLE READ")
        engines.disable_timeouts(reading)
        engines.disable_timeouts(writing)
        if is_used(writing):
            raise TactfulError("the database already has decisions or keys: create a new one")
        for table in reversed(tables.metadata.sorted_tables):
            writing.execute(table.delete())
        for table in tables.metadata.sorted_tables:
            options = {"yield_per": 1 if table in _HEAVY else _ROWS}
            for rows in reading.execute(table.select(), execution_options=options).partitions():
                writing.execute(table.insert(), [row._asdict() for row in rows])
        if writing.dialect.name == "postgresql":
            sequence = sa.func.pg_get_serial_sequence("feedback", "id")
            writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(tables.feedback.c.id))))
            writing.exec_driver_sql("ANALYZE")


def is_used(connection: sa.Connection) -> bool:
    """Return whether it has decisions, keys or rules. Only starting a service leaves none."""
    used = tables.decisions, tables.keys, tables.rule_versions
    queries = (sa.select(sa.literal(1)).select_from(table) for table in used)
    return any(connection.scalar(query.limit(1)) for query in queries)
