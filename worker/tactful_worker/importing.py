"""This module imports past moderation into the ledger, and trains the model on it."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tactful import policies
from tactful.bandit import scores
from tactful.bandit.controls import Ruling
from tactful.bandit.rewards import Action
from tactful.bus.connect import open_bus
from tactful.cleaning import remembering
from tactful.errors import TactfulError
from tactful.labelled import Reading
from tactful.messages import messages, progress_bar
from tactful.moderation import likeness, pipeline
from tactful.moderation.records import Comment, NewDecision
from tactful.settings import Settings
from tactful.store import communities
from tactful.store.comments import recording
from tactful.store.db.database import Database
from tactful.store.feedback import intake
from tactful.store.feedback.intake import IMPORT, Feedback, Giver
from tactful.store.models.snapshots import Model, Snapshots
from tactful_worker.import_spool import Spool
from tactful_worker.learning.learner import Learner
from tactful_worker.metrics import ProcessMetrics, TrainerMetrics

CHUNK = 256
SAY_S = 10  # Without a terminal, a line of progress is printed this often.
_OUTCOMES = {"accepted": "new", "replaced": "changed", "unchanged": "known", "ignored": "known"}

Labelled = tuple[Comment, bool]


def run(
    settings: Settings, file: Path, options: dict[str, Any], community: str, dry_run: bool
) -> dict[str, int]:
    """Import a labelled file and return counts. Read all of it before storing anything."""
    reading = Reading(file, **options)
    with closing(Spool(reading)) as spool:
        for note in reading.notes:
            messages.print(note)
        counts = {"rows": reading.toxic + reading.ok, "toxic": reading.toxic, "ok": reading.ok}
        counts["skipped"] = reading.skipped
        if dry_run:
            return counts
        rows = (
            (Comment(text, community, f"import:{n}", origin="import"), toxic)
            for text, toxic, n in spool
        )
        with closing(Database(settings)) as database:
            return counts | _Importer(settings, database, community).take(rows, counts["rows"])


class _Importer:
    def __init__(self, settings: Settings, database: Database, community: str) -> None:
        self._database, self._community = database, community
        self._policy = policy = policies.load(settings)
        self._snapshots = Snapshots(database, policy, settings.data_dir)
        with database.write() as connection:
            communities.create(connection, community)
            stored = communities.get(connection, community)
        if not stored.fits(policy.fingerprint):
            raise TactfulError(
                f"the model of {community!r} is of another policy, prior or encoder: "
                "give this command the service's settings"
            )
        if not stored.controls.learning:
            messages.print(f"learning is stopped in {community!r}: the labels will wait")
        # A larger batch costs the Laplace policy less time, and it learns no worse.
        if settings.policy == "laplace":
            settings = settings.model_copy(update={"train_batch": CHUNK})
        bus = open_bus(settings, lambda: None)
        self._learner = Learner(self._snapshots, bus, settings, TrainerMetrics(ProcessMetrics()))

    def take(self, rows: Iterator[Labelled], total: int) -> dict[str, int]:
        counts = Counter(new=0, changed=0, known=0)
        printed_at = time.monotonic()
        with progress_bar() as progress, ThreadPoolExecutor(self._policy.lanes + 1) as pool:
            bar = progress.add_task("importing", total=total)
            stored = pool.submit(list[str])  # No chunk comes before the first: this yields [].
            # While one chunk is read, the one before it is stored and learned.
            while chunk := list(itertools.islice(rows, CHUNK)):
                ids, new = self._read(chunk, pool)
                counts.update(stored.result())
                stored = pool.submit(self._store, chunk, ids, new)
                progress.update(bar, completed=counts.total())
                if not messages.is_terminal and time.monotonic() > printed_at + SAY_S:
                    messages.print(f"{counts.total():,} of {total:,}")
                    printed_at = time.monotonic()
            counts.update(stored.result())
        return dict(counts)

    def _read(
        self, chunk: Sequence[Labelled], pool: ThreadPoolExecutor
    ) -> tuple[list[str | None], list[NewDecision]]:
        """Return each row's decision id, or None if it is new, and decisions for the new rows."""
        with self._database.read() as connection:
            ids = recording.identified(connection, [comment for comment, _ in chunk])
        if not (new := [pair for pair, id in zip(chunk, ids, strict=True) if id is None]):
            return ids, []
        model = self._snapshots.load_newest(self._community)
        size = 32 if self._policy.lanes > 1 else CHUNK
        parts = [new[start : start + size] for start in range(0, len(new), size)]
        return ids, [row for rows in pool.map(lambda p: _rows(model, p), parts) for row in rows]

    def _store(
        self, chunk: Sequence[Labelled], ids: Sequence[str | None], new: Sequence[NewDecision]
    ) -> list[str]:
        with self._database.write() as connection:
            made = iter(recording.record(connection, new) if new else ())
            items = [
                Feedback(id or next(made).id, "toxic" if toxic else "ok")
                for id, (_, toxic) in zip(ids, chunk, strict=True)
            ]
            receipts, _ = intake.append(connection, items, Giver(IMPORT))
        while self._learner.learn(self._community):
            pass
        return [_OUTCOMES[receipt.status] for receipt in receipts]


@remembering()
def _rows(model: Model, labelled: Sequence[Labelled]) -> list[NewDecision]:
    """Make a decision for each comment, with the model's risk and the action of its label."""
    contexts = model.policy.read([comment.text for comment, _ in labelled])
    rngs = np.random.default_rng(0).spawn(len(labelled))
    rows = []
    choices = model.snapshot.act(contexts, rngs, model.community.rewards)
    for (comment, toxic), choice, context in zip(labelled, choices, contexts, strict=True):
        action: Action = "withhold" if toxic else "publish"
        as_labelled = replace(choice, action=action, propensity=None, explored=False)
        ruling = Ruling(as_labelled, action, "risk")
        alike = likeness.of(comment.text)
        scored = scores.of(model.policy, context)
        about = model.community, model.policy, alike
        rows.append(pipeline.record(comment, ruling, *about, scored=scored))
    return rows
