"""How far erasure, retraction and expiry reach."""

import gc
import sqlite3
from contextlib import closing

from tactful.bandit.worth import DAY_S
from tactful.store.transactions import privacy, silence
from tests.support import (
    KIND,
    SECRET,
    case,
    clock_ahead,
    control,
    eventually,
    judge,
    label,
    new_key,
    ok,
    on_disk,
    post,
    settled,
)


def erase(http, headers=None, params=None, **body):
    return ok(http.post("/erasures", json=body, headers=headers, params=params))


def analyze(http, text, **more):
    body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, **more}
    return ok(http.post("/v1alpha1/comments:analyze", json=body))


def test_a_text_that_is_erased_during_a_backup_leaves_the_disk_after_it(serve, tmp_path):
    http = serve()
    post(http, SECRET, id=1)
    with closing(sqlite3.connect(tmp_path / "tactful.db", isolation_level=None)) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT count(*) FROM decisions").fetchall()
        assert erase(http, id=1) == {"decisions": 1}
        assert on_disk(tmp_path)
    eventually(lambda: not on_disk(tmp_path))


def test_no_cache_keeps_a_text_or_a_name_from_it(http):
    def name():
        return "kciwhtelbrawxyz"[::-1]  # backwards, so that this file holds no copy

    def send():
        analyze(http, f"Tell {name().title()} and #{name()} to gooooo home", doNotStore=True)
        post(http, f"{name()} lives next door", id="cached")
        erase(http, id="cached")

    def is_kept():
        gc.collect()
        word, seen, waiting = name(), set(), gc.get_objects()
        while waiting:  # the collector does not list a tuple or a dict that has only strings
            for held in gc.get_referents(waiting.pop()):
                if isinstance(held, str) and held is not word and word in held.lower():
                    return True
                if type(held) in (tuple, dict) and not gc.is_tracked(held) and id(held) not in seen:
                    seen.add(id(held))
                    waiting += [held, list(held)]
        return False

    send()
    post(http, KIND[0])  # a connection holds its last request until the next
    assert not is_kept()


def test_each_author_of_one_text_through_perspective_can_be_erased(admin):
    for author in (None, "u1", "u2", "u3"):
        analyze(admin, SECRET, sessionId=author)

    def found(author):
        return len(ok(admin.get("/decisions", params={"q": author}))["decisions"])

    assert (found("u2"), found("Quillfeather")) == (1, 1)
    for author, left in ("u2", 1), ("u1", 1), ("u3", 0):
        assert [erase(admin, author=author)["decisions"] for _ in range(2)] == [1, 0]
        assert (found(author), found("Quillfeather")) == (0, left)


def test_a_comment_that_came_again_under_another_name_is_erased_by_either(admin):
    for author in ("old name", "new name"):
        post(admin, SECRET, id=1, author=author)
    assert erase(admin, author="new name") == {"decisions": 1}
    assert ok(admin.get("/decisions"))["decisions"] == []


def test_an_erased_readers_reports_go_with_their_reasons(admin, tmp_path):
    made = post(admin, KIND[0], author="ann")
    for reporter, reason in (17, SECRET), ("bo", "spam"):
        report = {"decision_id": made["decision_id"], "reporter": reporter, "reason": reason}
        ok(admin.post("/reports", json=report))
    assert erase(admin, author=17) == {"decisions": 0, "reports": 1}
    left = case(admin, made)
    assert (left["report_reasons"], left["decision"]["reports"]) == (["spam"], 1)
    assert not on_disk(tmp_path)


def test_erasure_and_retraction_say_what_they_leave_and_can_cover_all_of_a_keys_communities(admin):
    id, rogue = new_key(admin, "moderate")
    _, limited = new_key(admin, "admin", communities=["a", "b"])
    made = {name: post(admin, KIND[0], author="ann", community=name) for name in "abc"}
    for each in made.values():
        judge(admin, each, "toxic", headers=rogue)
    both = {"decisions": 2, "communities": {"a": 1, "b": 1}}
    for path, body in ("/retractions", {"key": id}), ("/erasures", {"author": "ann"}):

        def call(query="", path=path, body=body, **more):
            return ok(admin.post(path + query, json=body | more, headers=limited))

        assert call("?community=a", dry_run=True) == {"decisions": 1, "not_covered": {"b": 1}}
        assert call(all_communities=True, dry_run=True) == call(all_communities=True) == both
        assert call(all_communities=True) == {"decisions": 0, "communities": {}}
        assert ok(admin.post(path, json=body)) == {"decisions": 0, "not_covered": {"c": 1}}
    assert label(admin, made["c"]) == "toxic"


def test_a_clock_that_jumps_a_day_and_back_stops_no_expiry_silence_or_training(admin):
    database = admin.replica.database
    control(admin, retention_days=1e-5)
    control(admin, "quiet", exploring=False, silence_hours=1e-5)
    with clock_ahead(DAY_S):
        privacy.expire(database)
        silence.approve(database)
        control(admin, learning=False)
        judge(admin, post(admin, KIND[0]), "ok")
    control(admin, learning=True)
    made, _ = post(admin, SECRET), post(admin, KIND[0], community="quiet")
    eventually(lambda: case(admin, made)["decision"]["text"] is None)
    eventually(lambda: settled(admin, "quiet")["feedback_seen"] == 1)
    assert settled(admin)["feedback_seen"] == 1
    assert ok(admin.post("/retractions", json={"key": "admin"}))["decisions"] == 1
