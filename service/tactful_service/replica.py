"""One running copy of the service: all that the routes call."""

import contextlib
import gc
import threading
import time
from dataclasses import dataclass

from tactful import machine, policies
from tactful.bus.connect import open_bus
from tactful.errors import TactfulError, Unavailable
from tactful.settings import DEFAULT_COMMUNITY, Settings, listed
from tactful.store import communities
from tactful.store.communities import Community
from tactful.store.db.database import Database
from tactful.store.feedback import intake, labels
from tactful.store.models import rebuilds
from tactful.store.models.snapshots import Snapshots
from tactful.threads import Loop
from tactful_service.auth.keyring import Keyring
from tactful_service.deciding.batcher import Batcher
from tactful_service.deciding.decider import Decider
from tactful_service.deciding.languages import Languages
from tactful_service.deciding.model_cache import Models
from tactful_service.metrics import ModelGauges, ServiceMetrics
from tactful_service.operations.administration import Steward
from tactful_service.operations.moderation import Desk
from tactful_worker.trainer import Trainer

POLL_S = 0.5
TRIM_S = 10


@dataclass(frozen=True)
class Owed:
    """What a served model lacks."""

    feedback: int  # decisions
    erasures: int
    rebuild: bool


class Replica:
    """Once made, it has its database and its language model. `start` sets its threads going."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = metrics = ServiceMetrics()
        self._bus = open_bus(settings, metrics.errors.labels("redis").inc)
        self.database = database = Database(settings)
        self.policy = policy = policies.load(settings)
        policy.read(["Load the model before the first caller waits for it."])

        snapshots = Snapshots(database, policy, settings.data_dir)
        self._models = Models(snapshots, settings.model_memory_mb * 2**20, metrics)
        secret = settings.seed.get_secret_value() if settings.seed else database.secret("seed")
        self.languages = Languages(policy, metrics)
        decider = Decider(database, self._models, secret, self.languages, metrics)
        self.batcher = Batcher(decider, settings.queue_size, policy.lanes)
        self.keyring = Keyring(database, settings.admin_key)
        self.desk = Desk(database, self._bus, metrics)
        self.steward = Steward(database, policy, self._models)
        self._stop, self._trimmed = threading.Event(), time.monotonic()
        self._swapper = Loop("swap", self._swap, self._stop, metrics.errors.labels("swap").inc)
        # Apart from the swaps, which can take minutes where an encoder has to be built.
        self._keys = Loop("keys", self._read_keys, self._stop, metrics.errors.labels("keys").inc)
        self._trainer = (
            None if settings.redis_url else Trainer(snapshots, self._bus, settings, metrics)
        )

        gauged = listed(settings.metrics_communities)
        metrics.registry.register(ModelGauges(lambda: self._models.heads(gauged)))
        metrics.queue_depth.set_function(self.batcher.depth)
        self._open_communities()

    def _open_communities(self) -> None:
        """Have models from other settings rebuilt: here and now, if the trainer is here."""
        fingerprint = self.policy.fingerprint
        with self.database.write() as connection:
            communities.create(connection, DEFAULT_COMMUNITY)
            misfits = communities.misfits(connection, fingerprint)
            for name in misfits:
                lost = labels.without_text(connection, name)
                if lost and not self.settings.accept_text_loss:
                    raise TactfulError(labels.text_loss(name, lost))
                rebuilds.ask_for_model(connection, name, fingerprint)
            rebuilds.keep_model(connection, fingerprint)
        if self._trainer and misfits:
            gc.enable()  # this may take long
            self._trainer.rebuild()
        with contextlib.suppress(Unavailable):  # a rebuild is on its way
            self._models.get(DEFAULT_COMMUNITY)

    def start(self) -> None:
        self.batcher.start()
        self._swapper.start()
        self._keys.start()
        if self._trainer:
            self._trainer.start()

    def stop(self) -> None:
        self._stop.set()
        self.batcher.stop()
        if self._trainer:
            self._trainer.stop()
        self._swapper.join()
        self._keys.join()
        self.database.close()

    def _read_keys(self) -> None:
        if not self._stop.wait(POLL_S):
            self.keyring.refresh()

    def _swap(self) -> None:
        self._bus.await_version(POLL_S)
        self._models.refresh()
        if not self._trainer:  # whose housekeeping does it otherwise
            self.database.finish_scrub()
        if time.monotonic() > self._trimmed + TRIM_S:
            machine.return_memory()
            self._trimmed = time.monotonic()

    def check_alive(self) -> None:
        loops = [self._swapper, self._keys, *(self._trainer.loops if self._trainer else ())]
        threads = {"deciding": self.batcher.alive} | {loop.name: loop.alive for loop in loops}
        for name, alive in threads.items():
            if not alive:
                raise Unavailable(f"the {name} thread has stopped; restart this replica")

    def check_ready(self) -> None:
        self.check_alive()
        self.database.ping()

    def served(self, community: str) -> tuple[Community, int]:
        """The head that this replica serves, and how many decisions' feedback it lacks."""
        head, owed = self.owed(community)
        return head, owed.feedback

    def owed(self, community: str) -> tuple[Community, Owed]:
        """Return the head that this replica serves, and all that it lacks."""
        head = self._models.get(community).head
        with self.database.read() as connection:
            pending = intake.pending(connection, head)
            stored = communities.get(connection, community)
            rebuilt = rebuilds.done_since(connection, community, head.version)
        erasures = stored.erasures - head.erasures_applied if head.version else 0
        rebuild = rebuilt or stored.needs_rebuild(self.policy.fingerprint)
        return head, Owed(pending, erasures, rebuild)
