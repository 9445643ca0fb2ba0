from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tactful.errors import TactfulError, Unavailable
from tactful.settings import Settings
from tactful.store.db import arrays, tables
from tactful.store.db.database import Database


def test_the_migrations_make_exactly_the_tables(database_url):
    with Database(Settings(database_url=database_url)).read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_replicas_that_start_together_migrate_once_and_share_a_secret(database_url):
    def start(_):
        return Database(Settings(database_url=database_url)).secret("seed")

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(4)))) == 1


def test_a_database_from_a_newer_release_is_refused(database_url):
    with Database(Settings(database_url=database_url)).write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(TactfulError, match="newer Tactful"):
        Database(Settings(database_url=database_url))


def test_a_failed_transaction_leaves_nothing_and_quotes_nothing(database_url):
    database = Database(Settings(database_url=database_url))
    with pytest.raises(Unavailable) as caught, database.write() as connection:
        for _ in range(2):
            connection.execute(tables.secrets.insert().values(name="private words", value=""))
    assert "private words" not in str(caught.value)
    with database.read() as connection:
        assert connection.execute(tables.secrets.select()).all() == []


def test_a_fortran_ordered_array_comes_back_the_same():
    array = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    assert np.array_equal(arrays.unpack(arrays.pack(array)), array)
