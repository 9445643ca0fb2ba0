"""Labels of one kind bring stand-ins for the other, which are on record and never labels."""

import numpy as np
import pytest

from tactful import policies
from tactful.bandit import stand_ins
from tactful.bandit.stand_ins import PER_TOXIC, Label
from tactful.settings import Settings
from tactful.store.transactions import privacy
from tactful_worker import importing
from tactful_worker.learning import stand_in_choice
from tests.forum import Forum, assert_same
from tests.recomputing import Record
from tests.support import (
    KIND,
    OFFERS,
    ORDINARY,
    RUDE,
    SPAM,
    case,
    control,
    decide,
    judge,
    ok,
    rebuilt,
    risks,
    settled,
)

REMOVAL, APPEAL = Label(True, 0.1, False, "site"), Label(False, 0.5, True, "site")
PROBES = KIND + SPAM[5:] + RUDE[:2]


def test_only_a_one_sided_source_needs_stand_ins():
    fair = [Label(False, 0.1, False, "import")] * 9 + [Label(True, 0.1, False, "import")]
    assert stand_ins.needs(fair, fair) == [0] * 10
    assert stand_ins.needs([REMOVAL], [*fair, REMOVAL]) == [PER_TOXIC]
    assert stand_ins.needs([APPEAL], [APPEAL]) == [2]
    assert stand_ins.needs([REMOVAL, APPEAL], [REMOVAL, APPEAL]) == [PER_TOXIC, 0]


def test_verdicts_of_both_kinds_on_explored_comments_are_a_fair_sample():
    explored = [Label(toxic, 0.4, False, "queue") for toxic in (True, True, True, False)]
    assert stand_ins.needs(explored, explored) == [0] * 4


def by_label(path):
    def remove(http, _):
        for made in decide(http, OFFERS[:5]):
            judge(http, made, "toxic", path)

    return remove


def by_suggestion(http, _):
    for text in OFFERS[:5]:
        scores = {"TOXICITY": {"summaryScore": {"value": 1}}}
        body = {"comment": {"text": text}, "attributeScores": scores}
        ok(http.post("/v1alpha1/comments:suggestscore", json=body))


def by_import(_, folder):
    (folder / "spam.csv").write_text("text,label\n" + "".join(f'"{t}",spam\n' for t in OFFERS[:5]))
    importing.run(
        Settings(data_dir=folder), folder / "spam.csv", {}, "default", False, confirm=bool
    )


@pytest.mark.parametrize("traffic", [[], ORDINARY[::2]], ids=["no traffic", "traffic"])
@pytest.mark.parametrize(
    "remove", [by_label("/feedback"), by_label("/verdicts"), by_suggestion, by_import]
)
def test_five_spam_labels_teach_spam_and_not_everything(
    serve, policy, tmp_path, monkeypatch, remove, traffic
):
    http = serve()
    monkeypatch.setattr(policies, "load", lambda _: policy)
    good = KIND + ORDINARY[1::4]
    before, spam_before = np.array(risks(http, good)), np.mean(risks(http, OFFERS[5:]))
    if traffic:
        decide(http, traffic)
    remove(http, tmp_path)
    assert settled(http)["feedback_seen"] == 5
    assert (np.array(risks(http, good)) >= 1 / 3).sum() <= (before >= 1 / 3).sum()
    assert np.mean(risks(http, OFFERS[5:])) > spam_before + 0.02
    assert min(risks(http, RUDE)) > 1 / 3


@pytest.fixture
def removed(serve, database_url):
    """A site that has had ordinary comments, and has removed two others."""
    http = serve(database_url=database_url)
    control(http, exploring=False)
    decide(http, ORDINARY)
    spam = decide(http, SPAM[:2])
    for made in spam:
        judge(http, made, "toxic")
        settled(http)
    return http, spam


def in_model(http):
    found = Record(http.replica.database, "default").stand_ins
    ids = sorted(row.decision_id for row in found if row.term is not None)
    return [{"decision_id": id} for id in ids]


def assert_exact(http, policy):
    rebuilt(http)
    model = Record(http.replica.database, "default").model(policy)
    traces = np.array([context[0] for context in policy.read(KIND)])
    assert risks(http, KIND) == pytest.approx(model.risks(traces), abs=1e-5)


