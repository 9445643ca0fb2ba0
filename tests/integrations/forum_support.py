"""The calls that the tests of Discourse share."""

from tactful.store.transactions import platforms
from tests.integrations.discourse import Discourse
from tests.support import eventually, ok


def join(http, forum, api_key=Discourse.API_KEY, **more):
    settings = {"url": f"{forum.url}/", "secret": forum.SECRET, "api_key": api_key}
    ok(http.put("/platforms/discourse", json=settings | more))


def progress(http):
    return http.replica.read(platforms.get, "default", platforms.ForumProgress)


def started(http):
    eventually(lambda: progress(http).is_key_tested)


def delivered(http):
    eventually(lambda: ok(http.get("/webhook"))["undelivered"] == 0, 30)


def stored(http):
    return ok(http.get("/decisions?limit=200"))["decisions"]


def records(http, id):
    return [each for each in stored(http) if each["id"] == str(id)]


def labels(http, id):
    return [each["label"] for each in records(http, id)]


def warnings(http):
    return " ".join(each["message"] for each in ok(http.get("/warnings"))["warnings"])
