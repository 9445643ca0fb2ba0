"""400 steps in a live service's default community, with the head alone and with encoder tuning.

.venv/bin/python benchmarks/tuning.py DIR/hate.csv 0 1 2    (the seeds)

A site's comments take days to come, so the stream waits for each tuning. They are asked for when
the trainer would begin them.
"""

import sys
import time
from contextlib import closing
from pathlib import Path

from tactful import labelled
from tactful.policies.encoder_tuning import labels_until_next
from tactful.settings import DEFAULT_COMMUNITY, Settings
from tactful_replay import runs
from tactful_replay.bench.speed import servers
from tactful_replay.remote import RemotePlayer, Service

STEPS, BATCH = 400, 32


def tune(service: Service) -> dict:
    started, id = time.monotonic(), service.call("POST", "/tunings")["id"]
    while service.call("GET", "/model")["tuning"] != id:
        time.sleep(1)
        if service.call("GET", "/tunings")["tunings"][0]["state"] in ("rejected", "failed"):
            break
    tuning = service.call("GET", "/tunings")["tunings"][0]
    print(f"  {time.monotonic() - started:.0f} s: {tuning}", flush=True)
    return tuning


def last_quarter(data: labelled.Labelled, seed: int, tuned: bool) -> float:
    settings = {"seed": seed, "encoder_tuning_labels": 0, "threads": Settings().threads}
    with servers.tactful(settings) as server, closing(Service(server.url, None)) as service:
        player, due = RemotePlayer(service), Settings().encoder_tuning_labels
        player.community = DEFAULT_COMMUNITY

        def on_step(steps: list[runs.Step]) -> None:
            nonlocal due
            if tuned and (labels := sum(step.published for step in steps)) >= due:
                print(f"  step {len(steps)}, {labels} labels")
                due = labels + labels_until_next(
                    Settings().encoder_tuning_labels, tune(service)["labels"]
                )

        steps = runs.play(player, data, runs.stream(len(data.texts), seed, STEPS, BATCH), on_step)
    return sum(step.regret for step in steps[-STEPS // 4 :]) / (STEPS // 4 * BATCH)


if __name__ == "__main__":
    comments = labelled.read(Path(sys.argv[1]))
    for number in map(int, sys.argv[2:]):
        head, both = (last_quarter(comments, number, tuned) for tuned in (False, True))
        print(
            f"seed {number}: head {head:.3f}, tuned {both:.3f}, {both / head - 1:+.1%}", flush=True
        )
