"""A request that stores something creates its community, within the limit of the caller's key."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from tactful.store.db.database import Database
from tactful.store.transactions import creators
from tactful_service.auth.callers import Caller
from tactful_service.deciding.model_cache import ModelCache


class CommunityLimit:
    def __init__(self, database: Database, models: ModelCache, most: int) -> None:
        self._database, self._models, self.most = database, models, most

    async def create(self, caller: Caller, names: Collection[str]) -> None:
        """Create the communities that are new. Those whose models are cached cost no query."""
        if len(self._models.communities(names)) < len(names):
            await asyncio.to_thread(self._create, caller, names)

    def _create(self, caller: Caller, names: Collection[str]) -> None:
        with self._database.read() as connection:
            new = creators.missing(connection, names)
        if new:
            with self._database.write() as connection:
                creators.create(connection, new, caller.key.id, self.most)

    @contextmanager
    def changing(self, caller: Caller, community: str) -> Iterator[sa.Connection]:
        """Open a transaction in which the community exists. If it fails, none is created."""
        with self._database.write() as connection:
            creators.create(connection, [community], caller.key.id, self.most)
            yield connection
