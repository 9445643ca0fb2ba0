"""The command `tactful study`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tactful import cli
from tactful.errors import TactfulError
from tactful.settings import Settings, listed


@cli.with_settings(*cli.MODEL_FLAGS, *cli.DRAW_FLAGS)
def study(
    settings: Settings,
    out: Annotated[Path, Option(help="Folder of the records and the report.")] = Path("out/study"),
    policies: Annotated[
        str | None, Option(help="Separated by commas. Unset: all that do not generate.")
    ] = None,
    tasks: Annotated[str, Option(help="Tasks or labelled files.")] = "toxic,imdb,offensive,hate",
    seeds: Annotated[int, Option(min=1, max=10_000)] = 20,
    steps: Annotated[int, Option(min=1)] = 100,
    batch: Annotated[int, Option(min=1, max=1024)] = 32,
    pool: Annotated[int | None, Option(min=1, help="Draw from this many rows of a task.")] = None,
    folder: Annotated[
        Path | None, Option("--data-dir", help="Folder of TASK.csv. Unset: download the tasks.")
    ] = None,
    tuning_seeds: Annotated[int, Option(min=0, max=10_000, help="0: keep the defaults.")] = 10,
    tuning_steps: Annotated[int, Option(min=1)] = 50,
    ablations: Annotated[str, Option(help="Some of these, or none.")] = "dropout,scratch,size",
    scratch_seeds: Annotated[int | None, Option(min=1, max=10_000, help="Unset: --seeds.")] = None,
    sizes: Annotated[
        str | None, Option(help="Models to compare. Unset: distilgpt2, or the preset's gpt2-xl.")
    ] = None,
    minutes: Annotated[float | None, Option(min=0, help="Begin no run after this long.")] = None,
) -> None:
    """Compare policies on tasks over paired seeds, and write a report. Run it again to resume."""
    from tactful.policies import GENERATING, NAMES, check
    from tactful_replay.study.arms import Task
    from tactful_replay.study.design import ABLATIONS, Design
    from tactful_replay.study.session import conduct
    from tactful_replay.tasks import load

    names = listed((policies or "").lower()) or [n for n in NAMES if n not in GENERATING]
    for name in names:
        check(name)
    parts = [name for name in listed(ablations.lower()) if name != "none"]
    if unknown := set(parts) - set(ABLATIONS):
        raise TactfulError(f"there is no ablation {min(unknown)!r}: choose {', '.join(ABLATIONS)}")
    loaded = [
        Task.pooled(Path(name).name.lower(), load(name, folder), pool) for name in listed(tasks)
    ]
    if not loaded or len({task.name for task in loaded}) < len(loaded):
        raise TactfulError("--tasks takes one task or more, each with a name of its own")
    other = "openai-community/gpt2-xl" if settings.preset == "paper" else "distilbert/distilgpt2"
    design = Design(
        settings=settings,
        policies=names,
        tasks=loaded,
        seeds=seeds,
        steps=steps,
        batch=batch,
        tuning_seeds=tuning_seeds,
        tuning_steps=tuning_steps,
        ablations=parts,
        scratch_seeds=scratch_seeds or seeds,
        sizes=listed(sizes or other),
    )
    conduct(design, out, minutes)
