"""The arguments and options that the benchmarks share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Folder = Annotated[
    Path | None, Option("--data-dir", help="Folder of TASK.csv. Unset: download the tasks.")
]
File = Annotated[Path, Argument(help="A labelled file.")]
Files = Annotated[list[Path], Argument(help="Labelled files.")]
TaskFolder = Annotated[Path, Argument(help="Folder of TASK.csv for all four tasks.")]
DatabaseUrl = Annotated[str, Argument(help="The URL of an empty PostgreSQL database.")]
RedisUrl = Annotated[str, Argument(help="The URL of a Redis that nothing else uses.")]
Seed = Annotated[int, Argument(min=0)]
Size = Annotated[int, Argument(min=1)]
Seeds = Annotated[int, Option(min=1, max=10_000, help="Runs to average.")]
Count = Annotated[int, Option(min=1)]
Part = Literal["all", "seen", "unseen"]
