"""A checkpoint is a snapshot too large for SQL, kept in a folder that all processes share."""

import contextlib
import os
import secrets
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from tactful.errors import TactfulError, Unavailable
from tactful.store.db.database import Database

MARK = "checkpoints"  # the secret that names the shared folder
ORPHAN_S = 3600  # a younger file that no row names may belong to a commit that is under way


class Checkpoints:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "checkpoints"

    def check_shared(self, database: Database) -> None:
        """Raise unless this is the folder that the first process on this database used."""
        self._folder.mkdir(parents=True, exist_ok=True)
        token = secrets.token_hex(8)
        self._marker(token).touch()
        first_token = database.secret(MARK, proposal=token)
        if first_token != token:
            self._marker(token).unlink()
        if not self._marker(first_token).exists():
            raise TactfulError(
                f"this policy keeps its weights in {self._folder}, which is not the folder that "
                "other processes on this database use: give all of them one shared "
                "TACTFUL_DATA_DIR. If that folder is lost, create the file "
                f"{self._marker(first_token)}, and the models will be rebuilt from the feedback."
            )

    def _marker(self, token: str) -> Path:
        return self._folder / f"shared-{token}"

    def write(self, weights: bytes) -> str:
        """Write a new file, flush it, and return its name. Nobody reads it until a row names it."""
        name = f"{secrets.token_hex(16)}.safetensors"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / name).open("wb") as file:
                file.write(weights)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            self.remove([name])
            raise Unavailable(f"cannot write to {self._folder}: {error.strerror}") from None
        return name

    def read(self, name: str) -> bytes:
        """Return a file's bytes, or no bytes if it is gone."""
        try:
            return (self._folder / name).read_bytes()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise Unavailable(f"cannot read from {self._folder}: {error.strerror}") from None

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def sweep(self, named: Collection[str | None]) -> None:
        """Remove old files that no row names, which a crash during a commit or pruning leaves."""
        for path in self._folder.glob("*.safetensors"):
            with contextlib.suppress(FileNotFoundError):
                if path.name not in named and path.stat().st_mtime < time.time() - ORPHAN_S:
                    path.unlink()
