"""Regret with no rewards, and labels on 10% of comments: 10 steps late, and 5% of them wrong.

.venv/bin/python benchmarks/scarce.py DIR [FIRST_SEED]
"""

import functools
import sys
from contextlib import closing
from pathlib import Path

from tactful import policies
from tactful.settings import Settings
from tactful_replay import results, runs, tasks
from tactful_replay.local import Contexts, LocalPlayer
from tactful_replay.scarce import Moderated, Scarcity
from tactful_replay.study import intervals

ARMS = {
    "the prior, frozen": Scarcity(0, 0, 0, "random"),
    "picked at random": Scarcity(0.1, 10, 0.05, "random"),
    "picked by the queue": Scarcity(0.1, 10, 0.05, "queue"),
}


def play(policy, contexts, data, scarcity, seed):
    batches, player = (
        runs.stream(len(data.texts), seed, 100, 32),
        LocalPlayer(policy, contexts, seed),
    )
    player.snapshot = player.snapshot.steered(None if scarcity.labelled else 0, None)
    truth = [data.toxic[row] for rows in batches for row in rows]
    return runs.Run(seed, None, runs.play(Moderated(player, truth, scarcity, seed), data, batches))


def main(folder: str, first: str = "0") -> None:
    settings, seeds = Settings(), range(int(first), int(first) + 20)
    policy = policies.load(settings)
    print("| task |", " | ".join(ARMS), "| lead over frozen | over random |\n" + "|---" * 6 + "|")
    with closing(Contexts(policy, settings.cache_dir)) as contexts:
        for task in tasks.TASKS:
            own = functools.partial(play, policy, contexts, tasks.load(task, Path(folder)))
            *others, ours = played = [[own(arm, seed) for seed in seeds] for arm in ARMS.values()]
            means = [f"{results.estimate(each, results.regret).mean:.4f}" for each in played]
            leads = [intervals.difference(each, ours) for each in others]
            cells = [task, *means, *(f"{lead.low:.4f} to {lead.high:.4f}" for lead in leads)]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
