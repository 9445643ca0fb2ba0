"""After an erasure, a member's words and name are nowhere in the database or a later backup."""

import pytest

from tactful.bandit.worth import DAY_S
from tactful.store import backups
from tactful.store.transactions import privacy
from tests.support import (
    KIND,
    ORDINARY,
    clock_ahead,
    control,
    eventually,
    every_row,
    ok,
    post,
    put_rules,
    record,
)

WORDS = "My neighbour Quillfeather owes me money, and he has kept my ladder since last spring."
AUTHOR = "Marigold77"


@pytest.fixture
def is_stored(admin, tmp_path):
    def is_stored(word):
        copy = tmp_path / "later.db"
        copy.unlink(missing_ok=True)
        backups.back_up(admin.replica.settings, copy)
        in_rows = word in repr(every_row(admin.replica.database))
        assert (word.encode() in copy.read_bytes()) == in_rows
        return in_rows

    return is_stored


def erase(http, **body):
    return ok(http.post("/erasures", json=body or {"author": AUTHOR}))


def like(*examples):
    return {"name": "Feuds", "when": {"like": [*ORDINARY[:5], *examples]}, "then": "review"}


@pytest.mark.parametrize("id", [1, None])
@pytest.mark.parametrize("quoted", [WORDS, f"<p>{WORDS}</p>", WORDS[3:60]])
def test_a_reply_that_came_without_its_parents_id(admin, is_stored, id, quoted):
    post(admin, WORDS, id=id, author=AUTHOR)
    post(admin, KIND[0], parent_text=quoted)
    other = post(admin, KIND[1], parent_text=KIND[2])
    erase(admin)
    assert not is_stored("Quillfeather")
    assert record(admin, other)["parent_text"] == KIND[2]


@pytest.mark.parametrize("how", ["trimmed", "copied", "expired", "expired and trimmed"])
def test_an_example_of_a_rule(admin, is_stored, how):
    post(admin, WORDS, id=1, author=AUTHOR)
    put_rules(admin, like(WORDS[3:50] if how == "trimmed" else WORDS))
    if how == "copied":
        put_rules(admin, like(WORDS), params={"community": "games"})
    if "expired" in how:
        control(admin, retention_days=1)
        with clock_ahead(2 * DAY_S):
            privacy.expire(admin.replica.database)
    if how == "expired and trimmed":
        put_rules(admin, like(WORDS[3:50]))
    assert is_stored("Quillfeather")
    erase(admin)
    assert not is_stored("Quillfeather")
    assert ok(admin.get("/rules"))["rules"] == [like()]


def test_a_previewed_upload(admin, is_stored):
    post(admin, WORDS, id=1, author=AUTHOR)
    id = ok(admin.post("/uploads", json={"name": "past.csv"}))["id"]
    ok(admin.put(f"/uploads/{id}/parts/0", content=f'text,label\n"{WORDS}",toxic\nHello,ok\n'))
    ok(admin.post(f"/uploads/{id}/tasks", json={"task": "preview"}))
    assert "Quillfeather" in repr(eventually(lambda: ok(admin.get("/uploads"))["preview"]))
    erase(admin)
    assert not is_stored("Quillfeather")
    assert admin.post(f"/uploads/{id}/tasks", json={"task": "import"}).status_code == 409
    assert "Upload it again" in admin.get("/console/import").text


@pytest.mark.parametrize("lifted_first", [True, False])
def test_the_name_in_a_lifted_ban(admin, is_stored, lifted_first):
    def lift():
        put_rules(
            admin, {"name": "Banned authors", "when": {"authors": ["other"]}, "then": "withhold"}
        )

    post(admin, WORDS, author=AUTHOR)
    for name in AUTHOR, "other":
        ok(admin.post("/rules/bans", json={"author": name}))
    if lifted_first:
        lift()
    erase(admin)
    if not lifted_first:
        assert AUTHOR in ok(admin.get("/rules"))["rules"][0]["when"]["authors"]
        lift()
    assert not is_stored(AUTHOR)
