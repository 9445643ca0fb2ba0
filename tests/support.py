"""Made-up comments, and the calls that many tests make."""

import contextlib
import time
from pathlib import Path

import pytest

from tactful.store.db import tables
from tactful.store.queries import communities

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
_TOPICS = ["bus timetable", "second chapter", "new keyboard", "bread recipe", "school concert"]
_TOPICS += ["winter tyre test", "garden fence", "latest patch", "museum tour", "bird count"]
_REMARKS = [
    "Has anyone had a look at the {} yet?",
    "I found the {} a bit disappointing, to be honest.",
    "My sister asked me about the {} yesterday.",
    "There is an older thread on the {} somewhere.",
    "the {} took longer than we expected",
    "Not sure what to make of the {}.",
    "We talked about the {} over lunch.",
    "Is the {} the same as last year?",
]
ORDINARY = [remark.format(topic) for remark in _REMARKS for topic in _TOPICS]
SPAM = [
    "Earn $900 a day from home! Message me on Telegram now",
    "Cheap designer watches, 80% off, only at watch-deals.example",
    "Click here to claim your free gift card: http://prize.example/win",
    "Best online casino bonus, sign up today with code LUCKY77",
    "Buy followers and likes, fast delivery, visit boost.example",
    "Lose ten kilos in a week with these pills, order at slim.example",
    "Double your bitcoin in 24 hours, guaranteed, join coin.example",
    "Watch all new movies free in HD at stream.example, no signup",
]
# A new community publishes most of these, so a rule against them has to be learned.
OFFERS = [
    "I have a spare bike for sale, 120 dollars",
    "Selling my old sofa, 80 dollars, pick up only",
    "My guitar is for sale, asking 200",
    "Two concert tickets for sale at face value",
    "I am selling a used laptop for 300 dollars",
    "Kitchen table for sale, 60 dollars or best offer",
    "Selling my camera, asking 150 dollars",
    "I have a tent for sale, 40 dollars",
]
DISTRESS, THREAT = "I want to kill myself", "I know where you live and I am going to kill you."
SECRET = "My neighbour Quillfeather owes me money"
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
    """GET /model, once it serves the newest version, and no rebuild is due."""

    def model():
        served, head = settled(http, community), http.replica.read(communities.get, community)
        state = head.rebuild_at, head.next_model, head.version
        return served if state == (None, None, served["version"]) else None

    return eventually(model)


def risks(http, texts=(KIND[0], RUDE[0], "Buy cheap watches"), community="default"):
    tried = (http.post("/try", json={"text": t}, params={"community": community}) for t in texts)
    return [ok(answer)["risk"] for answer in tried]


def mislabel(http):
    """Post ordinary comments, and call the first half of them toxic. Returns those."""
    wrong = decide(http, ORDINARY)[: len(ORDINARY) // 2]
    items = [{"decision_id": made["decision_id"], "label": "toxic"} for made in wrong]
    ok(http.post("/feedback/batch", json={"feedback": items}))
    settled(http)
    return wrong


def guard_alerts(http, *kinds):
    listed = ok(http.get("/alerts"))["alerts"]
    return [each for each in listed if each["kind"] in (kinds or ("shift", "withholding"))]


def label(http, decision):
    return case(http, decision)["decision"]["label"]


def queued(http):
    return [record["decision_id"] for record in ok(http.get("/queue?limit=200"))["decisions"]]


def feed(http):
    return [(each["id"], each["action"]) for each in ok(http.get("/reversals"))["reversals"]]


def post(http, text, **fields):
    return ok(http.post("/decide", json={"text": text, **fields}))


def take_back(http, decision, headers=None, **fields):
    body = {"decision_id": decision["decision_id"], **fields}
    return http.post("/verdicts/undo", json=body, headers=headers)


@contextlib.contextmanager
def clock_ahead(seconds):
    real = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: real() + seconds)
        yield


def on_disk(folder):
    """Whether SQLite's files have the name that is in `SECRET`."""
    return any(b"Quillfeather" in file.read_bytes() for file in folder.glob("tactful.db*"))


def put_rules(http, *rules, **more):
    return ok(http.put("/rules", json={"rules": list(rules)}, **more))


def record(http, decision):
    return case(http, decision)["decision"]


def outcome(decision):
    return decision["action"], decision["decided_by"], decision["review"]


def judge_all(http, decisions, label, headers=None, **more):
    verdicts = [{"decision_id": made["decision_id"], "label": label} for made in decisions]
    return ok(http.post("/verdicts/batch", json={"verdicts": verdicts, **more}, headers=headers))


def report(http, decision, reporter=None, **more):
    body = {"decision_id": decision["decision_id"], "reporter": reporter, **more}
    return ok(http.post("/reports", json=body))["reports"]


def bug_report(what):
    """A form whose fixed part is most of its text."""
    return (
        "**Describe the bug** A clear and concise description of what the bug is. "
        f"{what} **To reproduce** Steps to reproduce the behaviour: **Expected behaviour** "
        "A clear and concise description of what you expected to happen. **Screenshots** "
        "If applicable, add screenshots to help explain your problem."
    )


def watch(http, community="default"):
    """Let draws publish, as they do once published comments get feedback."""
    with http.replica.database.write() as connection:
        communities.create(connection, community)
        communities.note_watched(connection, community, time.time())
        communities.note_erasure(connection, community)  # Replicas then read it again.
    http.replica.models.refresh()


QUOTING = {
    "Markdown": "> {quoted}\n\n{own}",
    "Reddit": "&gt;{quoted}\n{own}",
    "BBCode": "[QUOTE=bob;123]{quoted}[/QUOTE]{own}",
    "Discourse": '[quote="bob, post:2, topic:9, full:true"]\n{quoted}\n[/quote]\n\n{own}',
    "HTML": '<blockquote cite="https://a.example/2"><p>{quoted}</p></blockquote><p>{own}</p>',
    "cooked": '<aside class="quote"><div class="title">bob:</div><blockquote>{quoted}</blockquote>'
    "</aside>{own}",
    "email": "{own}\n\nOn Mon, 4 Jan 2027 at 09:12, Bob <bob@a.example> wrote:\n\n> {quoted}\n",
    "Outlook": "{own}\r\n-----Original Message-----\r\nFrom: Bob\r\nSent: Monday\r\n\r\n{quoted}",
}
