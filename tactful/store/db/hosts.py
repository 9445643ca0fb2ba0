"""Read libpq's list of hosts, and connect to whichever of them is the primary."""

import re
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

from tactful.errors import first_line
from tactful.store.db.watchdog import Watchdog, Watched

# The user and the password end where SQLAlchemy ends them.
_URL = re.compile(r"(?P<start>[\w+]+://(?:[^:/]*(?::[^@]*)?@)?)(?P<hosts>[^/?]*)(?P<rest>.*)", re.S)
_PER_HOST = ("host", "hostaddr", "port")


def parse_url(text: str) -> sa.URL:
    """Parse a URL. A list of hosts goes into its query, which is where SQLAlchemy takes one."""
    parts = _URL.fullmatch(text)
    if not parts or "," not in parts["hosts"]:
        return sa.make_url(text)
    try:
        listed = conninfo_to_dict(f"postgresql://{parts['hosts']}")
    except psycopg.Error:
        raise ValueError("the list of hosts is malformed") from None
    hosts, ports = str(listed["host"]), str(listed.get("port", ""))
    if not all(hosts.split(",")) or not re.fullmatch("[0-9,]*", ports):
        raise ValueError("a host has no name, or a port that is not a number")
    url = sa.make_url(parts["start"] + parts["rest"])
    return url.update_query_dict({"host": hosts, "port": ports})


class Hosts:
    """The servers of one database. Each has a watchdog, so a frozen one delays no other."""

    def __init__(self) -> None:
        self._watchdogs: dict[int, Watchdog] = {}
        self._last_used = 0

    def connect(self, *arguments: Any, **named: Any) -> Watched:
        """Connect to the first host that will do, beginning with the one that did last time.

        That order keeps a process on the new primary if the old one comes back.
        """
        servers = _split(named)
        if len(servers) == 1:
            return self._watchdogs.setdefault(0, Watchdog()).connect(*arguments, **named)
        refusals = []
        # The host that answered last comes first.
        for place in sorted(range(len(servers)), key=lambda place: place != self._last_used):
            server = {"target_session_attrs": "read-write"} | named | servers[place]
            try:
                made = self._watchdogs.setdefault(place, Watchdog()).connect(*arguments, **server)
            except psycopg.OperationalError as error:
                cause = first_line(error).rpartition("failed: ")[2]
                refusals.append(f"{server['host']}:{server.get('port') or 5432}: {cause}")
            else:
                self._last_used = place
                return made
        raise psycopg.OperationalError(f"no host can be used ({'; '.join(refusals)})")


def _split(named: dict[str, Any]) -> list[dict[str, str]]:
    """Return each host's own parameters. As in libpq, a single port holds for every host."""
    lists = {name: str(named[name]).split(",") for name in _PER_HOST if name in named}
    count = len(lists.get("host", [""]))
    own = {name: values for name, values in lists.items() if len(values) == count}
    return [{name: values[place] for name, values in own.items()} for place in range(count)]
