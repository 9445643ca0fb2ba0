"""Do the work of `tactful replay`: play the seeds, and report the result."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tactful.errors import TactfulError
from tactful.labelled import Labelled
from tactful.process.messages import messages, progress_bar
from tactful.settings import Settings
from tactful_replay import results, runs
from tactful_replay.runs import Player, Run, Step
from tactful_replay.scarce import Labelling, Moderated, Scarcity

NewPlayer = Callable[[int], Labelling]


@contextmanager
def players(
    settings: Settings, url: str | None, keep: bool = False
) -> Iterator[tuple[str, NewPlayer]]:
    """Yield the policy's name, and a function that makes a fresh player for a seed.

    On a service each player has a community, which is deleted after its run unless `keep` is set.
    """
    if url:
        from tactful_replay.cleanup import tidy_players
        from tactful_replay.remote import RemotePlayer, Service

        key = settings.key.get_secret_value() if settings.key else None
        with closing(Service(url, key)) as service:
            policy = service.policy()
            if "policy" in settings.model_fields_set and settings.policy != policy:
                raise TactfulError(
                    f"the service runs {policy}, not {settings.policy}; "
                    "leave out --url to play another policy here"
                )
            if keep:
                yield policy, lambda _: RemotePlayer(service)
            else:
                with tidy_players(service) as new_player:
                    yield policy, new_player
    else:
        from tactful_replay.local import local_players

        with local_players(settings) as local:
            yield local.policy.name, local.new


def play_seeds(
    new_player: NewPlayer,
    data: Labelled,
    seeds: Sequence[int],
    steps: int,
    batch: int,
    scarcity: Scarcity | None = None,
) -> list[Run]:
    """Play one run for each seed, and show the progress."""
    streams = {seed: runs.stream(len(data.texts), seed, steps, batch) for seed in seeds}
    length = len(streams[seeds[0]])
    if len(data.texts) < steps * batch:
        messages.print(f"too few comments for {steps} steps of {batch}: playing all, in {length}")
    played = []
    with progress_bar() as progress:
        bar = progress.add_task("starting", total=length * len(seeds))

        def show(done: list[Step]) -> None:
            recent = sum(s.regret for s in done[-10:]) / sum(s.comments for s in done[-10:])
            state = f"seed {seed}, model version {done[-1].version}, recent regret {recent:.3f}"
            progress.update(bar, advance=1, description=state)
            if not messages.is_terminal and len(done) % 20 == 0:
                messages.print(f"step {len(done)} of {length}: {state}")

        for seed, batches in streams.items():
            model = new_player(seed)
            truth = [data.toxic[row] for rows in batches for row in rows]
            player: Player = Moderated(model, truth, scarcity, seed) if scarcity else model
            if player.community:
                messages.print(f"seed {seed} plays in the community {player.community}")
            played.append(Run(seed, player.community, runs.play(player, data, batches, show)))
    return played


def report(task: str, policy: str, played: Sequence[Run], out: Path | None, as_json: bool) -> None:
    """Print the result. With `out`, also save the records and a plot there."""
    summary = results.summary(task, policy, played)
    if as_json:
        print(json.dumps(summary))
    else:
        Console().print(_table(task, policy, played))
    if out:
        from tactful_replay import plots

        records = summary | {"records": [asdict(run) for run in played]}
        (out / "replay.json").write_text(json.dumps(records))
        plots.regret(task, policy, played, out / "regret.png")
        messages.print(f"wrote {out / 'replay.json'} and {out / 'regret.png'}")


def _table(task: str, policy: str, played: Sequence[Run]) -> Table:
    over = f"{len(played)} seeds" if len(played) > 1 else "the steps of one seed"
    comments = sum(step.comments for step in played[0].steps)
    title = Text(f"{task}: {comments:,} comments, model version {played[-1].steps[-1].version}")
    caption = f"Regret per comment, lower is better; ± standard error over {over}"
    columns = "policy", "regret", "first quarter", "last quarter", "published"
    table = Table(*columns, title=title, caption=caption)
    rates = [results.estimate(played, results.published).mean, 1, 0]
    measures = {policy: results.regret, **results.CONSTANTS}
    for (name, measure), rate in zip(measures.items(), rates, strict=True):
        parts = [slice(None), *results.quarters(played)]
        figures = [str(results.estimate(played, measure, part)) for part in parts]
        table.add_row(Text(name), *figures, f"{rate:.0%}")
    return table
