import pytest
from standardwebhooks import Webhook

from tests.servers import mock_server
from tests.support import KIND, RUDE, control, decide, eventually, judge, ok


@pytest.fixture
def site(serve, database_url):
    http = serve(database_url=database_url)
    control(http, exploring=False)
    return http


def test_the_feed_has_what_the_site_does_not_know(site):
    kind, rude = decide(site, [KIND[0], RUDE[0]])
    judge(site, rude, "toxic")  # as decided
    judge(site, kind, "toxic", "/feedback")  # the site's own word
    assert ok(site.get("/reversals")) == {"reversals": [], "next": 0}
    judge(site, kind, "ok")
    judge(site, rude, "ok")
    ok(site.post("/verdicts/undo", json={"decision_id": rude["decision_id"]}))
    first = ok(site.get("/reversals?limit=2"))
    rest = ok(site.get("/reversals", params={"after": first["next"]}))
    told = [(r["decision_id"], r["action"]) for r in first["reversals"] + rest["reversals"]]
    ids = kind["decision_id"], rude["decision_id"]
    assert told == [(ids[0], "publish"), (ids[1], "publish"), (ids[1], "withhold")]


def test_deliveries_are_signed_in_order_and_retried_without_following_a_redirect(site):
    posted, paths = [], []

    def answer(path):
        paths.append(path)
        return (307, {"Location": "/elsewhere"}, b"") if len(paths) == 1 else (204, {}, b"")

    with mock_server(answer, posted) as url:
        secret = ok(site.put("/webhook", json={"url": f"{url}/hook"}))["secret"]
        for n in range(2):
            judge(site, ok(site.post("/decide", json={"text": KIND[n], "id": n})), "toxic")
        assert "307" in eventually(lambda: ok(site.get("/webhook"))["error"])
        eventually(lambda: ok(site.get("/webhook"))["undelivered"] == 0)
    events = [Webhook(secret).verify(body, headers)["data"] for headers, body in posted]
    assert [(event["id"], event["action"]) for event in events] == [(n, "withhold") for n in "001"]
    assert posted[0][0]["webhook-id"] == posted[1][0]["webhook-id"]
    assert set(paths) == {"/hook"}
    assert ok(site.put("/webhook", json={"url": None}))["secret"] is None


def test_only_a_web_address_is_taken(http):
    answer = http.put("/webhook", json={"url": "forum.example/hook"})
    assert (answer.status_code, "url" in answer.json()["detail"]) == (422, True)
