"""Import past moderation into the ledger, and train the model on it."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tactful import policies
from tactful.bandit import scores
from tactful.bandit.controls import Ruling
from tactful.bandit.policy import Policy, other_generations
from tactful.bandit.rewards import Action
from tactful.bus.connect import open_bus
from tactful.cleaning import parse, remembering
from tactful.errors import TactfulError
from tactful.labelled import LabelledFile
from tactful.labelled.entries import FileEntry
from tactful.moderation import assessments, likeness
from tactful.moderation.records import Comment, NewDecision
from tactful.moderation.state import StoredDecision
from tactful.process.messages import messages, progress_bar
from tactful.settings import Settings
from tactful.store.db.database import Database
from tactful.store.queries import communities
from tactful.store.snapshots import Model, Snapshots
from tactful.store.transactions import intake, recording
from tactful.store.transactions.intake import IMPORT, Feedback, Sender
from tactful_worker import import_checks
from tactful_worker.import_spool import Spool
from tactful_worker.learning.learner import Learner
from tactful_worker.metrics import ProcessMetrics, TrainerMetrics

CHUNK = 256
SAY_S = 10  # Without a terminal, a line of progress is printed this often.
_OUTCOMES = {"accepted": "new", "replaced": "changed", "unchanged": "known", "ignored": "known"}


@dataclass(frozen=True)
class _Row:
    entry: FileEntry
    comment: Comment
    by_text: Comment  # This is how it is known if its file has no ids, as none had in 0.1.0.

    @classmethod
    def of(cls, entry: FileEntry, number: int, community: str) -> "_Row":
        by_text = Comment(entry.text, community, f"import:{number}", entry.author, "import")
        return cls(entry, replace(by_text, external_id=entry.id or by_text.external_id), by_text)


def run(
    settings: Settings,
    file: Path,
    options: dict[str, Any],
    community: str,
    dry_run: bool,
    confirm: Callable[[str], bool] = lambda doubt: False,
    on_progress: Callable[[float], None] = lambda share: None,
) -> dict[str, int]:
    """Import a labelled file and return counts. Read all of it before storing anything.

    If its labels look wrong, `confirm` is given the doubt, and says whether to go on.
    """
    reading = LabelledFile(file, **options)
    with closing(Spool(reading.entries())) as spool:
        for note in reading.notes:
            messages.print(note)
        shipped = shipped_policy(settings)
        if (doubt := doubt_about(reading, spool, shipped)) and not confirm(doubt):
            raise TactfulError(
                f"{doubt}. Nothing was imported. Name the labels with --toxic-value and "
                "--ok-value, or if they are read rightly, give --yes"
            )
        counts = counts_of(reading)
        if dry_run:
            return counts
        policy = shipped if _as_shipped(settings) == settings else policies.load(settings)
        rows = (_Row.of(entry, number, community) for entry, number in spool.entries())
        with closing(Database(settings)) as database:
            messages.print(f"importing into {community!r}; {database.describe()}")
            importer = _Importer(settings, policy, database, community)
            return counts | importer.take(rows, counts["rows"], on_progress)


def counts_of(reading: LabelledFile) -> dict[str, int]:
    counts = {"rows": reading.toxic + reading.ok, "toxic": reading.toxic, "ok": reading.ok}
    return counts | {"skipped": reading.skipped}


def _as_shipped(settings: Settings) -> Settings:
    return settings.model_copy(update={"policy": "laplace", "prior": None, "encoder": None})


def shipped_policy(settings: Settings) -> Policy:
    """Load the profile's own model, which knows abuse whatever the settings' policy does."""
    return policies.load(_as_shipped(settings))


def doubt_about(reading: LabelledFile, spool: Spool, policy: Policy) -> str | None:
    toxic, ok = (spool.sample(kind, import_checks.SAMPLE) for kind in (True, False))
    values = sum(bool(each.value) for each in reading.values.values())
    return import_checks.doubt(policy, toxic, ok, values, reading.certain)


class _Importer:
    def __init__(
        self, settings: Settings, policy: Policy, database: Database, community: str
    ) -> None:
        self._database, self._community, self._policy = database, community, policy
        self._snapshots = Snapshots(database, policy, settings.data_dir)
        with database.write() as connection:
            communities.create(connection, community)
            stored = communities.get(connection, community)
        if not stored.fits({policy.fingerprint, *other_generations(policy)}):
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

    def take(
        self, rows: Iterator[_Row], total: int, on_progress: Callable[[float], None]
    ) -> dict[str, int]:
        counts = Counter(new=0, changed=0, known=0)
        printed_at = time.monotonic()
        with progress_bar() as progress, ThreadPoolExecutor(self._policy.lanes + 1) as pool:
            bar = progress.add_task("importing", total=total)
            stored = pool.submit(list[str])  # No chunk comes before the first: this yields [].
            # While one chunk is read, the one before it is stored and learned.
            while chunk := list(itertools.islice(rows, CHUNK)):
                known, new = self._read(chunk, pool)
                counts.update(stored.result())
                stored = pool.submit(self._store, chunk, known, new)
                progress.update(bar, completed=counts.total())
                on_progress(counts.total() / total)
                if not messages.is_terminal and time.monotonic() > printed_at + SAY_S:
                    messages.print(f"{counts.total():,} of {total:,}")
                    printed_at = time.monotonic()
            counts.update(stored.result())
        return dict(counts)

    def _read(
        self, chunk: Sequence[_Row], pool: ThreadPoolExecutor
    ) -> tuple[list[StoredDecision | None], list[NewDecision]]:
        """Return each row's stored decision or None, and decisions for the rows that have none."""
        with self._database.read() as connection:
            by_id = recording.identified(connection, [row.comment for row in chunk])
            by_text = recording.identified(connection, [row.by_text for row in chunk])
        known = [first or second for first, second in zip(by_id, by_text, strict=True)]
        if not (new := [row for row, stored in zip(chunk, known, strict=True) if stored is None]):
            return known, []
        model = self._snapshots.load_newest(self._community)
        size = 32 if self._policy.lanes > 1 else CHUNK
        parts = [new[start : start + size] for start in range(0, len(new), size)]
        return known, [
            row for rows in pool.map(lambda p: _decided(model, p), parts) for row in rows
        ]

    def _store(
        self,
        chunk: Sequence[_Row],
        known: Sequence[StoredDecision | None],
        new: Sequence[NewDecision],
    ) -> list[str]:
        """Store the labels, and return what became of each row.

        A comment that Tactful itself has decided is left alone: its status may be Tactful's own.
        """
        with self._database.write() as connection:
            made = iter(recording.record(connection, new) if new else ())
            items = [
                Feedback(
                    stored.id if stored else next(made).id, "toxic" if row.entry.toxic else "ok"
                )
                for stored, row in zip(known, chunk, strict=True)
                if stored is None or stored.origin == "import"
            ]
            receipts, _ = intake.append(connection, items, Sender(IMPORT))
        while self._learner.learn(self._community):
            pass
        outcomes = [_OUTCOMES[receipt.status] for receipt in receipts]
        return outcomes + ["known"] * (len(chunk) - len(outcomes))


@remembering()
def _decided(model: Model, rows: Sequence[_Row]) -> list[NewDecision]:
    """Make a decision for each comment, with the model's risk and the action of its label."""
    texts = [parse(row.entry.text).words_to_learn for row in rows]
    contexts = model.policy.read(texts)
    rngs = np.random.default_rng(0).spawn(len(rows))
    decided = []
    choices = model.snapshot.act(contexts, rngs, model.community.rewards)
    for row, text, choice, context in zip(rows, texts, choices, contexts, strict=True):
        action: Action = "withhold" if row.entry.toxic else "publish"
        as_labelled = replace(choice, action=action, propensity=None, explored=False)
        ruling = Ruling(as_labelled, action, "risk")
        assessment = assessments.Assessment(
            row.comment,
            choice,
            scores=scores.of(model.policy, context),
            likeness=likeness.of(row.entry.text),
            read_as=None if text == row.entry.text else text,
        )
        new = assessments.record(assessment, ruling, model.community, model.policy)
        if (written := row.entry.created_at) and written < new.created_at:
            # The fraction of a second keeps comments of one date apart, for paging.
            new = replace(new, created_at=written + new.created_at % 0.5)
        decided.append(new)
    return decided
