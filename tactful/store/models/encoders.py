"""This module finds the policy that a community's model is built on: earlier, tuned, or both."""

import threading

from tactful.bandit.policy import Policy, earlier_model, tunable
from tactful.store.db.database import Database
from tactful.store.models import tunings


class Encoders:
    def __init__(self, database: Database, policy: Policy) -> None:
        self._database, self._policy = database, policy
        self._tuned: dict[tuple[str, str], Policy] = {}
        self._live: set[str] | None = None
        self._lock = threading.Lock()

    def untuned(self, earlier: str | None) -> Policy:
        """Return the policy on the earlier model of that fingerprint, or else on today's."""
        return earlier_model(self._policy, earlier) or self._policy

    def get(self, tuning: str | None, earlier: str | None = None) -> Policy | None:
        """Return the policy on a tuning's encoder, or None if it cannot use that tuning."""
        untuned = self.untuned(earlier)
        if tuning is None:
            return untuned
        key = tuning, untuned.fingerprint
        with self._lock:
            if key not in self._tuned and (base := tunable(untuned)):
                with self._database.read() as connection:
                    adapter = tunings.adapter(connection, *key)
                if adapter:
                    self._tuned[key] = base.tuned(tuning, adapter)
            return self._tuned.get(key)

    def prune(self) -> None:
        """Drop the tunings that have ended, from memory and from this machine's cache."""
        with self._lock:
            with self._database.read() as connection:
                live = tunings.live(connection)
            if live != self._live and (base := tunable(self._policy)):
                self._tuned = {key: tuned for key, tuned in self._tuned.items() if key[0] in live}
                base.drop_tunings(but=live)
            self._live = live
