"""The subcommands of `tactful bench` that measure how well it decides."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tactful import cli
from tactful.settings import Settings
from tactful_replay.bench.options import (
    Count,
    File,
    Files,
    Part,
    Seed,
    Seeds,
    Size,
    TaskFolder,
)

bench = Typer()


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
def generating(file: File, out: Path, seed: Seed, steps: Size, policies: list[str]) -> None:
    """Draw the learning curves of generating policies, beside their untrained prior.

    A step has 32 comments. The runs and generating.png go to the folder `out`, and a run that is
    there already is not repeated.
    """
    from tactful_replay.bench.papers.generating import run

    run(file, out, seed, steps, policies)


@bench.command()
def authors(
    folder: Annotated[Path, Argument(help="The folder with code.csv, game.csv and so on.")],
    first_seed: Annotated[int, Option(min=0)] = 0,
    seeds: Seeds = 2,
    days: Count = 30,
) -> None:
    """Mix floods and raids into a month of each site, with made-up authors and times."""
    from tactful_replay.bench.authors.session import run

    run(folder, range(first_seed, first_seed + seeds), days)


@bench.command()
def adviser(
    folder: Annotated[Path, Argument(help="The folder with sites/ and checks/.")],
    part: Annotated[Part, Option(help="Of the house rules' rows.")] = "unseen",
    first_seed: Annotated[int, Option(min=0)] = 0,
    seeds: Seeds = 5,
    steps: Annotated[int, Option(min=2, help="Each has 32 comments.")] = 100,
) -> None:
    """Play the sites and the house rules with a simulated adviser, and no other label."""
    from tactful_replay.bench.adviser.session import run
    from tactful_replay.bench.quality.checks import Checks

    run(Checks(folder, part), range(first_seed, first_seed + seeds), steps)


@bench.command()
def names(files: Annotated[list[Path], Argument(help="Each has one name on each line.")]) -> None:
    """Measure the share of some names, or websites, that a new community withholds."""
    from tactful_replay.bench.authors.names import run

    run(files)
