"""These tests call Perspective by its own client, and as Coral and Discourse do."""

import json

import httplib2
import httpx
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given
from hypothesis import strategies as st

from tactful_service.compatible import spans
from tests.conftest import serving
from tests.servers import mock_server, tactful
from tests.support import (
    KIND,
    OFFERS,
    RUDE,
    SPAM,
    THREAT,
    control,
    judge,
    new_key,
    ok,
    settled,
)

ANALYZE, SUGGEST = "/v1alpha1/comments:analyze", "/v1alpha1/comments:suggestscore"
TOXICITY = {"requestedAttributes": {"TOXICITY": {}}}
HI = {"comment": {"text": "hi"}}


@pytest.fixture(scope="module")
def site(policy, tmp_path_factory):
    more = {"admin_key": "ses+ame", "perspective_attributes": "severe_toxicity"}
    with serving(policy, data_dir=tmp_path_factory.mktemp("perspective"), **more) as http:
        http.headers["Authorization"] = "Bearer ses+ame"
        yield http


@pytest.fixture
def own(site, request):
    """Make a community for this test, and return it with the secret of a key for it."""
    name = request.node.name[:100]
    control(site, name)
    return name, new_key(site, "decide", "feedback", communities=[name])[1]["Authorization"][7:]


def google(site, key):
    return service(site, key).comments()


def service(site, key):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=f"{site.base_url}/$discovery/rest?version=v1alpha1",
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),
    )


def summary(answer, name="TOXICITY"):
    return answer["attributeScores"][name]["summaryScore"]["value"]


def stored(site, community):
    return ok(site.get("/decisions", params={"community": community}))["decisions"]


def test_googles_client_gets_scores_on_corals_scale_and_teaches_spam(site, own):
    comments = google(site, own[1])

    def score(text):
        return summary(comments.analyze(body={"comment": {"text": text}, **TOXICITY}).execute())

    assert min(map(score, RUDE)) > 0.8
    assert max(map(score, KIND)) < 0.3
    probe = "I have some sunglasses for sale, 30 dollars"
    before = score(probe)
    for ware in ("watches", "handbags", "sneakers", "wallets"):
        for text in OFFERS:
            body = {"comment": {"text": f"{text} ({ware})"}}
            body["attributeScores"] = {"TOXICITY": {"summaryScore": {"value": 1}}}
            comments.suggestscore(body=body, prettyPrint=False).execute()
    assert settled(site, own[0])["feedback_seen"] == 32
    assert score(probe) > before + 0.1
    with pytest.raises(HttpError, match="API key not valid") as caught:
        google(site, "wrong").analyze(body=HI | TOXICITY).execute()
    assert (caught.value.status_code, caught.value.error_details[0]["reason"]) == (
        400,
        "API_KEY_INVALID",
    )


def test_coral_scores_in_time_stores_nothing_and_its_feedback_counts_once(site, own):
    name, key = own
    text = {"comment": {"text": "I think the council got this one wrong."}, "languages": ["en"]}
    with httpx.Client(base_url=site.base_url, params={"key": key}, timeout=0.8) as coral:

        def score():
            return summary(ok(coral.post(ANALYZE, json=text | TOXICITY | {"doNotStore": True})))

        def moderate(value):
            body = text | {"attributeScores": {"TOXICITY": {"summaryScore": {"value": value}}}}
            body["context"] = {"entries": [{"text": json.dumps({"Coral_comment_id": "c1"})}]}
            body |= {"communityId": "Coral:https://news.example", "clientToken": "comment:c1"}
            assert ok(coral.post(SUGGEST, json=body))["clientToken"] == "comment:c1"
            assert settled(site, name)["feedback_seen"] == 1
            return score()

        before = score()
        assert stored(site, name) == []
        rejected = moderate(1)
        assert moderate(1) == rejected > before > moderate(0)
    assert [(each["ground"], each["label"]) for each in stored(site, name)] == [
        ("suggestion", "ok")
    ]


