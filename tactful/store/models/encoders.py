"""This module caches the policy on each tuned encoder that a community's model is built on."""

import threading

from tactful.bandit.policy import Policy, tunable
from tactful.store.db.database import Database
from tactful.store.models import tunings


class Encoders:
    def __init__(self, database: Database, policy: Policy) -> None:
        self._database, self._policy = database, policy
        self._tuned: dict[str, Policy] = {}
        self._live: set[str] | None = None
        self._lock = threading.Lock()

    def get(self, tuning: str | None) -> Policy | None:
        """Return the policy on a tuning's encoder, or None if it cannot use that tuning."""
        if tuning is None:
            return self._policy
        with self._lock:
            if tuning not in self._tuned and (base := tunable(self._policy)):
                with self._database.read() as connection:
                    adapter = tunings.adapter(connection, tuning, self._policy.fingerprint)
                if adapter:
                    self._tuned[tuning] = base.tuned(tuning, adapter)
            return self._tuned.get(tuning)

    def prune(self) -> None:
        """Drop the tunings that have ended, from memory and from this machine's cache."""
        with self._lock:
            with self._database.read() as connection:
                live = tunings.live(connection)
            if live != self._live and (base := tunable(self._policy)):
                self._tuned = {id: policy for id, policy in self._tuned.items() if id in live}
                base.drop_tunings(but=live)
            self._live = live
