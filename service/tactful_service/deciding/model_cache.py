"""The models that a replica serves. A swap replaces one reference, so no request waits for it."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import replace

from tactful.bandit.policy import Policy
from tactful.errors import NotFound, Unavailable
from tactful.store import communities
from tactful.store.communities import Community
from tactful.store.models import rebuilds
from tactful.store.models.snapshots import Model, Snapshots
from tactful_service.metrics import ServiceMetrics

log = logging.getLogger(__name__)

UPGRADE_S = 60  # how long another deployment's model must have been left alone


class Models:
    """Keeps the most recently used communities in memory: as many as fit, and at least one."""

    def __init__(self, snapshots: Snapshots, memory: int, metrics: ServiceMetrics) -> None:
        self._snapshots, self._database, self._metrics = snapshots, snapshots.database, metrics
        size = snapshots.policy.prior().for_acting().nbytes
        self._capacity = max(1, memory // size)
        self._models: OrderedDict[str, Model] = OrderedDict()
        self._lock = threading.Lock()
        self._swapping = threading.Lock()

    def get(self, name: str, *, create: bool = False) -> Model:
        with self._lock:
            if name in self._models:
                self._models.move_to_end(name)
                return self._models[name]
        try:
            return self._load(name)
        except NotFound:
            if not create:
                raise
        with self._database.write() as connection:
            communities.create(connection, name)
        return self._load(name)

    def policy_for(self, name: str) -> Policy:
        """A guess that loads nothing: right, unless the model is out of memory or being swapped."""
        with self._lock:
            return self._models[name].policy if name in self._models else self._snapshots.policy

    def heads(self, names: Iterable[str]) -> list[Community]:
        """Of those that are in memory."""
        with self._lock:
            return [self._models[name].head for name in names if name in self._models]

    def refresh(self) -> None:
        """Take up new versions, and changed rewards and controls."""
        with self._swapping:
            with self._lock:
                served = dict(self._models)
            with self._database.read() as connection:
                changed = [
                    name
                    for name, stamp in communities.stamps(connection, list(served)).items()
                    if stamp != (served[name].head.version, served[name].head.edits)
                ]
                heads = communities.find(connection, changed) if changed else []
            for head in heads:
                self._follow(served[head.name], head)
            self._snapshots.encoders.prune()

    def _follow(self, model: Model, head: Community) -> None:
        if head.edits != model.head.edits:
            edited = replace(model.head, rewards=head.rewards, controls=head.controls)
            self._keep(replace(model, head=replace(edited, edits=head.edits)))
        if not head.fits(self._snapshots.policy.fingerprint):
            self._ask_back(head)
        elif head.version > model.head.version:
            try:
                new = self._read(head.name)
                if new.policy is not model.policy:
                    new.policy.read(["Load the new encoder while the old one serves."])
                self._keep(new)
            except Unavailable:
                log.exception("still serving the last version", extra={"community": head.name})
                self._metrics.errors.labels("swap").inc()
            else:
                self._metrics.swaps.inc()

    def _ask_back(self, head: Community) -> None:
        """A model of other settings has replaced the one that is served, which serves on.

        During an upgrade that is as it should be. If this replica outlasts it, it is the other that
        is out of date, and without a request nothing would ever reach the served model again.
        """
        fingerprint = self._snapshots.policy.fingerprint
        if head.rebuild_for != fingerprint and time.time() > head.trained_at + UPGRADE_S:
            log.warning("the model is of other settings", extra={"community": head.name})
            with self._database.write() as connection:
                rebuilds.ask_for_model(connection, head.name, fingerprint)

    def _load(self, name: str) -> Model:
        return self._keep(self._read(name))

    def _read(self, name: str) -> Model:
        model = self._snapshots.load_head(name)
        return replace(model, snapshot=model.snapshot.for_acting())

    def _keep(self, model: Model) -> Model:
        name = model.head.name
        with self._lock:
            current = self._models.get(name)
            if current and current.head.version > model.head.version:
                return current
            self._models[name] = model
            while len(self._models) > self._capacity:
                self._models.popitem(last=False)
        return model