def test_discourse_gets_only_what_it_asked_for_at_its_longest_text(site, own):
    body = {"comment": {"text": ("é " + KIND[0]) * 1000}, "doNotStore": True, "sessionId": "x_7"}
    body["comment"]["text"] = body["comment"]["text"].encode()[:20_480].decode(errors="ignore")
    body["requestedAttributes"] = {"SEVERE_TOXICITY": {"scoreType": "PROBABILITY"}}
    answer = ok(httpx.post(f"{site.base_url}{ANALYZE}?key={own[1]}", json=body, timeout=30))
    assert list(answer["attributeScores"]) == ["SEVERE_TOXICITY"]
    assert summary(answer, "SEVERE_TOXICITY") < 0.85


def test_a_stored_comment_is_one_decision_for_scores_verdicts_and_suggestions(site, own):
    body = {
        "comment": {"text": KIND[1]},
        "session_id": "u1",
        "do_not_store": "false",
        "context": None,
    }
    body["requested_attributes"] = {"TOXICITY": None}
    headers = {"X-Goog-Api-Key": own[1]}
    before = summary(ok(site.post(ANALYZE, json=body, headers=headers)))
    [record] = ok(site.get("/queue", params={"community": own[0]}))["decisions"]
    judge(site, record, "toxic")
    suggestion = body | {"attribute_scores": {"TOXICITY": {"summary_score": {"value": 0.9}}}}
    ok(site.post(SUGGEST, json=suggestion, headers=headers))
    assert settled(site, own[0])["feedback_seen"] == 1
    assert summary(ok(site.post(ANALYZE, json=body, headers=headers))) > before
    assert [each["author"] for each in stored(site, own[0])] == ["u1"]


def test_googles_batch_gets_each_attribute_from_its_own_score(site, own):
    names = ["INSULT", "THREAT", "IDENTITY_ATTACK", "PROFANITY", "SEXUALLY_EXPLICIT", "SPAM"]
    texts = [RUDE[0], THREAT, "All Muslims are vermin.", "Fucking hell, what a goal"]
    texts += ["Send me nudes, I want to suck your tits", SPAM[0], "Très gentil, merci", ""]
    api, answers = service(site, own[1]), {}
    batch = api.new_batch_http_request(
        lambda id, answer, error: answers.update({id: answer or error})
    )
    for n, text in enumerate(texts):
        wanted = {name: {} for name in [*names, "SEVERE_TOXICITY_EXPERIMENTAL"]}
        body = {"comment": {"text": text}, "requestedAttributes": wanted}
        batch.add(api.comments().analyze(body=body), request_id=f"row {n} " + "x" * 60)
    batch.add(google(site, "wrong").analyze(body=HI | TOXICITY))
    batch.execute()
    *scored, kind, empty, keyless = answers.values()
    for name, answer in zip(names, scored, strict=True):
        assert summary(answer, name) > 0.5 > 0.05 > summary(kind, name), name
    severe = [summary(answer, "SEVERE_TOXICITY_EXPERIMENTAL") > 0.5 for answer in scored]
    assert (severe[:4], severe[5]) == ([False, True, True, False], False)
    assert ("non-empty" in str(empty), "API key not valid" in str(keyless)) == (True, True)
    assert texts[6] in [each["text"] for each in stored(site, own[0])]


@pytest.mark.parametrize(
    "inner", ["GET /keys HTTP/1.1", "POST /keys HTTP/1.1", "POST /v1alpha1/../keys HTTP/1.1", ""]
)
def test_a_batch_reaches_no_other_route(site, inner):
    body = f"--b\r\nContent-Type: application/http\r\n\r\n{inner}\r\n\r\n{{}}\r\n--b--"
    headers = {"Content-Type": "multipart/mixed; boundary=b"}
    assert "HTTP/1.1 404" in site.post("/batch", content=body, headers=headers).text
    assert site.post("/batch", content=body).status_code == 400


