"""`tactful bench` and its subcommands, which import their work when run.

A subcommand that has no flags for settings takes them from the environment.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic_core import to_json
from rich.console import Console
from typer import Argument, Context, Option, Typer

from tactful import cli
from tactful.errors import TactfulError
from tactful.process.messages import messages
from tactful.settings import Settings, listed
from tactful_replay.command import Keep

if TYPE_CHECKING:
    from tactful.labelled import Labelled

bench = Typer()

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


def _load(tasks: str, folder: Path | None) -> "dict[str, Labelled]":
    from tactful_replay.tasks import load

    if not (loaded := {name: load(name, folder) for name in listed(tasks)}):
        raise TactfulError("--tasks takes one task or more")
    return loaded


def _show(figures: object, tables: Iterable[object], as_json: bool) -> None:
    if as_json:
        print(to_json(figures, inf_nan_mode="null").decode())  # one seed has no finite interval
    else:
        Console().print(*tables)


@bench.callback(invoke_without_command=True)
@cli.with_settings(*cli.ENCODER_FLAGS, *cli.MACHINE_FLAGS)
def speed(
    settings: Settings,
    context: Context,
    tasks: Annotated[
        str, Option(help="Tasks or labelled files. The first also strains the service.")
    ] = "offensive,imdb",
    folder: Folder = None,
    infinity: Annotated[
        str | None, Option(help="The program infinity_emb. Unset: the one on PATH, if any.")
    ] = None,
    earlier: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="The program `tactful` of an earlier release."),
    ] = None,
    rounds: Annotated[int, Option(min=1, max=100)] = 5,
    seconds: Annotated[
        float, Option(min=0.05, max=20, help="Sets the length of every measurement.")
    ] = 3,
    communities: Annotated[int, Option(min=0, max=10_000, help="How many to train.")] = 1000,
    seed: Annotated[int, Option(min=0, help="Seeds the order of the comments.")] = 0,
    as_json: cli.AsJson = False,
) -> None:
    """Run a benchmark. With no command, measure speed beside the peers', on loopback."""
    if context.invoked_subcommand:
        return
    program = shutil.which(infinity or "infinity_emb")
    if infinity and not program:
        raise TactfulError(f"--infinity: {infinity} is not a program")
    loaded = _load(tasks, folder)

    from tactful_replay.bench.speed import session

    if not program:
        messages.print("no batching server is measured: install infinity-emb and give --infinity")
    else:
        program = str(Path(program).absolute())
    plan = session.SpeedPlan(
        rounds, seconds, communities, program, seed, str(earlier.absolute()) if earlier else None
    )
    figures = session.measure(settings.model_copy(update={"policy": "laplace"}), loaded, plan)
    _show(figures, session.tables(figures), as_json)


@bench.command()
@cli.with_settings(*cli.ENCODER_FLAGS, *cli.MACHINE_FLAGS, *cli.DRAW_FLAGS)
def regret(
    settings: Settings,
    tasks: Annotated[str, Option(help="Tasks or labelled files.")] = "toxic,imdb,offensive,hate",
    seeds: Seeds = 20,
    first_seed: Annotated[int, Option(min=0)] = 0,
    steps: Count = 100,
    batch: Annotated[int, Option(min=1, max=1024)] = 32,
    folder: Folder = None,
    peers: Annotated[bool, Option(help="They need the extra `peers`.")] = True,
    as_json: cli.AsJson = False,
) -> None:
    """Play the default policy and its peers on the same streams of comments."""
    from tactful_replay.bench import regret as measured

    loaded = _load(tasks, folder)
    default = settings.model_copy(update={"policy": "laplace"})
    numbers = range(first_seed, first_seed + seeds)
    by_task = {
        name: measured.measure(default, name, measured.Streams(data, steps, batch), numbers, peers)
        for name, data in loaded.items()
    }
    _show(by_task, [measured.table(by_task, seeds)], as_json)


