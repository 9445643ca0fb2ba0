"""Raise warnings about a site's calls, at most once a minute for each kind."""

import asyncio

from cachetools import TTLCache

from tactful.store.db.database import Database
from tactful.store.queries import site_warnings


class SiteWarnings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent: TTLCache[tuple[str, str], bool] = TTLCache(maxsize=10_000, ttl=60)

    async def note(self, community: str, kind: str, message: str) -> None:
        if (community, kind) not in self._recent:
            self._recent[community, kind] = True
            await asyncio.to_thread(self._store, community, kind, message)

    def _store(self, community: str, kind: str, message: str) -> None:
        with self._database.write() as connection:
            site_warnings.note(connection, community, kind, message)