def test_a_suggestion_teaches_only_what_it_says(site, own):
    for text, name, value in (
        (RUDE[0], "THREAT", 0),
        (KIND[0], "PROFANITY", 1),
        (KIND[1], "SPAM", 1),
    ):
        body = {
            "comment": {"text": text},
            "attributeScores": {name: {"summaryScore": {"value": value}}},
        }
        ok(site.post(SUGGEST, json=body, params={"key": own[1]}))
    assert [(r["text"], r["label"]) for r in stored(site, own[0])] == [(KIND[1], "toxic")]


def test_a_refusal_warns_the_operator_and_a_setting_drops_attributes(serve, tmp_path):
    body = HI | {"requestedAttributes": {"TOXICITY": {}, "FLIRTATION": {}}}
    http = serve()
    for refused in (body, HI | TOXICITY | {"languages": ["de"]}):
        assert http.post(ANALYZE, json=refused).status_code == 400
    for place in (
        http.get("/model").text,
        http.get("/console/queue").text,
        tactful("doctor", "--data-dir", tmp_path).stdout,
    ):
        assert ("FLIRTATION" in place, "tactful upgrade" in place) == (True, True)
    ok(http.delete("/alerts"))
    lenient = serve(perspective_drop_unknown=True)
    assert list(ok(lenient.post(ANALYZE, json=body))["attributeScores"]) == ["TOXICITY"]
    assert ok(lenient.get("/model"))["warnings"] == []


def test_only_a_listed_origins_page_can_read_an_answer(serve, browser):
    page_of = {"Content-Type": "text/html"}
    with (
        mock_server(lambda _: (200, page_of, b"a page")) as listed,
        mock_server(lambda _: (200, page_of, b"another")) as other,
    ):
        http, page = serve(admin_key="sesame", cors_origins=f"{listed}/"), browser.new_page()
        call = """([url, body]) => fetch(url, {method: "POST", body,
            headers: {"Content-Type": "application/json"}}).then(a => a.status, () => "blocked")"""
        for origin, key, status in (
            (listed, "sesame", 200),
            (listed, "x", 400),
            (other, "sesame", "blocked"),
        ):
            page.goto(origin)
            arguments = [f"{http.base_url}{ANALYZE}?key={key}", json.dumps(HI | TOXICITY)]
            assert page.evaluate(call, arguments) == status
        page.close()


def test_spans_count_utf16_and_a_threshold_hides_scores(site, own):
    text, query = "Lovely 😀 photo. You are a stupid idiot!", {"key": own[1]}

    def analyzed(threshold):
        body = {"comment": {"text": text}, "spanAnnotations": True, "doNotStore": True}
        body["requestedAttributes"] = {"TOXICITY": {"scoreThreshold": threshold}, "NUANCE": {}}
        return ok(site.post(ANALYZE, json=body | {"dropUnsupportedAttributes": True}, params=query))

    for threshold, offsets in (0, [(0, 17), (17, 40)]), (0.5, [(17, 40)]):
        [scores] = analyzed(threshold)["attributeScores"].values()
        assert [(span["begin"], span["end"]) for span in scores["spanScores"]] == offsets
    assert analyzed(1) == {"languages": ["en"], "detectedLanguages": ["en"]}

    scores = {"TOXICITY": {"spanScores": scores["spanScores"]}}
    ok(
        site.post(
            SUGGEST, json={"comment": {"text": text}, "attributeScores": scores}, params=query
        )
    )
    assert [(r["text"], r["label"]) for r in stored(site, own[0])] == [(text[16:], "toxic")]


@given(st.text(" .!\n。😀a", min_size=1, max_size=400).filter(str.strip))
def test_sentences_cover_any_text(text):
    found = spans.sentences(text)
    assert "".join(spans.cut(text, begin, end) for begin, end, _ in found) == text
    assert len(found) <= spans.MAX_SPANS


def scored(entry):
    return HI | {"attributeScores": {"TOXICITY": entry}}


