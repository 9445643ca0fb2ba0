"""These tests cover the queue, reports, search, statements, and the estimates from audits."""

import numpy as np
import pytest

from tactful.bandit import estimates, worth
from tactful.store.comments import review, stats
from tactful_service.deciding import explaining
from tests.support import KIND, ORDINARY, RUDE, case, control, decide, judge, ok, queued


@pytest.fixture
def site(serve, database_url):
    http = serve(database_url=database_url)
    control(http, audit_share=0, exploring=False, rule="Terms, section 4")
    return http


def report(http, decision, **more):
    return ok(http.post("/reports", json={"decision_id": decision["decision_id"], **more}))


def test_the_queue_goes_by_reports_and_worth_with_audits_between(site):
    made = decide(site, KIND + RUDE)
    by_worth = sorted(made, key=lambda d: abs(np.log(d["risk"] / (1 - d["risk"]) * 2**0.5)))
    assert queued(site) == [d["decision_id"] for d in by_worth]

    last, rewarded = by_worth[-1], made[0]
    ok(site.post("/feedback", json={"decision_id": rewarded["decision_id"], "reward": 1}))
    assert rewarded["decision_id"] not in queued(site)
    assert [report(site, last, reporter=who)["reports"] for who in (7, 7, 8)] == [1, 1, 2]
    report(site, rewarded, reason="spam")
    assert queued(site)[:2] == [last["decision_id"], rewarded["decision_id"]]
    assert (case(site, last)["history"], case(site, rewarded)["report_reasons"]) == ([], ["spam"])

    judge(site, last, "ok")
    report(site, last)
    assert last["decision_id"] not in queued(site)
    control(site, audit_share=1)
    [audit] = decide(site, [case(site, last)["decision"]["text"]])
    assert queued(site)[4] == audit["decision_id"]


def test_search_by_words_author_and_id_and_further_back(site, monkeypatch):
    texts = ["Él dijo 100% no", "A 100 percent_yes", *KIND]
    for n, text in enumerate(texts):
        last = ok(site.post("/decide", json={"text": text, "id": f"c{n}", "author": f"u{n % 2}"}))
    judge(site, last, "toxic")

    def found(**asked):
        answer = ok(site.get("/decisions", params=asked))
        rest = found(**asked | {"before": answer["before"]}) if answer["before"] else []
        return [record["text"] for record in answer["decisions"]] + rest

    monkeypatch.setattr(review, "SCAN", 3)
    assert found(limit=2) == found() == texts[::-1]
    assert found(q="0%") == found(q="él NO") == found(q="c0") == texts[:1]
    assert found(q="u1", limit=2) == texts[:0:-2]
    assert found(q=last["decision_id"]) == found(label="toxic", action="") == texts[-1:]
    assert site.get("/decisions?q=%00").status_code == 422


def test_a_statement_of_reasons_follows_the_verdict(site):
    [made] = decide(site, RUDE[:1])
    control(site, rule="A later rule")

    def statement():
        told = ok(site.get(f"/decisions/{made['decision_id']}/statement"))
        return [told[name] for name in ("action", "automated", "ground", "rule", "model_version")]

    assert statement() == ["withhold", True, "risk", "Terms, section 4", 0]
    judge(site, made, "ok")
    assert statement() == ["publish", False, "label", "Terms, section 4", 0]


def test_error_rates_come_from_audits_in_their_order(site):
    control(site, learning=False)
    for made in decide(site, ORDINARY[:8]):  # These labels are not a random sample.
        judge(site, made, "toxic")
    control(site, audit_share=1)
    audits = [decide(site, [text])[0] for text in [*KIND[:6], *RUDE[:2]]]
    for made, label in zip(
        audits, ["toxic", "ok", "ok", "ok", None, "toxic", "ok", "toxic"], strict=True
    ):
        if label:
            judge(site, made, label)
    total = ok(site.get("/stats?days=2"))["total"]
    assert (total["decisions"], total["published"]) == (16, 14)
    assert (total["toxic_published"]["value"], total["toxic_published"]["audits"]) == (0.25, 4)
    assert total["clean_withheld"]["value"] == 0.5
    assert total["wrong"]["value"] == pytest.approx(14 / 16 * 0.25 + 2 / 16 * 0.5)


def test_intervals_cover_the_truth_when_reports_bring_toxic_audits_forward():
    rng, covered, naive = np.random.default_rng(0), [], []
    for _ in range(200):
        toxic = rng.random(300) < 0.1
        labelled = (np.arange(300) < 100) | (toxic & (rng.random(300) < 0.7))
        audits = [
            stats.Audit(worth.audit_order(n), 1, "publish", y if seen else None)
            for n, (y, seen) in enumerate(zip(toxic.tolist(), labelled, strict=True))
        ]
        share = estimates.share([(audit.toxic, 1) for audit in stats.sample(audits)])
        covered.append(share.low < 0.1 < share.high)
        naive.append(toxic[labelled].mean())
    assert np.mean(covered) > 0.9
    assert np.mean(naive) > 0.18


def test_trying_a_text_names_the_word_that_matters_and_stores_nothing(http):
    text = "The meeting is on Monday, you idiot"
    parts = ok(http.post("/try?community=trial", json={"text": text}))["parts"]
    assert "".join(part["text"] for part in parts) == text
    assert max(parts, key=lambda part: part["effect"])["text"] == "idiot"
    assert ok(http.get("/decisions?community=trial"))["decisions"] == []
    assert len(explaining.split("word " * 600)) == 8
    assert len(explaining.split("word " * 10_000)) == 1
