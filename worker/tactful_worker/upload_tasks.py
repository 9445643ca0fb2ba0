"""Preview, report on or import an uploaded file. It runs in a child process."""

import json
import os
import threading
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from tactful import cli
from tactful.labelled import LabelledFile
from tactful.process.machine import give_way
from tactful.settings import Settings
from tactful.store.transactions.uploads import Upload
from tactful_worker import importing
from tactful_worker.import_spool import Spool

MARK = b"upload: "  # It begins each line that is meant for the parent.
REPORT_ROWS = 4000
_saying = threading.Lock()


def _say(**outcome: Any) -> None:
    with _saying, open(1, "wb", closefd=False) as out:
        out.write(b"\n" + MARK + json.dumps(outcome).encode() + b"\n")


def _keep_saying() -> None:
    while True:
        _say()
        time.sleep(1)


def run(settings: Settings, upload: Upload, path: Path, toxic_cost: float) -> None:
    give_way()
    threading.Thread(target=_keep_saying, daemon=True).start()
    options = {name: value for name, value in upload.options.items() if value not in (None, [])}
    confirmed = options.pop("confirmed", False)
    if upload.task == "preview":
        _preview(settings, path, options)
    elif upload.task == "report":
        _say(report=_report(settings, upload.name, path, options, toxic_cost))
    else:
        counts = importing.run(
            settings,
            path,
            options,
            upload.community,
            dry_run=False,
            confirm=lambda _: confirmed,
            on_progress=lambda share: _say(progress=share),
        )
        _say(counts=counts, preview=None, report=None)


def _preview(settings: Settings, path: Path, options: dict[str, Any]) -> None:
    reading, doubt = LabelledFile(path, **options), None
    try:
        with closing(Spool(reading.entries())) as spool:
            doubt = importing.doubt_about(reading, spool, importing.shipped_policy(settings))
    finally:  # The values help to answer a question that the reading ends with.
        values = [asdict(value) for value in reading.values.values()]
        found = {"form": reading.form, "values": values, "skips": reading.skips, "doubt": doubt}
        _say(preview=found | {"chosen": reading.chosen} | importing.counts_of(reading))


def _report(
    settings: Settings, name: str, path: Path, options: dict[str, Any], toxic_cost: float
) -> str:
    """Run the command `tactful report`, whose package a worker does not import."""
    for field in settings.model_fields_set:
        if (value := getattr(settings, field)) is not None:
            plain = value.get_secret_value() if isinstance(value, SecretStr) else value
            os.environ[f"TACTFUL_{field.upper()}"] = str(plain)
    page = path.with_name("report.html")
    given = options | {"out": page, "rows": REPORT_ROWS, "toxic_cost": toxic_cost, "title": name}
    flags = [
        f"--{flag.replace('_', '-')}={','.join(value) if isinstance(value, list) else value}"
        for flag, value in given.items()
    ]
    cli.app()(["report", str(path), *flags], standalone_mode=False)
    return page.read_text(encoding="utf-8")