def test_a_stand_in_is_no_label(removed):
    http, _ = removed
    standing_in = in_model(http)
    assert 0.75 * len(ORDINARY) < len(standing_in) <= len(ORDINARY) < 2 * PER_TOXIC
    for each in standing_in[:3]:
        assert (case(http, each)["history"], case(http, each)["decision"]["label"]) == ([], None)
    assert len(ok(http.get("/queue?limit=100"))["decisions"]) == len(ORDINARY)
    assert len(ok(http.get("/decisions?label=ok"))["decisions"]) == 0
    assert ok(http.get("/versions"))["versions"][0]["feedback_seen"] == 2


def test_a_rollback_takes_the_stand_ins_along_and_can_bring_the_same_ones_back(removed, policy):
    http, _ = removed
    taught, standing_in = risks(http, PROBES), in_model(http)
    ok(http.post("/rollback", json={"version": 0}))
    rebuilt(http)
    assert in_model(http) == []
    assert risks(http, PROBES) == pytest.approx(risks(http, PROBES, "untaught"), abs=1e-6)
    ok(http.post("/rollback", json={"version": 2}))
    rebuilt(http)
    assert in_model(http) == standing_in
    assert risks(http, PROBES) == pytest.approx(taught, abs=0.01)
    assert_exact(http, policy)


def test_a_late_label_takes_a_stand_ins_place_and_an_undo_gives_it_back(serve, policy):
    http = serve(rebuild_wait_s=0)
    decide(http, ORDINARY[:20])
    judge(http, decide(http, SPAM[:1])[0], "toxic")
    settled(http)
    before, late = risks(http, PROBES), in_model(http)[0]
    assert judge(http, late, "toxic") == "accepted"
    assert_exact(http, policy)
    assert late not in in_model(http)
    ok(http.post("/verdicts/undo", json=late))
    assert rebuilt(http)["feedback_seen"] == 1
    assert late in in_model(http)
    assert risks(http, PROBES) == pytest.approx(before, abs=1e-6)


def test_an_erased_stand_in_leaves_the_model(removed, policy):
    http, spam = removed
    before, [erased, *others] = risks(http, PROBES), in_model(http)
    ok(http.post("/erasures", json=erased))
    assert_exact(http, policy)
    assert (in_model(http), settled(http)["feedback_seen"]) == (others, 2)
    assert risks(http, PROBES) != before
    for made in spam:
        ok(http.post("/erasures", json={"decision_id": made["decision_id"]}))
    assert rebuilt(http)["feedback_seen"] == 0
    assert Record(http.replica.database, "default").stand_ins == []
    assert risks(http, PROBES) == pytest.approx(risks(http, PROBES, "untaught"), abs=1e-6)


def test_a_comment_that_is_erased_while_it_is_chosen_is_not_learned(database, policy, monkeypatch):
    forum, choose, erased = Forum(database, policy), stand_in_choice.choose, []

    def interrupted(*arguments):
        chosen = choose(*arguments)
        if not erased:
            erased.append(chosen.stand_ins[0].decision_id)
            privacy.erase(database, forum.name, "id", erased[0])
        return chosen

    monkeypatch.setattr(stand_in_choice, "choose", interrupted)
    forum.label([(8, True)])
    forum.drain()
    recorded = {row.decision_id for row in Record(database, forum.name).stand_ins}
    assert recorded and erased[0] not in recorded
    assert_same(forum.model()[1], forum.recomputed())


def test_a_reported_comment_and_the_rest_of_a_spam_wave_never_stand_in(serve):
    http = serve()
    control(http, exploring=False)
    decide(http, ORDINARY[:12])
    [reported] = decide(http, KIND[:1])
    ok(http.post("/reports", json={"decision_id": reported["decision_id"]}))
    wave = decide(http, [SPAM[0].replace("900", str(n)) for n in range(100, 900, 100)])
    judge(http, wave[0], "toxic")
    settled(http)
    standing_in = {each["decision_id"] for each in in_model(http)}
    assert standing_in and not standing_in & {each["decision_id"] for each in [reported, *wave]}
