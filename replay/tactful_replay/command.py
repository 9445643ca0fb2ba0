"""The command `tactful replay`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from tactful import cli, extras
from tactful.settings import Settings

Keep = Annotated[bool, Option("--keep", help="With --url: leave its communities on the service.")]


@cli.with_settings("policy", *cli.MODEL_FLAGS, *cli.DRAW_FLAGS, "key")
@cli.with_reading
def replay(
    settings: Settings,
    reading: dict[str, Any],
    task_or_file: Annotated[str, Argument(help="toxic, imdb, offensive, hate or a labelled file.")],
    url: Annotated[str | None, Option(help="A running service. Unset: play in-process.")] = None,
    seeds: Annotated[int, Option(min=1, max=10_000, help="Runs to average.")] = 1,
    first_seed: Annotated[int, Option(min=0)] = 0,
    steps: Annotated[int, Option(min=1)] = 100,
    batch: Annotated[int, Option(min=1, max=1024, help="Comments in a step.")] = 32,
    tasks: Annotated[
        Path | None, Option("--data-dir", help="Folder of TASK.csv. Unset: download the task.")
    ] = None,
    labelled: Annotated[
        float | None, Option(min=0, max=1, help="Send no rewards, and label this share instead.")
    ] = None,
    delay: Annotated[int, Option(min=0, help="Steps by which those labels are late.")] = 0,
    noise: Annotated[float, Option(min=0, max=1, help="The share of them that is wrong.")] = 0,
    pick: Annotated[Literal["queue", "random"], Option(help="Which are labelled.")] = "queue",
    out: Annotated[Path | None, Option(help="Folder for replay.json and regret.png.")] = None,
    as_json: cli.AsJson = False,
    keep: Keep = False,
) -> None:
    """Play labelled comments through a policy, and measure its regret."""
    from tactful.policies.recipes import for_task
    from tactful.process.messages import messages
    from tactful_replay import session
    from tactful_replay.scarce import Scarcity
    from tactful_replay.tasks import load

    scarcity = None
    if labelled is not None or delay or noise:
        scarcity = Scarcity(1 if labelled is None else labelled, delay, noise, pick)
    if out:
        extras.require("matplotlib", "the plot of --out")
        out.mkdir(parents=True, exist_ok=True)
    data = load(task_or_file, tasks, **reading)
    for note in data.notes:
        messages.print(note)
    settings = for_task(settings, task_or_file.lower())
    with session.players(settings, url, keep) as (policy, new_player):
        numbers = range(first_seed, first_seed + seeds)
        played = session.play_seeds(new_player, data, numbers, steps, batch, scarcity)
    session.report(Path(task_or_file).name, policy, played, out, as_json)
