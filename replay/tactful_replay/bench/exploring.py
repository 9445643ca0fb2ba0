"""Measure what Thompson sampling is worth: the default policy against itself with no draws."""

import random
from collections.abc import Callable, Sequence

from tactful.labelled import Labelled
from tactful.moderation.simulation import BEST_GUESS, SimulatedCommunity, Simulation
from tactful.settings import Settings
from tactful_replay import results, tasks
from tactful_replay.bench import markdown
from tactful_replay.bench.house import rules
from tactful_replay.bench.house.rules import HouseRule
from tactful_replay.bench.quality.checks import Checks
from tactful_replay.bench.regret import Streams
from tactful_replay.bench.sites import habits
from tactful_replay.bench.sites.habits import HABITS
from tactful_replay.local import LocalPlayer, local_players
from tactful_replay.runs import BATCH, Run
from tactful_replay.study import intervals

RULES = ("in a forum", "investment scams", "schools", "rockets", "Trudeau")
HOUSE_STEPS, BREACHES = 50, 48

NewPlayer = Callable[[int], LocalPlayer]
Play = Callable[[NewPlayer, int], Run]


def _under(rule: HouseRule) -> Play:
    """Return what plays a site with one house rule, whose moderators only remove."""

    def play(new_player: NewPlayer, seed: int) -> Run:
        rng = random.Random(seed)
        rows = [(text, True) for text in rng.sample(rule.breaches, BREACHES)]
        rows += [(text, False) for text in rng.sample(rule.good, HOUSE_STEPS * BATCH - BREACHES)]
        rng.shuffle(rows)
        stream = Labelled([text for text, _ in rows], [toxic for _, toxic in rows], [])
        return habits.play(new_player(seed), stream, HABITS["removals"], seed)

    return play


def run(checks: Checks, steps: int, seeds: Sequence[int]) -> None:
    plays: dict[str, Play] = {
        name: Streams(tasks.load(name, checks.folder / "tasks"), steps, BATCH).play
        for name in tasks.TASKS
    }
    plays |= {f"{r.kind}: {r.name}": _under(r) for r in rules.read(checks) if r.name in RULES}
    with local_players(Settings(policy="laplace")) as local:

        def greedy(_: int) -> LocalPlayer:
            community = SimulatedCommunity(controls=BEST_GUESS)
            return LocalPlayer(Simulation(local.policy, community), local.contexts)

        markdown.header("regret", "default", "no exploring", "saved by exploring, 95% interval")
        for name, play in plays.items():
            drawn, fixed = ([play(new, seed) for seed in seeds] for new in (local.new, greedy))
            saved = intervals.difference(fixed, drawn)
            assert saved
            means = (results.estimate(runs, results.regret).mean for runs in (drawn, fixed))
            interval = f"{saved.low:.4f} to {saved.high:.4f}"
            markdown.row(name, *(f"{mean:.4f}" for mean in means), interval)
