"""Write logs as JSON lines on standard error, without comment text or keys."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from tactful.errors import TactfulError

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonLines(logging.Formatter):
    """A formatter that writes a record and its `extra` fields as one JSON object."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS},
        }
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, TactfulError):
            line["error"] = str(error)
        elif error:
            # A library's message may quote a comment, so only the type and the place are kept.
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = type(error).__name__
            line["at"] = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
        return json.dumps(line, default=str)


def configure(level: str) -> None:
    """Log Tactful's packages from `level` up, and other libraries from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in (
        "tactful",
        "tactful_service",
        "tactful_worker",
        "tactful_replay",
        "tactful_training",
    ):
        logging.getLogger(package).setLevel(level.upper())
