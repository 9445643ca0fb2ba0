"""Play a live service's default community, with the head alone and with tuning.

A site's comments take days to come, so the stream waits for each tuning. The benchmark asks for a
tuning when the trainer would begin one.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tactful.labelled import Labelled
from tactful.policies.encoder_tuning import labels_until_next
from tactful.settings import DEFAULT_COMMUNITY, Settings
from tactful_replay import results, runs
from tactful_replay.bench.speed import servers
from tactful_replay.remote import RemotePlayer, Service
from tactful_replay.runs import BATCH
from tactful_replay.tasks import read

FIRST_AT = 2000  # labels, unless TACTFUL_ENCODER_TUNING_LABELS says otherwise


def tune(server: servers.Server) -> int:
    """Ask for a tuning and wait for its end. Return the number of labels that it trained on."""
    started, id = time.monotonic(), server.call("/tunings", {}).json()["id"]
    while True:
        time.sleep(1)
        in_use = server.call("/model").json()["tuning"] == id
        tuning = server.call("/tunings").json()["tunings"][0]
        if in_use or tuning["state"] in ("rejected", "failed"):
            print(f"  {time.monotonic() - started:.0f} s: {tuning}", flush=True)
            return int(tuning["labels"] or 0)


def last_quarter(data: Labelled, seed: int, steps: int, tuned: bool) -> float:
    """Return the regret per comment over the last quarter of the steps."""
    due = first = Settings().encoder_tuning_labels or FIRST_AT

    def on_step(so_far: list[runs.Step]) -> None:
        nonlocal due
        if tuned and (labels := sum(step.published for step in so_far)) >= due:
            print(f"  step {len(so_far)}, {labels} labels")
            due = labels + labels_until_next(first, tune(server))

    settings = servers.inherited_settings() | {"seed": seed}
    with servers.tactful(settings) as server, closing(Service(server.url, None)) as service:
        player = RemotePlayer(service)
        player.community = DEFAULT_COMMUNITY
        stream = runs.stream(len(data.texts), seed, steps, BATCH)
        played = [runs.Run(seed, None, runs.play(player, data, stream, on_step))]
    return results.estimate(played, results.regret, results.quarters(played)[1]).mean


def run(file: Path, seeds: Sequence[int], steps: int) -> None:
    data = read(file, at_least=steps * BATCH)
    for seed in seeds:
        head, tuned = (last_quarter(data, seed, steps, tunes) for tunes in (False, True))
        change = f"{tuned / head - 1:+.1%}" if head else "no regret to lower"
        print(f"seed {seed}: head {head:.3f}, tuned {tuned:.3f}, {change}", flush=True)
