"""Coral's external moderation phase gets rules and shadow mode, and its feedback teaches."""

import pytest

from tests.integrations.coral import Coral
from tests.support import KIND, RUDE, SPAM, control, new_key, ok, settled


@pytest.fixture
def coral(admin):
    key = new_key(admin, "decide", "feedback")[1]["Authorization"].split()[1]
    ok(admin.put("/platforms/coral", json={"secret": "empsec_1"}))
    return Coral(admin.base_url, key, ["empsec_0", "empsec_1"])


def test_the_phase_withholds_with_a_flag_and_feedback_finds_its_decision(admin, coral):
    text = "Très bien écrit, thanks"
    assert (coral.submit(text), coral.last_status, coral.submit("")) == ({}, 204, {})
    for bad, reason in (RUDE[0], "TOXIC"), (SPAM[0], "SPAM"):
        flag = {"actionType": "FLAG", "reason": f"COMMENT_DETECTED_{reason}"}
        assert coral.submit(bad) == {"status": "SYSTEM_WITHHELD", "actions": [flag]}
    coral.moderate(text, rejected=True)
    records = ok(admin.get("/decisions"))["decisions"]
    assert [(r["ground"], r["label"], r["author"]) for r in records[2:]] == [
        ("risk", "toxic", "a1")
    ]
    assert (len(records), settled(admin)["feedback_seen"]) == (3, 1)
    assert coral.submit(text, "a2")["status"] == "SYSTEM_WITHHELD"


def test_each_author_of_one_text_gets_their_own_rules_and_shadow_mode_passes_all(admin, coral):
    rules = [{"name": "Staff", "when": {"roles": ["staff"]}, "then": "publish"}]
    rules += [{"name": "Ban", "when": {"authors": ["troll"]}, "then": "withhold"}]
    ok(admin.put("/rules", json={"rules": rules}))
    assert [bool(coral.submit(KIND[0], author)) for author in ("a1", "troll", "a2")] == [0, 1, 0]
    assert [bool(coral.submit(RUDE[0], role=role)) for role in ("ADMIN", "NEW_ROLE")] == [0, 1]
    control(admin, shadow=True)
    assert (coral.submit(RUDE[0]), coral.last_status) == ({}, 204)


def test_a_wrong_signature_is_refused_and_the_operator_is_told(admin, coral):
    coral.secrets = ["empsec_0"]
    assert (coral.submit(RUDE[0]), coral.last_status) == ({}, 403)
    assert ok(admin.get("/decisions"))["decisions"] == []
    [warning] = ok(admin.get("/model"))["warnings"]
    assert "Coral's requests are refused" in warning
