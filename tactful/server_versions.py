"""This module knows the oldest PostgreSQL and Redis that Tactful works with."""

import re

from tactful.errors import TactfulError

# psycopg 3 needs PostgreSQL 10, and the bus uses XAUTOCLAIM, which came with Redis 6.2.
OLDEST = {"PostgreSQL": (10,), "Redis": (6, 2)}


def check(server: str, reported: str) -> str:
    """Return a server's name and version, or raise if that version is too old.

    `reported` is the version as the server gives it, which may go on with the name of its build.

    >>> check("PostgreSQL", "15.4 (Debian 15.4-1)")
    'PostgreSQL 15.4'
    """
    if not (found := re.match(r"\d+(\.\d+)*", reported)):
        raise TactfulError(f"{server} gives its version as {reported!r:.60}, which is no number")
    if tuple(map(int, found[0].split("."))) < OLDEST[server]:
        oldest = ".".join(map(str, OLDEST[server]))
        raise TactfulError(f"{server} {found[0]} is too old: Tactful needs {oldest} or later")
    return f"{server} {found[0]}"
