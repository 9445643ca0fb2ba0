"""Open the bus that the settings ask for."""

from collections.abc import Callable

from tactful.bus.notices import Bus, LocalBus
from tactful.settings import Settings


def open_bus(settings: Settings, on_error: Callable[[], None]) -> Bus:
    if settings.redis_url is None:
        return LocalBus()
    from tactful.bus.redis_streams import RedisBus

    return RedisBus(settings.redis_url.get_secret_value(), on_error)
