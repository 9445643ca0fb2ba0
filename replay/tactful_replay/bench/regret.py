"""Play constant policies, the peers and three forms of ours on the same streams."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.markup import escape
from rich.table import Table

from tactful.bandit.rewards import Action
from tactful.labelled import Labelled
from tactful.moderation.simulation import BEST_GUESS, SimulatedCommunity, Simulation
from tactful.process.messages import messages, progress_bar
from tactful.settings import Settings
from tactful_replay import results, runs
from tactful_replay.bench import peers
from tactful_replay.local import LocalPlayer, local_players
from tactful_replay.runs import Player, Run
from tactful_replay.study import intervals
from tactful_replay.study.hyperparameters import FIRST_SEED

OURS, VW = "Tactful", "Vowpal Wabbit"
SEARCH_SEEDS = range(FIRST_SEED, FIRST_SEED + 2)

NewPlayer = Callable[[int], Player]


@dataclass(frozen=True)
class Streams:
    data: Labelled
    steps: int
    batch: int

    def rows(self, seed: int) -> list[list[int]]:
        return runs.stream(len(self.data.texts), seed, self.steps, self.batch)

    def play(self, new_player: NewPlayer, seed: int) -> Run:
        return Run(seed, None, runs.play(new_player(seed), self.data, self.rows(seed)))


class _Frozen(LocalPlayer):
    def learn(self, rewards: Sequence[float]) -> int:
        return 0


class _ShownEveryLabel(LocalPlayer):
    labels: Iterator[list[bool]]

    def learn(self, rewards: Sequence[float]) -> int:
        return self.take(next(self.labels))


def measure(
    settings: Settings, name: str, streams: Streams, seeds: Sequence[int], with_peers: bool
) -> dict[str, Any]:
    """Return each policy's regret, and by how much it exceeds ours, paired by seed."""
    data = streams.data

    def greedy() -> Simulation:
        return Simulation(local.policy, SimulatedCommunity(controls=BEST_GUESS))

    def constant(action: Action) -> NewPlayer:
        return lambda _: peers.Fixed(dict.fromkeys(data.texts, action))

    def shown(seed: int) -> Player:
        player = _ShownEveryLabel(greedy(), local.contexts)
        player.labels = ([data.toxic[row] for row in rows] for rows in streams.rows(seed))
        return player

    players = {"always publish": constant("publish"), "always withhold": constant("withhold")}
    if with_peers:
        profanity, options = peers.profanity_check(data), _search_vw(name, streams)
        players[VW] = lambda seed: peers.VowpalWabbit(options, seed)
        players["alt-profanity-check"] = lambda _: profanity
    players["our prior, frozen"] = lambda _: _Frozen(greedy(), local.contexts)
    players[OURS] = lambda seed: local.new(seed)
    players[f"{OURS}, shown every label"] = shown

    played: dict[str, list[Run]] = {label: [] for label in players}
    with local_players(settings) as local, progress_bar() as progress:
        for seed in progress.track(seeds, description=name):
            for label, new_player in players.items():
                played[label].append(streams.play(new_player, seed))
            if not messages.is_terminal:
                messages.print(f"{name}: seed {seed} done")
    figures = {label: _figures(by_seed, played[OURS]) for label, by_seed in played.items()}
    if with_peers:
        figures[VW]["options"] = options
    return figures


def _search_vw(name: str, streams: Streams) -> str:
    """Return Vowpal Wabbit's best options for this task, on seeds that are not reported."""

    def regret(options: str) -> float:
        tried = [streams.play(lambda s: peers.VowpalWabbit(options, s), s) for s in SEARCH_SEEDS]
        return results.estimate(tried, results.regret).mean

    with progress_bar() as progress:
        grid = progress.track(peers.VW_GRID, description=f"{name}: options of {VW}")
        best = min(grid, key=regret)
    messages.print(f"{name}: {VW} is best with {best}")
    return best


def _figures(played: Sequence[Run], by_tactful: Sequence[Run]) -> dict[str, Any]:
    regret, gap = results.estimate(played, results.regret), intervals.difference(played, by_tactful)
    _, last_quarter = results.quarters(played)
    return {
        "regret": regret.mean,
        "stderr": regret.stderr,
        "regret_last_quarter": results.estimate(played, results.regret, last_quarter).mean,
        "publish_rate": results.estimate(played, results.published).mean,
        "over_ours_95": [gap.low, gap.high] if gap else None,
    }


def table(by_task: dict[str, dict[str, Any]], seeds: int) -> Table:
    shown = Table(
        "policy",
        *map(escape, by_task),
        "mean",
        caption=f"Regret per comment, lower is better; ± standard error over {seeds} paired seeds",
    )
    for label in next(iter(by_task.values())):
        cells = [results.Estimate(t[label]["regret"], t[label]["stderr"]) for t in by_task.values()]
        shown.add_row(label, *map(str, cells), f"{statistics.mean(e.mean for e in cells):.3f}")
    return shown
