"""A backup is one SQLite file: the whole database, and the checkpoints that it names."""

from tactful.store.backups.restoring import restore
from tactful.store.backups.saving import back_up

__all__ = ["back_up", "restore"]
