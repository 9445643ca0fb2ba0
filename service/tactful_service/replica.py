"""A replica is one running copy of the service. It holds everything that the routes call."""

import contextlib
import gc
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from tactful import machine, policies
from tactful.bus.connect import open_bus
from tactful.errors import TactfulError, Unavailable
from tactful.moderation.records import Comment, Decision
from tactful.settings import DEFAULT_COMMUNITY, Settings, listed
from tactful.store import communities
from tactful.store.communities import Community
from tactful.store.db.database import Database
from tactful.store.feedback import intake, labels
from tactful.store.models import earlier, rebuilds
from tactful.store.models.snapshots import Snapshots
from tactful.threads import Loop
from tactful_service.auth.callers import Caller
from tactful_service.auth.community_limit import CommunityLimit
from tactful_service.auth.keyring import Keyring
from tactful_service.deciding.batcher import Batcher
from tactful_service.deciding.contexts import Contexts
from tactful_service.deciding.decider import Decider
from tactful_service.deciding.languages import Languages
from tactful_service.deciding.model_cache import ModelCache
from tactful_service.deciding.rule_examples import ExampleLearner
from tactful_service.deciding.rulebooks import Rulebooks
from tactful_service.deciding.site_warnings import SiteWarnings
from tactful_service.metrics import ModelGauges, ServiceMetrics
from tactful_worker.trainer import Trainer

POLL_S, RULES_POLL_S = 0.5, 0.25
TRIM_S = 10

P = ParamSpec("P")
T = TypeVar("T")
Query = Callable[Concatenate[sa.Connection, P], T]


@dataclass(frozen=True)
class Owed:
    """This record counts what a served model does not include yet."""

    feedback: int  # This is the number of decisions whose feedback it has not learned from.
    erasures: int
    rebuild: bool


class Replica:
    """The constructor opens the database and loads the model, and `start` starts the threads."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = metrics = ServiceMetrics()
        self.bus = open_bus(settings, metrics.errors.labels("redis").inc)
        self.database = database = Database(settings)
        self.policy = policy = policies.load(settings)
        self.snapshots = snapshots = Snapshots(database, policy, settings.data_dir)
        for each in {policy, *map(snapshots.encoders.untuned, self.read(earlier.servable, policy))}:
            each.read(["Load the model before the first caller waits for it."])

        self.models = ModelCache(snapshots, settings.model_memory_mb * 2**20, metrics)
        secret = settings.seed.get_secret_value() if settings.seed else database.secret("seed")
        self.languages = Languages(policy, metrics)
        learner = ExampleLearner(database, policy, settings)
        self.rulebooks = Rulebooks(database, learner, settings.profile)
        self._contexts = contexts = Contexts(database, settings.feature_memory_mb * 2**20)
        decider = Decider(
            database, self.models, self.rulebooks, secret, self.languages, metrics, contexts
        )
        self.batcher = Batcher(decider, settings.queue_size, policy.lanes)
        self.site_warnings = SiteWarnings(database)
        self.keyring = Keyring(database, settings.admin_key)
        self.community_limit = CommunityLimit(database, self.models, settings.communities_per_key)
        self._stop = threading.Event()
        self._trimmed_at = time.monotonic()
        # Keys and rules have their own loops, because a swap that builds an encoder takes minutes.
        self._loops = [
            Loop("swap", self._swap, self._stop, metrics.errors.labels("swap").inc),
            self._every(POLL_S, "keys", self.keyring.refresh),
            self._every(RULES_POLL_S, "rules", self.rulebooks.refresh),
            self._every(POLL_S, "examples", self.rulebooks.sharpen),
        ]
        self._trainer = (
            None if settings.redis_url else Trainer(snapshots, self.bus, settings, metrics)
        )

        gauged = listed(settings.metrics_communities)
        metrics.registry.register(ModelGauges(lambda: self.models.communities(gauged)))
        metrics.queue_depth.set_function(self.batcher.depth)
        self._open_communities()

    def _open_communities(self) -> None:
        """Request a rebuild of each model that was made with other settings.

        If this process has the trainer, run the rebuilds before returning.
        """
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
            gc.enable()  # A rebuild may take long, so garbage must be collected meanwhile.
            self._trainer.rebuild()
        with contextlib.suppress(Unavailable):  # This fails while a rebuild is pending.
            self.models.get(DEFAULT_COMMUNITY)

    def start(self) -> None:
        self.batcher.start()
        for loop in self._loops:
            loop.start()
        if self._trainer:
            self._trainer.start()

    def stop(self) -> None:
        self._stop.set()
        self.batcher.stop()
        if self._trainer:
            self._trainer.stop()
        for loop in self._loops:
            loop.join()
        self.database.close()

    def _every(self, seconds: float, name: str, job: Callable[[], None]) -> Loop:
        def step() -> None:
            if not self._stop.wait(seconds):
                job()

        return Loop(name, step, self._stop, self.metrics.errors.labels(name).inc)

    def _swap(self) -> None:
        self.bus.await_version(POLL_S)
        self.models.refresh()
        if not self._trainer:  # Otherwise the trainer's housekeeping does this.
            self.database.finish_scrub()
        if time.monotonic() > self._trimmed_at + TRIM_S:
            self._contexts.expire()
            self.rulebooks.learner.forget_erased()
            machine.return_memory()
            self._trimmed_at = time.monotonic()

    def read(self, query: Query[P, T], *arguments: P.args, **named: P.kwargs) -> T:
        """Call a function of the store with a read connection as its first argument."""
        with self.database.read() as connection:
            return query(connection, *arguments, **named)

    def write(self, change: Query[P, T], *arguments: P.args, **named: P.kwargs) -> T:
        """Call a function of the store in a transaction, with the connection as first argument."""
        with self.database.write() as connection:
            return change(connection, *arguments, **named)

    async def decide(
        self, caller: Caller, comments: Sequence[Comment], *, finish: bool = False
    ) -> list[Decision]:
        """Decide as `Batcher.submit` does. A comment that is stored may create its community."""
        names = {comment.community for comment in comments if comment.origin != "trial"}
        await self.community_limit.create(caller, names)
        return await self.batcher.submit(comments, finish=finish)

    def check_alive(self) -> None:
        """Raise `Unavailable` if any of the replica's threads has stopped."""
        loops = [*self._loops, *(self._trainer.loops if self._trainer else ())]
        threads = {"deciding": self.batcher.alive} | {loop.name: loop.alive for loop in loops}
        for name, alive in threads.items():
            if not alive:
                raise Unavailable(f"the {name} thread has stopped; restart this replica")

    def check_ready(self) -> None:
        self.check_alive()
        self.database.ping()

    def owed(self, community: str) -> tuple[Community, Owed]:
        """Return the community as this replica serves it, and all that its model lacks."""
        served = self.models.get(community).community
        with self.database.read() as connection:
            pending = intake.pending(connection, served)
            stored = communities.get(connection, community)
            rebuilt = rebuilds.done_since(connection, community, served.version)
        erasures = stored.erasures - served.erasures_applied if served.version else 0
        rebuild = rebuilt or stored.needs_rebuild(self.policy.fingerprint)
        return served, Owed(pending, erasures, rebuild)
