"""Delete the communities that a replay has made on a service, however it ends."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tactful.errors import TactfulError
from tactful.process.messages import messages
from tactful_replay.remote import RemotePlayer, Service

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def tidy_players(service: Service) -> Iterator[Callable[[int], RemotePlayer]]:
    """Yield a function that makes a player for a run. Each run must end before the next begins.

    A run's community is deleted when the next run begins, or when the block is left.
    """
    playing: list[str] = []
    left: dict[str, str] = {}  # This says why each of these communities could not be deleted.

    def delete() -> None:
        for name in playing:
            try:
                service.delete(name)
            except TactfulError as error:
                left[name] = str(error)
        playing.clear()

    def new_player(seed: int) -> RemotePlayer:
        delete()
        player = RemotePlayer(service)
        playing.append(player.community)
        return player

    with _signals_as_exits():
        try:
            yield new_player
        finally:
            delete()
            for cause in dict.fromkeys(left.values()):
                names = ", ".join(name for name, why in left.items() if why == cause)
                messages.print(f"left on the service: {names}, since {cause}")


@contextmanager
def _signals_as_exits() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind the stack, as Ctrl-C does. `nohup` still holds."""
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [each for each in _ENDING if is_main and signal.getsignal(each) == signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
