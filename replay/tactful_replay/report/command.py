"""The command `tactful report`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tactful import cli
from tactful.errors import TactfulError
from tactful.settings import DEFAULT_COMMUNITY, Settings, listed


@cli.with_settings("data_dir", "database_url", "policy", *cli.MODEL_FLAGS, *cli.DRAW_FLAGS)
@cli.with_reading
def report(
    settings: Settings,
    reading: dict[str, Any],
    file: Annotated[Path | None, Argument(help="Past moderation, as for `import`.")] = None,
    toxic_cost: Annotated[
        float, Option(min=1e-3, max=1e3, help="With a file: good comments withheld, for one toxic.")
    ] = 2,
    rows: Annotated[int, Option(min=64, help="With a file: the most to play.")] = 10_000,
    out: Annotated[Path, Option(help="With a file: the page to write.")] = Path("report.html"),
    title: Annotated[str, Option(help="With a file: its name on the page.")] = "",
    logged: Annotated[bool, Option("--logged", help="Use the logged decisions instead.")] = False,
    community: str = DEFAULT_COMMUNITY,
    days: Annotated[float, Option(min=0, help="With --logged: how far back.")] = 30,
    publish_below: Annotated[str, Option(help="With --logged: risks to try.")] = "0.2,0.33,0.5",
    candidate: Annotated[
        bool, Option("--candidate", help="With --logged: also try the policy of these settings.")
    ] = False,
    as_json: cli.AsJson = False,
) -> None:
    """Estimate how Tactful would do on your file, or another threshold or policy on the log."""
    from rich.console import Console

    from tactful import labelled, policies
    from tactful.bandit.rewards import Rewards
    from tactful.process.messages import messages
    from tactful.store.db.database import Database
    from tactful_replay.report import counterfactual, page, playthrough

    if logged == (file is not None):
        raise TactfulError("give a FILE or --logged")
    if file is None:
        thresholds = [_risk(each) for each in listed(publish_below)]
        with closing(Database(settings)) as database:
            history = counterfactual.LoggedDecisions.load(database, community, days)
            other = policies.load(settings) if candidate else None
            findings = counterfactual.compare(history, thresholds, other, database)
        table = counterfactual.table(findings)
    else:
        if out.is_dir():
            raise TactfulError(f"--out takes a file, and {out} is a folder")
        out.parent.mkdir(parents=True, exist_ok=True)
        data = labelled.read(file, **reading)
        for note in data.notes:
            messages.print(note)
        played = playthrough.play(settings, data, rows, Rewards().at_cost(toxic_cost))
        findings = playthrough.findings(played)
        page.write(title or file.name, findings, out)
        messages.print(f"wrote {out}, with the plots and the worst mistakes")
        table = playthrough.table(findings)
    if as_json:
        print(json.dumps(findings))
    else:
        Console(markup=False, emoji=False).print(table)


def _risk(value: str) -> float:
    if value.replace(".", "", 1).isdecimal() and float(value) <= 1:
        return float(value)
    raise TactfulError(f"--publish-below takes risks from 0 to 1, not {value!r}")
