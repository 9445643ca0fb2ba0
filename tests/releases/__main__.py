"""Records this release. Its store has made-up comments, and a row in every table."""

import itertools
import json
import sqlite3
import tempfile
from contextlib import closing
from importlib import metadata
from pathlib import Path

from tactful import policies
from tactful.settings import Settings
from tactful.store import backups
from tactful.store.models import tunings
from tests.conftest import serving
from tests.releases import FOLDER, surface
from tests.servers import mock_server
from tests.support import (
    KIND,
    RUDE,
    control,
    decide,
    eventually,
    judge,
    new_key,
    ok,
    rebuilt,
    risks,
    teach,
)

ODD = ["Grüße aus Köln 🌷", '=1+1, "quoted"\nand a second line', "Привет всем", " ".join(KIND * 12)]
READ = ["/communities", "/keys", "/tunings", "/webhook", "/decisions?community=games"]
READ += ["/decisions?limit=20", "/versions", "/reversals", "/alerts", "/model", "/sharing"]
READ += ["/rewards?community=games", "/controls?community=games", "/model?community=games"]


def live(http, hook):
    """Returns the decisions that have the most to tell."""
    taught = teach(http)
    spam = [
        f"Buy cheap {thing} now, offer {n}" for thing in ("watches", "pills") for n in range(24)
    ]
    talk = [f"{a} {b}" for a, b in itertools.permutations(KIND, 2)][: len(spam)]
    teach(http, ok=talk, toxic=spam)
    rogue, key = new_key(http, "feedback")
    flood = [{"decision_id": d["decision_id"], "label": "toxic"} for d in decide(http, KIND * 3)]
    ok(http.post("/feedback/batch", json={"feedback": flood}, headers=key))
    eventually(lambda: ok(http.get("/alerts"))["alerts"])
    ok(http.post("/retractions", json={"key": rogue}))
    rebuilt(http)

    ok(http.put("/webhook", json={"url": hook}))
    judge(http, taught[0], "toxic")
    ok(http.post("/verdicts/undo", json={"decision_id": taught[0]["decision_id"]}))
    comments = [{"text": text, "id": n, "author": f"u{n}"} for n, text in enumerate(ODD)]
    odd = ok(http.post("/decide/batch", json={"comments": comments}))["decisions"]
    ok(http.post("/reports", json={"decision_id": odd[1]["decision_id"], "reason": "odd"}))
    earned = 1.0 if odd[0]["action"] == "publish" else 0.5
    ok(http.post("/feedback", json={"decision_id": odd[0]["decision_id"], "reward": earned}))
    rebuilt(http)
    ok(http.post("/erasures", json={"decision_id": taught[1]["decision_id"]}))
    rebuilt(http)
    ok(http.post("/tunings"))
    eventually(lambda: rebuilt(http)["tuning"], timeout=600)
    eventually(lambda: ok(http.get("/webhook"))["undelivered"] == 0)

    decide(http, RUDE[:1], "games")
    table = {"published_ok": 1, "published_toxic": -2, "withheld": 0.25}
    ok(http.put("/rewards?community=games", json=table))
    control(http, "games", learning=False, shadow=True, rule="Be a good sport.")
    return [taught[0], *odd, *teach(http, "games", KIND[:2], RUDE[:2])]


def main(data):
    out = FOLDER / metadata.version("tactful")
    out.mkdir()
    tunings.MIN_LABELS = 100
    policy = policies.load(Settings(device="cpu"))
    with serving(policy, data_dir=data) as http, mock_server(lambda _: (204, {}, b""), []) as hook:
        key = new_key(http, "admin")[1]
        http.headers.update(key)
        ids = [made["decision_id"] for made in live(http, hook)]
        ok(http.delete(f"/keys/{new_key(http, 'decide', communities=['games'], per_minute=9)[0]}"))
        http.post("/console/session").raise_for_status()
        paths = READ + [f"/decisions/{id}{end}" for id in ids for end in ("", "/statement")]
        told = {"key": key, "risks": risks(http), "answers": {p: ok(http.get(p)) for p in paths}}
        for name, content in ("told", told), ("openapi", ok(http.get("/openapi.json"))):
            (out / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")
    print(backups.back_up(Settings(data_dir=data), out / "store.db"))
    with closing(sqlite3.connect(out / "store.db")) as store:
        store.execute("VACUUM")
    (FOLDER / f"modules-{out.name}.txt").write_text("\n".join(surface.modules()) + "\n")
    (out / "names.txt").write_text("\n".join(surface.names()) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
