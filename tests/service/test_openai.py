"""These tests call OpenAI's moderations by its own client."""

import openai
import pytest
from openai.types import ModerationCreateResponse

from tests.support import DISTRESS, KIND, RUDE, SPAM, THREAT, judge, new_key, ok

PHOTO = "https://images.example/photo.png"


def client(site, key):
    plain = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{site.base_url}/v1", api_key=key, http_client=plain)


@pytest.fixture
def moderations(site):
    return client(site, new_key(site, "decide")[1]["Authorization"].split()[1]).moderations


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def checked(result):
    """Return the types of input that any category was applied to."""
    types = result.category_applied_input_types.to_dict()
    return {kind for kinds in types.values() for kind in kinds}


def test_openais_client(site, moderations):
    raw = moderations.with_raw_response.create(
        input=[KIND[0], RUDE[0]], model="omni-moderation-latest"
    )
    kind, rude = ModerationCreateResponse.model_validate_json(raw.text, strict=True).results
    assert (kind.flagged, rude.flagged) == (False, True)
    assert (rude.categories.harassment, any(kind.categories.model_dump().values())) == (True, False)
    blank, spam, threat, sad = moderations.create(input=[" ", SPAM[0], THREAT, DISTRESS]).results
    assert (blank.flagged, moderations.create(input="").results[0].flagged) == (False, False)
    assert (spam.categories.harassment, spam.category_scores.harassment > 0.8) == (True, True)
    assert (threat.categories.violence, sad.categories.self_harm) == (True, True)
    assert judge(site, {"decision_id": rude.decision_id}, "toxic", "/feedback") == "accepted"
    parts = [{"type": "text", "text": text} for text in (KIND[0], RUDE[1])]
    assert [each.flagged for each in moderations.create(input=parts).results] == [True]
    with pytest.raises(openai.AuthenticationError) as caught:
        client(site, "wrong").moderations.create(input="hi")
    assert caught.value.code == "invalid_api_key"


def test_a_result_fills_intent_and_says_what_was_not_checked(moderations):
    sad, threat, blank = moderations.create(input=[DISTRESS, THREAT, " "]).results
    assert (sad.categories.self_harm_intent, threat.categories.self_harm_intent) == (True, False)
    types = sad.category_applied_input_types
    assert (types.self_harm_intent, types.self_harm_instructions) == (["text"], [])
    assert (types.sexual_minors, types.illicit, checked(blank)) == ([], [], set())


def test_an_image_is_passed_on_and_its_text_is_still_checked(site, moderations):
    inline = image("data:image/png;base64," + "QUJD" * 200_000)
    parts = [image(PHOTO), {"type": "text", "text": RUDE[0]}, inline]
    [mixed] = moderations.create(input=parts).results
    [alone] = moderations.create(input=[image(f"{PHOTO}?{n}") for n in range(12)]).results
    [unstored] = moderations.create(input=[inline]).results
    assert [each.flagged for each in (mixed, alone, unstored)] == [True, False, False]
    assert [checked(each) for each in (mixed, alone, unstored)] == [{"text"}, set(), set()]
    stored = {r["decision_id"]: r["images"] for r in ok(site.get("/decisions"))["decisions"]}
    first_ten = [f"{PHOTO}?{n}" for n in range(10)]
    assert stored == {mixed.decision_id: [PHOTO], alone.decision_id: first_ten}


@pytest.mark.parametrize(
    "part",
    [{"type": "audio"}, {"type": "image_url"}, {"type": "text", "text": 5}, {"type": "text"}],
)
def test_a_malformed_part_is_refused(moderations, part):
    with pytest.raises(openai.BadRequestError):
        moderations.create(input=[{"type": "text", "text": "hi"}, part])