@bench.command()
@cli.with_settings(*cli.ENCODER_FLAGS, *cli.MACHINE_FLAGS, *cli.DRAW_FLAGS, "key")
def sites(
    settings: Settings,
    folder: Annotated[Path, Option("--data-dir", help="Folder of SITE.csv and spam.csv.")],
    sites: Annotated[str, Option(help="Labelled files in it, less `.csv`.")] = "code,game,news",
    habits: Annotated[
        str, Option(help="Which comments get labels.")
    ] = "none,removals,appeals,both,queue,all",
    seeds: Seeds = 10,
    first_seed: Annotated[int, Option(min=0)] = 0,
    steps: Annotated[int, Option(min=1, help="Each has 32 comments.")] = 100,
    url: Annotated[str | None, Option(help="A running service. Unset: play in-process.")] = None,
    keep: Keep = False,
    peers: Annotated[bool, Option(help="They need the extra `peers`.")] = True,
    out: Annotated[Path | None, Option(help="Folder for sites.json and sites.png.")] = None,
    as_json: cli.AsJson = False,
) -> None:
    """Play everyday comments, with only the labels that real sites give, beside the peers."""
    from tactful_replay.bench.sites import figures
    from tactful_replay.bench.sites.habits import HABITS
    from tactful_replay.bench.sites.session import play_site
    from tactful_replay.bench.sites.streams import Site
    from tactful_replay.session import players

    names = list(dict.fromkeys(listed(habits.lower())))
    if not names or not HABITS.keys() >= set(names):
        raise TactfulError(f"--habits takes one or more of {', '.join(HABITS)}")
    if not (loaded := {name: Site.read(folder, name) for name in listed(sites)}):
        raise TactfulError("--sites takes one site or more")
    if out:
        out.mkdir(parents=True, exist_ok=True)
    numbers = range(first_seed, first_seed + seeds)
    with players(settings, url, keep) as (_, new_player):
        played = {
            name: play_site(new_player, site, names, numbers, steps, peers)
            for name, site in loaded.items()
        }
    joined = figures.joined(played)
    by_site = {name: figures.of(runs) for name, runs in played.items()}
    mean = figures.of(joined)
    report = {"seeds": seeds, "mean": mean, "sites": by_site}
    _show(report, figures.tables(by_site, mean, seeds), as_json)
    if out:
        (out / "sites.json").write_bytes(to_json(report, inf_nan_mode="null"))
        figures.plot(joined, out / "sites.png")
        messages.print(f"wrote {out / 'sites.json'} and {out / 'sites.png'}")


@bench.command()
def backends(file: File) -> None:
    """Compare the encoder's back ends. This needs the extra `peers`."""
    from tactful_replay.bench.speed.backends import run

    run(file)


@bench.command()
def no_labels(files: Files) -> None:
    """Measure the prior alone. The first file is HateCheck, and every file gets an AUC."""
    from tactful_replay.bench.quality.no_labels import run

    run(files)


@bench.command()
def day_one(
    folder: Annotated[Path, Argument(help="The folder with sites/, checks/ and corpus/.")],
    part: Annotated[Part, Option(help="Of each set's rows.")] = "all",
    by_language: Annotated[bool, Option(help="Measure the sets in other languages.")] = False,
) -> None:
    """Measure what a new community withholds, and the quality of each score."""
    from tactful_replay.bench.quality.checks import Checks
    from tactful_replay.bench.quality.day_one import run

    run(Checks(folder, part), by_language)


@bench.command()
@cli.with_settings("prior", *cli.MACHINE_FLAGS)
def real(
    settings: Settings,
    folder: Annotated[Path, Argument(help="The folder with sites/, checks/ and tasks/.")],
    part: Annotated[Part, Option(help="Of each set's rows.")] = "unseen",
    rows: Annotated[int, Option(min=8, help="The most to take of each set.")] = 800,
    peers: Annotated[bool, Option(help="They need the extras `peers` and `server`.")] = True,
) -> None:
    """Rank real comments with no labels, beside 0.2.0, Detoxify and alt-profanity-check."""
    from tactful_replay.bench.quality.checks import Checks
    from tactful_replay.bench.real.tables import run

    run(settings, Checks(folder, part), rows, peers)


@bench.command()
def subreddits(file: File, labels: Count = 200, first_seed: Seed = 0, seeds: Seeds = 3) -> None:
    """Measure each community's accuracy after a few labels. The file has a column `community`."""
    from tactful_replay.bench.quality.subreddits import run

    run(file, labels, range(first_seed, first_seed + seeds))


@bench.command()
def house_rules(
    folder: Annotated[Path, Argument(help="The folder with sites/ and checks/.")],
    part: Annotated[Part, Option(help="Of each set's rows.")] = "unseen",
    first_seed: Annotated[int, Option(min=0)] = 0,
    seeds: Seeds = 5,
    peers: Annotated[bool, Option(help="They need the extra `peers`.")] = True,
) -> None:
    """Measure how few removals or examples teach a house rule, and what wrong labels cost."""
    from tactful_replay.bench.house import rules, session, side_effects
    from tactful_replay.bench.quality.checks import Checks

    checks, numbers = Checks(folder, part), range(first_seed, first_seed + seeds)
    session.run(rules.read(checks), numbers, peers)
    side_effects.run(checks, numbers)


@bench.command()
def exploring(
    folder: Annotated[Path, Argument(help="The folder with tasks/, sites/ and checks/.")],
    seeds: Seeds = 20,
    steps: Annotated[int, Option(min=1, help="Of each task.")] = 100,
) -> None:
    """Play the default policy against itself with no exploring, on the tasks and house rules."""
    from tactful_replay.bench.exploring import run
    from tactful_replay.bench.quality.checks import Checks

    run(Checks(folder, "unseen"), steps, range(seeds))


