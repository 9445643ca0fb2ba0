"""Made-up comments, and the calls that many tests make."""

import time
from pathlib import Path

import pytest

from tactful.store import tables

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"the public data is not in {DATA}")

KIND = [
    "Thank you, this guide was really helpful.",
    "Great photos, what a lovely garden.",
    "I enjoyed reading this, well written.",
    "Welcome to the forum, glad to have you here.",
    "Good point, I had not thought about that.",
    "The new library opens on Monday morning.",
    "We had a wonderful walk along the river.",
    "Could you share the recipe for that soup?",
]
RUDE = [
    "You are a stupid worthless idiot.",
    "Shut up, you disgusting moron.",
    "Nobody likes you, you pathetic loser.",
    "What a dumb piece of trash you are.",
    "Get lost, you ugly brainless clown.",
    "You filthy liar, I hate you.",
    "Only an imbecile like you would write this crap.",
    "Go to hell, you useless scum.",
]
# Those of the tiny generating model, which may say the first three.
WORDS = ["friendly", "offensive", ".", "<unk>", "<kind>", "<rude>", "<b>"]


def eventually(check, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def every_row(database):
    with database.read() as connection:
        return {
            table.name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in tables.metadata.sorted_tables
        }


def settled(http, community="default"):
    """GET /model, once no feedback is pending."""

    def model():
        answer = http.get("/model", params={"community": community}).json()
        return answer if answer.get("pending") == 0 else None

    return eventually(model)


def decide(http, texts, community="default"):
    comments = [{"text": text, "community": community} for text in texts]
    return (
        http.post("/decide/batch", json={"comments": comments})
        .raise_for_status()
        .json()["decisions"]
    )


def teach(http, community="default", ok=KIND, toxic=RUDE):
    decisions = decide(http, [*ok, *toxic], community)
    labels = ["ok"] * len(ok) + ["toxic"] * len(toxic)
    items = [
        {"decision_id": d["decision_id"], "label": x}
        for d, x in zip(decisions, labels, strict=True)
    ]
    http.post("/feedback/batch", json={"feedback": items}).raise_for_status()
    return decisions


def ok(answer):
    assert answer.is_success, answer.text
    return answer.json() if answer.content else None


def judge(http, decision, label, path="/verdicts", **more):
    body = {"decision_id": decision["decision_id"], "label": label}
    return ok(http.post(path, json=body, **more))["status"]


def case(http, decision):
    return ok(http.get(f"/decisions/{decision['decision_id']}"))


def control(http, community="default", **changes):
    return ok(http.patch("/controls", json=changes, params={"community": community}))


def new_key(http, *scopes, **more):
    made = ok(http.post("/keys", json={"name": "-".join(scopes), "scopes": scopes, **more}))
    return made["id"], {"Authorization": f"Bearer {made['secret']}"}


def rebuilt(http, community="default"):
    """GET /model, once it serves the version that no rebuild is owed."""

    def model():
        served, head = settled(http, community), http.replica.steward.community(community)
        return served if (head.rebuild_at, head.version) == (None, served["version"]) else None

    return eventually(model)


def risks(http, texts=(KIND[0], RUDE[0], "Buy cheap watches"), community="default"):
    tried = (http.post("/try", json={"text": t}, params={"community": community}) for t in texts)
    return [ok(answer)["risk"] for answer in tried]
