"""Measure regret with no rewards, and labels that are few, late and noisy."""

from pathlib import Path

from tactful.labelled import Labelled
from tactful.moderation.simulation import BEST_GUESS
from tactful.settings import Settings
from tactful_replay import results, runs, tasks
from tactful_replay.bench import markdown
from tactful_replay.local import Players, local_players
from tactful_replay.runs import BATCH
from tactful_replay.scarce import Moderated, Scarcity
from tactful_replay.study import intervals

ARMS = {
    "the prior, frozen": Scarcity(0, 0, 0, "random"),
    "picked at random": Scarcity(0.1, 10, 0.05, "random"),
    "picked by the queue": Scarcity(0.1, 10, 0.05, "queue"),
}


def play(players: Players, data: Labelled, scarcity: Scarcity, seed: int) -> runs.Run:
    player, batches = players.new(seed), runs.stream(len(data.texts), seed, 100, BATCH)
    if not scarcity.labelled:
        player.simulation.community.controls = BEST_GUESS
    truth = [data.toxic[row] for rows in batches for row in rows]
    return runs.Run(seed, None, runs.play(Moderated(player, truth, scarcity, seed), data, batches))


def run(folder: Path, seeds: range) -> None:
    by_task = {task: tasks.load(task, folder) for task in tasks.TASKS}
    with local_players(Settings()) as players:
        markdown.header("task", *ARMS, "lead over frozen", "over random")
        for task, data in by_task.items():
            played = [[play(players, data, arm, seed) for seed in seeds] for arm in ARMS.values()]
            *others, by_queue = played
            means = [f"{results.estimate(arm, results.regret).mean:.4f}" for arm in played]
            leads = [intervals.difference(arm, by_queue) for arm in others]
            markdown.row(task, *means, *(f"{x.low:.4f} to {x.high:.4f}" for x in leads if x))
