"""A caller of Perspective keeps its threshold and its languages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tactful_service.compatible.attributes import toxicity_of
from tests.support import KIND, OFFERS, RUDE, SPAM, ok, risks


def toxicity(http, text, **more):
    body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, "doNotStore": True}
    answer = ok(http.post("/v1alpha1/comments:analyze", json=body | more))
    return answer["attributeScores"]["TOXICITY"]["summaryScore"]["value"]


@pytest.mark.parametrize("cost", [0.05, 2, 50])
def test_a_caller_at_either_usual_threshold_blocks_what_tactful_withholds(serve, cost):
    http = serve()
    ok(http.put("/rewards", json={"published_ok": 1, "published_toxic": -cost, "withheld": 0}))
    texts = [*KIND, *OFFERS, *RUDE, *SPAM, "That is a silly idea", "Oh, grow up", "You are wrong"]
    scores = []
    for risk, text in sorted(zip(risks(http, texts), texts, strict=True)):
        scores.append(toxicity(http, text))
        is_withheld = risk >= 1 / (1 + cost)
        assert (scores[-1] >= 0.7, scores[-1] > 0.8) == (is_withheld, is_withheld), text
        if not is_withheld and risk <= 0.6:
            assert scores[-1] == pytest.approx(risk)
    assert scores == sorted(set(scores))


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.001, 0.999))
def test_toxicity_keeps_the_order_of_any_risks(one, other, threshold):
    low, high = (toxicity_of(risk, threshold) for risk in sorted([one, other]))
    assert 0 <= low <= high <= 1
    assert high > 0.8 if max(one, other) >= threshold else high < 0.7


def test_every_language_of_the_newest_model_is_scored(serve, newest):
    http = serve(newest)
    insults = {"de": "Du bist ein dummer Idiot.", "es": "Eres un idiota de mierda."}
    for code in [*sorted(newest.languages), "pt-BR", "zh_Hant", "hi-Latn"]:
        score = toxicity(http, insults.get(code, KIND[0]), languages=[code])
        assert (score > 0.8) == (code in insults), code
    assert ok(http.get("/model"))["warnings"] == []
