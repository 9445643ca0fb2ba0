"""A deployment on a primary and its synchronous standby, which swap roles at each failover."""

import contextlib
import os
import signal
import time

from tests.faults.deployments import Production, paused
from tests.servers import Postgres, url_of_all
from tests.support import eventually

ALONE_S = 1.5  # how long the primary runs without its standby


class Failover(Production):
    """Each fault lasts while the old primary is down. It then comes back as the standby."""

    WORKERS = 1

    def start_database(self):
        self._primary = self.own(Postgres())
        self._standby = self.own(Postgres(standby_of=self._primary))
        url = url_of_all([self._primary, self._standby]) + "?target_session_attrs=read-write"
        faults = {
            "shut down": lambda: self._fail_over(self._stopped("fast")),
            "crash": lambda: self._fail_over(self._stopped("immediate")),
            "freeze": lambda: self._fail_over(self._frozen()),
            "isolate and crash": lambda: self._fail_over(self._isolated()),
        }
        return url, {"the primary": faults}

    @contextlib.contextmanager
    def _fail_over(self, failure):
        with failure:
            self._standby.promote()
            self._standby.set("synchronous_standby_names", "")
            yield
        self._primary, self._standby = self._standby, self._primary
        self._standby.follow(self._primary)

    @contextlib.contextmanager
    def _stopped(self, mode):
        self._primary.stop(mode)
        yield

    @contextlib.contextmanager
    def _frozen(self):
        """It keeps its connections open, as a machine that hangs does, and never works again."""
        with paused([pid := self._primary.pid]):
            try:
                yield
            finally:
                os.kill(pid, signal.SIGQUIT)
        eventually(lambda: not self._primary.running)

    @contextlib.contextmanager
    def _isolated(self):
        """The standby misses the primary's last commits, so they must not have been answered."""
        self._standby.stop("immediate")
        time.sleep(ALONE_S)
        self._primary.stop("immediate")
        self._standby.start()
        yield
