"""Time each page of the console, on a large store with a tenth of it labelled."""

import statistics
from pathlib import Path

from tactful.store.views.queue import VIEWS
from tactful_replay.bench.scale import stores
from tactful_replay.tasks import read

PAGES = ["queue", "search", "search?q=zebra+crossing", "search?q=u17", "search?label=toxic"]
PAGES += ["decision?id={id}", "try", "dashboard", "history", "settings", "keys"]
PAGES += [f"queue?view={view}" for view in VIEWS[1:]]
PAGES += ["search?reported=true", "author?name=u17", "copies?id={id}", "transparency", "start"]
PAGES += ["communities", "progress", "rules", "adviser", "surge", "manual", "search?q=%22of+the%22"]


def run(file: Path, database_url: str, decisions: int) -> None:
    replayed = min(decisions, stores.REPLAYED)
    data = read(file, at_least=replayed)
    with stores.empty(database_url) as store:
        with store.served() as (replica, _):
            id = stores.replay(replica, data, replayed)
        print(f"{stores.grow(store, decisions):,} decisions")
        with store.served() as (replica, _):
            for page in PAGES:
                times = replica.visits_ms(page.format(id=id))
                print(f"{page}: first {times[0]:.0f} ms, median {statistics.median(times):.0f} ms")
