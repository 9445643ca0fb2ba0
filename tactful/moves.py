"""This module keeps the import paths of earlier releases working.

Importing an old path gives the very module that is now at the new one. An entry with a colon is a
name that has left that module, or has changed.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

MOVES = {
    "tactful.encoder.batches": "tactful.encoder.backends.batches",
    "tactful.encoder.blocks": "tactful.language.blocks",
    "tactful.encoder.build": "tactful.encoder.backends.int8_build",
    "tactful.encoder.cache": "tactful.encoder.backends.int8_cache",
    "tactful.encoder.files": "tactful.encoder.model_files",
    "tactful.encoder.graph": "tactful.encoder.backends.int8_graph",
    "tactful.encoder.half": "tactful.encoder.backends.torch_half",
    "tactful.encoder.int8": "tactful.encoder.backends.onnx_int8",
    "tactful.encoder.language": "tactful.language.split_model",
    "tactful.encoder.prompt": "tactful.language.prompt",
    "tactful.encoder.reference": "tactful.encoder.backends.torch_fp32",
    "tactful.encoder.speaker": "tactful.language.generator",
    "tactful.encoder.switched": "tactful.language.row_adapter",
    "tactful.encoder.text": "tactful.encoder.windowing",
    "tactful.encoder.tuning": "tactful.encoder.training.fine_tuning",
    "tactful.encoder.tuning_process": "tactful.encoder.training.tuning_process",
    "tactful.policies.retuning": "tactful.policies.encoder_tuning",
    "tactful.store.alerts": "tactful.store.feedback.floods",
    "tactful.store.arrays": "tactful.store.db.arrays",
    "tactful.store.bus": "tactful.bus.notices",
    "tactful.store.checkpoints": "tactful.store.models.checkpoints",
    "tactful.store.command": "tactful.store.backup_commands",
    "tactful.store.connect": "tactful.bus.connect",
    "tactful.store.database": "tactful.store.db.database",
    "tactful.store.decisions": "tactful.store.comments.decisions",
    "tactful.store.decisions:Comment": "tactful.moderation.records:Comment",
    "tactful.store.decisions:Decision": "tactful.moderation.records:Decision",
    "tactful.store.decisions:record": "tactful.store.comments.recording:record",
    "tactful.store.decisions:row": "tactful.moderation.pipeline:record",
    "tactful.store.encoders": "tactful.store.models.encoders",
    "tactful.store.engines": "tactful.store.db.engines",
    "tactful.store.feedback": "tactful.store.feedback.intake",
    "tactful.store.labels": "tactful.store.feedback.labels",
    "tactful.store.ledger": "tactful.store.feedback.ledger",
    "tactful.store.privacy": "tactful.store.comments.privacy",
    "tactful.store.rebuilds": "tactful.store.models.rebuilds",
    "tactful.store.reversals": "tactful.store.comments.reversals",
    "tactful.store.review": "tactful.store.reviewing.queue",
    "tactful.store.review:Search": "tactful.store.reviewing.search:Search",
    "tactful.store.review:SCAN": "tactful.store.reviewing.search:SCAN",
    "tactful.store.review:report": "tactful.store.reviewing.reports:report",
    "tactful.store.review:report_reasons": "tactful.store.reviewing.reports:reasons",
    "tactful.store.review:search": "tactful.store.reviewing.search:search",
    "tactful.store.schema": "tactful.store.db.schema",
    "tactful.store.silence": "tactful.store.feedback.silence",
    "tactful.store.snapshots": "tactful.store.models.snapshots",
    "tactful.store.stats": "tactful.store.comments.stats",
    "tactful.store.streams": "tactful.bus.redis_streams",
    "tactful.store.tables": "tactful.store.db.tables",
    "tactful.store.tallies": "tactful.store.comments.tallies",
    "tactful.store.transfer": "tactful.store.db.transfer",
    "tactful.store.tunings": "tactful.store.models.tunings",
    "tactful.store.undo": "tactful.store.feedback.undo",
    "tactful.store.versions": "tactful.store.models.versions",
    "tactful_replay.report.rehearsal": "tactful_replay.report.playthrough",
    "tactful_replay.study.conduct": "tactful_replay.study.session",
    "tactful_replay.study.tuning": "tactful_replay.study.hyperparameters",
    "tactful_service.access": "tactful_service.auth.callers",
    "tactful_service.batcher": "tactful_service.deciding.batcher",
    "tactful_service.bodies": "tactful_service.http.bodies",
    "tactful_service.command": "tactful_service.cli.commands",
    "tactful_service.decider": "tactful_service.deciding.decider",
    "tactful_service.desk": "tactful_service.operations.moderation",
    "tactful_service.doctor": "tactful_service.cli.doctor",
    "tactful_service.explaining": "tactful_service.deciding.explaining",
    "tactful_service.exporting": "tactful_service.cli.exporting",
    "tactful_service.express": "tactful_service.routes.decide_shortcut",
    "tactful_service.gate": "tactful_service.http.admission",
    "tactful_service.keyring": "tactful_service.auth.keyring",
    "tactful_service.keys_command": "tactful_service.cli.keys_command",
    "tactful_service.languages": "tactful_service.deciding.languages",
    "tactful_service.limits": "tactful_service.auth.rate_limits",
    "tactful_service.models": "tactful_service.deciding.model_cache",
    "tactful_service.problems": "tactful_service.http.problems",
    "tactful_service.process": "tactful_service.cli.serving",
    "tactful_service.protocol": "tactful_service.http.protocol",
    "tactful_service.routes.access": "tactful_service.routes.keys",
    "tactful_service.routes.steering": "tactful_service.routes.settings",
    "tactful_service.steward": "tactful_service.operations.administration",
    "tactful_service.wire": "tactful_service.schemas",
    "tactful_service.wire.envelopes": "tactful_service.schemas.envelopes",
    "tactful_service.wire.keys": "tactful_service.schemas.keys",
    "tactful_service.wire.records": "tactful_service.schemas.records",
    "tactful_service.wire.schemas": "tactful_service.schemas.site",
    "tactful_worker.courier": "tactful_worker.webhook_delivery",
    "tactful_worker.learner": "tactful_worker.learning.learner",
    "tactful_worker.spool": "tactful_worker.import_spool",
    "tactful_worker.watch": "tactful_worker.tuning_progress",
}


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        # An old path that now names a package is that package. See `forwarded`.
        is_alias = fullname in MOVES and not MOVES[fullname].startswith(f"{fullname}.")
        return ModuleSpec(fullname, self) if is_alias else None

    def exec_module(self, module: ModuleType) -> None:
        old_path = module.__name__
        moved = sys.modules[old_path] = importlib.import_module(MOVES[old_path])
        for old, new in MOVES.items():
            if old.startswith(f"{old_path}:"):
                setattr(moved, old.partition(":")[2], pkgutil.resolve_name(new))


def forwarded(package: str) -> Callable[[str], object]:
    """Return the `__getattr__` of a package that has taken the name of one of its own modules."""

    def attribute(name: str) -> object:
        if name.startswith("__") or find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(MOVES[package]), name)

    return attribute


def install() -> None:
    """Make the old paths importable."""
    sys.meta_path.insert(0, _OldPaths())
