"""These tests cover the queue, reports, search, statements, and the estimates from audits."""

import numpy as np
import pytest

from tactful.bandit import estimates, worth
from tactful.store.views import search, stats
from tactful_service.deciding import explaining
from tests.support import KIND, ORDINARY, RUDE, case, control, decide, judge, ok, post, queued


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

    monkeypatch.setattr(search, "SCAN", 3)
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


def test_error_rates_come_from_every_labelled_audit(site):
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
    assert total["toxic_published"]["value"] == pytest.approx(0.4)
    assert total["toxic_published"]["audits"] == 5
    assert (total["published_audits_waiting"], total["withheld_audits_waiting"]) == (1, 0)
    assert (total["removed"], total["restored"]) == (10, 1)
    assert total["clean_withheld"]["value"] == 0.5
    assert total["wrong"]["value"] == pytest.approx(14 / 16 * 0.4 + 2 / 16 * 0.5)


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


@pytest.mark.parametrize("habit", ["skips some", "follows reports", "labels only removals"])
def test_intervals_cover_the_truth_whatever_a_team_labels(habit):
    rng, covered, widths = np.random.default_rng(1), [], []
    for _ in range(200):
        toxic = rng.random(300) < 0.1
        reported = rng.random(300) < np.where(toxic, 0.7, 0.02)
        labelled = {
            "skips some": rng.random(300) < 0.8,
            "follows reports": reported | (rng.random(300) < 0.4),
            "labels only removals": toxic & (rng.random(300) < 0.6),
        }[habit]
        strata = [
            estimates.Stratum([(y, 1) for y in toxic[part & labelled]], sum(part & ~labelled))
            for part in (reported, ~reported)
        ]
        share = estimates.stratified_share(strata)
        covered.append(share.low < 0.1 < share.high)
        widths.append(share.high - share.low)
    assert np.mean(covered) > 0.9
    assert (np.mean(widths) < 0.13) == (habit != "labels only removals")


def test_audits_that_the_site_removed_do_not_stand_for_the_others(site):
    control(site, audit_share=1, learning=False)
    made = decide(site, KIND * 2 + KIND[:4])
    for each in made[:2]:
        judge(site, each, "toxic", "/feedback")
    for each in made[2:8]:
        judge(site, each, "ok")
    share = ok(site.get("/stats"))["total"]["toxic_published"]
    assert (share["value"], share["audits"]) == (pytest.approx(0.1), 8)


def test_search_ignores_case_accents_and_curly_quotes_and_finds_phrases(site):
    texts = ["ÉMILE’s café is shut", "The shut cafe is Emile's", "Ask McÖwen about\nthe bus"]
    made = [post(site, text, author=f"Zoë{n}") for n, text in enumerate(texts)]
    report(site, made[0])
    judge(site, made[1], "toxic")
    rude = post(site, RUDE[0])
    judge(site, rude, "ok")

    def found(**asked):
        return [record["text"] for record in ok(site.get("/decisions", params=asked))["decisions"]]

    assert found(q="emile's CAFE") == found(q="Émile’s") == texts[1::-1]
    assert found(q='"cafe is shut"') == found(q="“is shut” café") == texts[:1]
    assert found(q="mcöwen") == found(q='"about the"') == found(q="ZOE2") == texts[2:]
    assert found(reported=True) == texts[:1]
    assert found(action="withhold") == texts[1:2]
    assert RUDE[0] in found(action="publish")


def test_search_reaches_every_comment_of_an_author_and_every_older_word(site, monkeypatch):
    post(site, "The 404 bus is late")
    post(site, KIND[0], id="404")
    comments = [{"text": KIND[1], "author": "busy", "id": n} for n in range(250)]
    ok(site.post("/decide/batch", json={"comments": comments}))
    monkeypatch.setattr(search, "SCAN", 100)

    def found(**asked):
        answer = ok(site.get("/decisions", params=asked))
        rest = found(**asked | {"before": answer["before"]}) if answer["before"] else []
        return [record["id"] for record in answer["decisions"]] + rest

    assert found(q="busy") == found(author="busy") == [str(n) for n in range(249, -1, -1)]
    assert found(q="404") == ["404", None]


def test_trying_a_text_names_the_word_that_matters_and_stores_nothing(http):
    text = "The meeting is on Monday, you idiot"
    parts = ok(http.post("/try?community=trial", json={"text": text}))["parts"]
    assert "".join(part["text"] for part in parts) == text
    assert max(parts, key=lambda part: part["effect"])["text"] == "idiot"
    assert ok(http.get("/decisions?community=trial"))["decisions"] == []
    assert len(explaining.split("word " * 600)) == 8
    assert len(explaining.split("word " * 10_000)) == 1


def test_a_text_without_spaces_is_explained_letter_by_letter():
    assert explaining.parts_of("你是傻瓜 ok?") == ["你", "是", "傻", "瓜 ", "ok?"]
