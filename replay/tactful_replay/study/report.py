"""Write a study's self-contained HTML page, and its figures as PNG files."""

import base64
import statistics
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from tactful_replay import results
from tactful_replay.runs import Run
from tactful_replay.study import claims, figures
from tactful_replay.study.arms import Arm
from tactful_replay.study.records import RunLog

Label = Callable[[Arm], str]


def _task(arm: Arm) -> str:
    return arm.task.name


def _policy(arm: Arm) -> str:
    return arm.policy


def _model(arm: Arm) -> str:
    return Path(arm.base.language_model).name


def write(
    parts: Mapping[str, Sequence[Arm]],
    tuned: Sequence[Mapping[str, Any]],
    records: RunLog,
    out: Path,
) -> Path:
    """Write the report in `out`, and return its path. `tuned` lists the search's trials."""

    def panels(arms: Sequence[Arm], panel: Label, label: Label) -> dict[str, dict[str, list[Run]]]:
        grouped: dict[str, dict[str, list[Run]]] = {}
        for arm in arms:
            if runs := records.runs(arm):
                grouped.setdefault(panel(arm), {})[label(arm)] = runs
        return grouped

    def image(name: str, figure: Figure) -> str:
        figure.savefig(out / f"{name}.png", dpi=100)
        return base64.b64encode((out / f"{name}.png").read_bytes()).decode()

    def section(name: str, grouped: figures.Panels) -> dict[str, Any] | None:
        if not grouped:
            return None
        return {"image": image(name, figures.curves(grouped)), "table": _table(grouped)}

    def beside_main(part: str) -> list[Arm]:
        """Return an ablation's arms, after the main ones of the same policy and task."""
        played = [arm for arm in parts.get(part, ()) if records.runs(arm)]
        pairs = {(arm.policy, arm.task.name) for arm in played}
        return [arm for arm in parts["main"] if (arm.policy, arm.task.name) in pairs] + played

    main = panels(parts["main"], _task, _policy)
    rates = panels(parts.get("dropout", ()), _task, lambda arm: f"rate {arm.recipe['dropout']}")
    scratch = panels(beside_main("scratch"), _task, _model)
    sizes = panels(beside_main("size"), lambda arm: f"{_task(arm)}, {_model(arm)}", _policy)
    every = [(part, arm) for part, arms in parts.items() for arm in arms]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = environment.get_template("report.html").render(
        missing=sum(len(arm.seeds) - len(records.runs(arm)) for _, arm in every),
        main=section("regret", main),
        final=image("final", figures.final(main)) if main else None,
        ratios=image("ratios", figures.ratios(main)) if main else None,
        claims=claims.findings(main, panels(parts.get("scratch", ()), _task, _policy)),
        stuck=claims.STUCK,
        ablations={
            "Dropout rate": section("dropout", rates),
            "Greedy on a small transformer trained from scratch": section("scratch", scratch),
            "Model size": section("size", sizes),
        },
        trials=tuned,
        arms=[
            (part, arm, len(seconds), statistics.median(seconds))
            for part, arm in every
            if (seconds := records.seconds(arm))
        ],
    )
    (out / "report.html").write_text(page, "utf-8")
    return out / "report.html"


def _table(panels: figures.Panels) -> dict[str, Any]:
    rows: dict[str, dict[str, str]] = {}
    for title, panel in panels.items():
        for label, runs in panel.items():
            regret = results.estimate(runs, results.regret)
            cell = str(regret) if len(runs) > 1 else f"{regret.mean:.3f} (one seed)"
            rows.setdefault(label, {})[title] = cell
    return {"columns": list(panels), "rows": rows}
