"""`tactful bench`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from tactful import cli
from tactful.errors import TactfulError
from tactful.settings import Settings

bench = Typer(no_args_is_help=True, help="Measure Tactful beside its peers.")


@bench.command()
@cli.with_settings(*cli.ENCODER_FLAGS, *cli.MACHINE_FLAGS, *cli.DRAW_FLAGS)
def regret(
    settings: Settings,
    tasks: Annotated[str, Option(help="Tasks or labelled files.")] = "toxic,imdb,offensive,hate",
    seeds: Annotated[int, Option(min=1, max=10_000)] = 20,
    first_seed: Annotated[int, Option(min=0)] = 0,
    steps: Annotated[int, Option(min=1)] = 100,
    batch: Annotated[int, Option(min=1, max=1024)] = 32,
    folder: Annotated[
        Path | None, Option("--data-dir", help="Folder of TASK.csv. Unset: download the tasks.")
    ] = None,
    peers: Annotated[bool, Option(help="They need the extra `peers`.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Play the default policy and its peers on the same streams of comments."""
    from rich.console import Console

    from tactful_replay.bench import regret as measured
    from tactful_replay.tasks import load

    loaded = {name: load(name, folder) for name in cli.listed(tasks)}
    if not loaded:
        raise TactfulError("--tasks takes one task or more")
    default = settings.model_copy(update={"policy": "laplace"})
    numbers = range(first_seed, first_seed + seeds)
    by_task = {
        name: measured.measure(default, name, measured.Streams(data, steps, batch), numbers, peers)
        for name, data in loaded.items()
    }
    if as_json:
        print(json.dumps(by_task))
    else:
        Console().print(measured.table(by_task, seeds))
