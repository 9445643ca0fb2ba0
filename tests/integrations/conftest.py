import pytest

from tests.integrations.discourse import Discourse
from tests.integrations.forum_support import join, started
from tests.support import control, new_key


@pytest.fixture
def quick_catch_up(monkeypatch):
    monkeypatch.setattr("tactful_service.compatible.discourse_catch_up.EVERY_S", 0.1)


@pytest.fixture
def forum(admin):
    control(admin, learning=False)
    key = new_key(admin, "decide", "feedback")[1]["Authorization"].split()[1]
    with Discourse(f"{admin.base_url}/discourse/webhook?key={key}") as forum:
        join(admin, forum)
        started(admin)
        yield forum
        forum.shutdown()