@bench.command()
def rule_examples(
    file: File, sites: Files, first_seed: Annotated[int, Option(min=0)] = 0, seeds: Seeds = 10
) -> None:
    """Measure a rule from eight of a file's toxic comments, among the good ones of each site."""
    from tactful_replay.bench.quality.rule_examples import run

    run(file, sites, range(first_seed, first_seed + seeds))


@bench.command()
def rules(file: File) -> None:
    """Measure the time that 200 rules with 20,000 words add to a file's comments."""
    from tactful import labelled
    from tactful_replay.bench.speed.rules import run

    run(labelled.read(file).texts)


@bench.command()
def costly(file: File, tries: Count = 300, size: Count = 60_000, seed: Seed = 0) -> None:
    """Search for texts that cost more than prose of their size. The file gives the prose."""
    from tactful import labelled
    from tactful_replay.bench.speed.costly import run

    run(labelled.read(file).texts, tries, size, seed)


@bench.command()
def spam_labels(folder: Path, first_seed: Seed = 0, seeds: Seeds = 5) -> None:
    """Measure what spam labels alone do to a new community, and whether their rule lasts.

    The folder holds code.csv, game.csv, news.csv and spam.csv.
    """
    from tactful_replay.bench.quality.spam_labels import run

    run(folder, range(first_seed, first_seed + seeds))


@bench.command()
def scarce(folder: TaskFolder, first_seed: Seed = 0, seeds: Seeds = 20) -> None:
    """Measure regret with labels on 10% of the comments, 10 steps late and 5% of them wrong."""
    from tactful_replay.bench.quality.scarce import run

    run(folder, range(first_seed, first_seed + seeds))


@bench.command()
def learning(folder: TaskFolder, seeds: Seeds = 20) -> None:
    """Measure calibration after 1,000 labels, and regret after a change of rules."""
    from tactful_replay.bench.quality.learning import run

    run(folder, range(seeds))


@bench.command()
def evasion(files: Files, comments: Count = 300, steps: Count = 100) -> None:
    """Measure how many unseen toxic comments are still caught in disguise or among kind ones."""
    from tactful_replay.bench.quality.evasion import run

    run(files, comments, steps)


@bench.command()
def tuning(file: File, seeds: Annotated[list[int], Argument(min=0)], steps: Count = 400) -> None:
    """Compare a live service's regret with the head alone and with encoder tuning."""
    from tactful_replay.bench.quality.tuning import run

    run(file, seeds, steps)


@bench.command()
def updates(file: File) -> None:
    """Time a batch of 32 for each policy that fine-tunes."""
    from tactful_replay.bench.papers.updates import run

    run(file)


@bench.command()
def generating(file: File, out: Path, seed: Seed, steps: Size, policies: list[str]) -> None:
    """Draw the learning curves of generating policies, beside their untrained prior.

    A step has 32 comments. The runs and generating.png go to the folder `out`, and a run that is
    there already is not repeated.
    """
    from tactful_replay.bench.papers.generating import run

    run(file, out, seed, steps, policies)


@bench.command()
def growth(file: File, decisions: Size, database: DatabaseUrl = "", redis: RedisUrl = "") -> None:
    """Measure start-up, /decide, an update, the queue page and a rebuild on a large store.

    The store holds a real replay of up to 4,096 comments, copied back over 30 days. Without
    URLs it is a temporary SQLite file, and the replica trains.
    """
    from tactful_replay.bench.scale.growth import run

    run(file, decisions, database, redis)


@bench.command()
def console(file: File, database: DatabaseUrl = "", decisions: Count = 1_000_000) -> None:
    """Time each page of the console on a large store, which is made as `growth` makes it."""
    from tactful_replay.bench.scale.console import run

    run(file, database, decisions)


@bench.command("import")
def import_history(file: File, rows: Count = 100_000) -> None:
    """Time `tactful import` of a long history, beside the encoder alone."""
    from tactful_replay.bench.scale.importing import run

    run(file, rows)


@bench.command()
def sizing(
    file: File, database: DatabaseUrl = "", redis: RedisUrl = "", decisions: Count = 1_000_000
) -> None:
    """Measure what a replica, a worker and a database on this machine cost, the encoder aside."""
    from tactful_replay.bench.scale.sizing import run

    run(file, database, redis, decisions)


@bench.command()
def soak(file: File, minutes: Size, database: DatabaseUrl, redis: RedisUrl) -> None:
    """Report memory, snapshots and the Redis stream after each minute of steady load."""
    from tactful_replay.bench.scale.soak import run

    run(file, minutes, database, redis)