@pytest.mark.parametrize(
    ("path", "body", "kind", "cause"),
    [
        (ANALYZE, TOXICITY, "COMMENT_EMPTY", "non-empty"),
        (ANALYZE, {"comment": {"text": "é" * 10_241}}, "COMMENT_TOO_LONG", "was too many bytes"),
        (ANALYZE, HI, "NO_REQUESTED_ATTRIBUTES", "no attribute"),
        (ANALYZE, HI | {"requestedAttributes": {"NUANCE": {}}}, "INVALID_REQUEST", "NUANCE"),
        (
            ANALYZE,
            HI | TOXICITY | {"languages": ["de"]},
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            "de",
        ),
        (ANALYZE, {"comment": {"text": "hi", "type": "HTML"}}, "INVALID_REQUEST", "comment.type"),
        (
            ANALYZE,
            {"requestedAttributes": {"TOXICITY": {"scoreType": "RAW"}}},
            "INVALID_REQUEST",
            "PROB",
        ),
        (
            ANALYZE,
            {"context": {"entries": [{}], "articleAndParentComment": {}}},
            "INVALID_REQUEST",
            "both",
        ),
        (ANALYZE, "{", "INVALID_REQUEST", "JSON"),
        (SUGGEST, HI, "INVALID_REQUEST", "no attribute"),
        (SUGGEST, scored({}), "INVALID_REQUEST", "neither"),
        (SUGGEST, scored({"summaryScore": {"value": 2}}), "INVALID_REQUEST", "value"),
        (
            SUGGEST,
            scored({"spanScores": [{"begin": 0, "end": 9, "score": {}}]}),
            "INVALID_REQUEST",
            "span",
        ),
    ],
    ids=lambda value: value[-12:] if isinstance(value, str) else "",
)
def test_errors_come_in_googles_envelope(site, path, body, kind, cause):
    answer = site.post(path, content=body if isinstance(body, str) else json.dumps(body))
    error = answer.json()["error"]
    assert (answer.status_code, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    assert (error["details"][0]["errorType"], cause in error["message"]) == (kind, True)


def test_no_key_and_too_many_calls(site):
    url, key = f"{site.base_url}{ANALYZE}", new_key(site, "decide", per_minute=1)[1]
    ok(httpx.post(f"{url}?key=ses+ame&alt=json&$.xgafv=2", json=HI | TOXICITY))
    ok(httpx.post(url, json=HI | TOXICITY, headers=key))
    errors = [httpx.post(url, json=HI | TOXICITY, headers=h).json()["error"] for h in ({}, key)]
    assert [(e["code"], e["status"], e["details"][0]["reason"]) for e in errors] == [
        (403, "PERMISSION_DENIED", "PERMISSION_DENIED"),
        (429, "RESOURCE_EXHAUSTED", "RATE_LIMIT_EXCEEDED"),
    ]


def test_the_discovery_document_names_the_address_behind_a_proxy(site):
    proxy = {"X-Forwarded-Proto": "https", "Host": "forum.example", "X-Forwarded-Prefix": "/mod"}
    assert (
        ok(site.get("/$discovery/rest", headers=proxy))["rootUrl"] == "https://forum.example/mod/"
    )


def test_the_key_and_an_unstored_text_reach_neither_log_nor_disk(launch, tmp_path):
    service = launch("serve", TACTFUL_ADMIN_KEY="Quillfeather", TACTFUL_LOG_LEVEL="debug").ready()
    body = {"comment": {"text": "Dear Quillfeather"}, "doNotStore": True, **TOXICITY}
    for path, key in (
        (ANALYZE, "Quillfeather"),
        (ANALYZE, "Quillfeather2"),
        ("/v1alpha1/x", "Quillfeather"),
    ):
        httpx.post(f"{service.url}{path}?key={key}", json=body)
    assert 'comments:analyze",status="200"' in (metrics := service.http.get("/metrics").text)
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"Quillfeather" in content for content in [*files, metrics.encode()])
