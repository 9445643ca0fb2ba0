"""`tactful replay`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tactful import cli
from tactful.settings import Settings


@cli.with_settings("policy", *cli.MODEL_FLAGS, *cli.DRAW_FLAGS, "key")
def replay(
    settings: Settings,
    task_or_file: Annotated[str, Argument(help="toxic, imdb, offensive, hate or a labelled file.")],
    url: Annotated[str | None, Option(help="A running service. Unset: play in-process.")] = None,
    seeds: Annotated[int, Option(min=1, max=10_000, help="Runs to average.")] = 1,
    first_seed: Annotated[int, Option(min=0)] = 0,
    steps: Annotated[int, Option(min=1)] = 100,
    batch: Annotated[int, Option(min=1, max=1024, help="Comments in a step.")] = 32,
    tasks: Annotated[
        Path | None, Option("--data-dir", help="Folder of TASK.csv. Unset: download the task.")
    ] = None,
    text_column: Annotated[str | None, Option(help="Name, or number from 1.")] = None,
    label_column: Annotated[str | None, Option(help="Name, or number from 1.")] = None,
    threshold: Annotated[float | None, Option(help="A label over this score is toxic.")] = None,
    out: Annotated[Path | None, Option(help="Folder for replay.json and regret.png.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Play labelled comments through a policy, and measure its regret."""
    from tactful.policies.recipes import for_task
    from tactful_replay import session
    from tactful_replay.console import messages
    from tactful_replay.tasks import load

    if out:
        out.mkdir(parents=True, exist_ok=True)
    data = load(
        task_or_file, tasks, text_column=text_column, label_column=label_column, threshold=threshold
    )
    for note in data.notes:
        messages.print(note)
    with session.players(for_task(settings, task_or_file.lower()), url) as (policy, new_player):
        numbers = range(first_seed, first_seed + seeds)
        played = session.play_seeds(new_player, data, numbers, steps, batch)
    session.report(Path(task_or_file).name, policy, played, out, as_json)
