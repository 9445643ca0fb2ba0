"""Which bus the settings ask for."""

from collections.abc import Callable

from tactful.settings import Settings
from tactful.store.bus import Bus, LocalBus


def open_bus(settings: Settings, on_error: Callable[[], None]) -> Bus:
    if settings.redis_url is None:
        return LocalBus()
    from tactful.store.streams import RedisBus

    return RedisBus(settings.redis_url.get_secret_value(), on_error)
