"""The three calls run as the manual shows them, and the site's own ids name its comments."""

import os
import shutil
import subprocess

import pytest

from tactful.client import Client, OwnId, Refused
from tests.servers import program
from tests.support import KIND, ROOT, RUDE, judge, label, new_key, ok, post


@pytest.mark.parametrize(
    ("runner", "name"), [("sh", "calls.sh"), ("node", "calls.mjs"), ("php", "calls.php")]
)
def test_an_example_decides_labels_and_hears_a_reversal(serve, runner, name):
    if runner == "php" and not shutil.which("php"):
        pytest.skip("it needs PHP")
    http, path = serve(admin_key="sesame"), ROOT / "examples/calls" / name
    http.headers["Authorization"] = "Bearer sesame"
    judge(http, post(http, KIND[0], id=7001), "toxic")
    key = new_key(http, "decide", "feedback")[1]["Authorization"].split()[1]
    env = os.environ | {"TACTFUL_URL": str(http.base_url), "TACTFUL_KEY": key}
    ran = subprocess.run([program(runner), path], env=env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr + ran.stdout
    assert all(word in ran.stdout for word in ("publish", "7001", "withhold"))
    assert [r["label"] for r in ok(http.get("/decisions?q=8812"))["decisions"]] == ["ok"]
    assert path.read_text() in (ROOT / "docs/connect/own-site.md").read_text()


def test_the_sites_own_id_names_its_current_text_in_its_own_community(admin):
    other = post(admin, KIND[0], id=1)
    old, new = (post(admin, text, id=1, community="games") for text in (KIND[0], RUDE[0]))
    with Client(str(admin.base_url), "sesame", when_down="publish", community="games") as client:
        assert (client.report(OwnId(1), "u2"), client.appeal(OwnId(1))) == (1, "open")
        assert (client.feedback(OwnId(1), "toxic"), client.verdict(OwnId(1), "ok")) == (
            "accepted",
            "replaced",
        )
        assert [label(admin, each) for each in (other, old, new)] == [None, None, "ok"]
        statement = client.statement(OwnId(1))
        assert (statement, statement.appeal) == (client.statement(new["decision_id"]), "granted")
        assert client.erase(OwnId(1)) == 2
        with pytest.raises(Refused, match="no comment with the id '1' in 'games'"):
            client.feedback(OwnId(1), "ok")
    foreign = new_key(admin, "feedback", communities=["games"])[1]
    body = {"id": 1, "label": "ok", "community": "default"}
    assert admin.post("/feedback", json=body, headers=foreign).status_code == 403
    assert admin.post("/feedback", json=body | {"decision_id": "x"}).status_code == 422
