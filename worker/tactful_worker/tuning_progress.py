"""Ask for a tuning of the encoder, and follow it to its end."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from tactful.errors import TactfulError
from tactful.process.messages import messages
from tactful.store.db.database import Database
from tactful.store.queries import rebuilds
from tactful.store.transactions import tunings

HINT_S = 10


def request_and_watch(database: Database, wait: bool) -> None:
    with database.write() as connection:
        tuning = tunings.request(connection)
    messages.print(f"tuning {tuning.id} is {tuning.state}; it goes on without this command")
    if not wait:
        return
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    hidden = not messages.is_terminal
    with Progress(*columns, console=messages, transient=True, disable=hidden) as bar:
        task = bar.add_task(tuning.state, total=1)
        rebuilding = 0
        last_line = ""
        while tuning.open or rebuilding:
            time.sleep(0.5)
            with database.read() as connection:
                tuning = tunings.get(connection, tuning.id)
                rebuilding = rebuilds.moving_to(connection, tuning.id)
            stage = f"rebuilding {rebuilding} heads" if rebuilding else tuning.state
            bar.update(task, description=stage, completed=tuning.progress)
            line = "" if messages.is_terminal else f"{stage}, {int(tuning.progress * 10) * 10}%"
            if tuning.state == "queued" and time.time() > tuning.updated_at + HINT_S:
                line = "waiting for a trainer of the default policy: `tactful serve`, or a worker"
            if line and line != last_line:
                messages.print(line)
                last_line = line

    table = Table("community", "held-out labels", "log loss before", "after")
    for check in tuning.checks or ():
        losses = (f"{check[when]:.3f}" for when in ("loss_before", "loss_after"))
        table.add_row(Text(check["community"]), str(check["labels"]), *losses)
    if tuning.checks:
        Console().print(table)
    if tuning.state not in ("active", "rejected"):
        raise TactfulError(f"the tuning ended as {tuning.state}: {tuning.detail}")
    print(f"rejected: {tuning.detail}" if tuning.detail else "the tuned encoder is in use")
