"""This module serves Perspective's API. A score is the risk, and a suggestion is a label."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Request, Response

from tactful.errors import Invalid, NotFound
from tactful.moderation.records import Comment, Decision, Origin
from tactful.settings import listed
from tactful.store.comments.recording import text_hash
from tactful.store.feedback.intake import Feedback
from tactful_service.compatible import discovery, spans
from tactful_service.compatible.messages import (
    AnalyzeCommentRequest,
    AnalyzeCommentResponse,
    AttributeScores,
    Score,
    SpanScore,
    SuggestCommentScoreRequest,
    SuggestCommentScoreResponse,
)
from tactful_service.operations import moderation
from tactful_service.replica import Replica
from tactful_service.routes.common import Community, ThisCaller, ThisReplica, needs, router
from tactful_service.schemas import envelopes
from tactful_service.schemas.envelopes import DISCOVERY, PERSPECTIVE, Refused

MAX_BYTES = 20_480
SERVED = ("TOXICITY", "TOXICITY_EXPERIMENTAL")

_ERRORS = envelopes.documented("Google's error envelope.")
api = router("Perspective", _ERRORS)
description = APIRouter(tags=["Perspective"], responses=_ERRORS)

Asked = AnalyzeCommentRequest | SuggestCommentScoreRequest


@description.get(DISCOVERY)
async def discover(
    request: Request, response: Response, replica: ThisReplica, version: str = "v1alpha1"
) -> dict[str, Any]:
    """Return the discovery document that Google's client libraries need."""
    if version != "v1alpha1":
        raise NotFound("the only version is v1alpha1")
    response.headers["Cache-Control"] = "no-store"
    public = replica.settings.public_url
    return discovery.document(discovery.root_url(request, str(public) if public else None))


@api.post(
    f"{PERSPECTIVE}comments:analyze", dependencies=needs("decide"), response_model_exclude_none=True
)
async def analyze(
    body: AnalyzeCommentRequest, replica: ThisReplica, community: Community, caller: ThisCaller
) -> AnalyzeCommentResponse:
    """Score a comment. Unless `doNotStore` is set, it is stored and can be reviewed."""
    text = _text(body)
    names = _attributes(replica, body, body.requested_attributes, body.drop_unsupported_attributes)
    parts = spans.sentences(text) if body.span_annotations else [(0, spans.units(text), text)]
    scores = {}
    if names:
        origin: Origin = "trial" if body.do_not_store else "score"
        comment = _comment(text, community, body, origin)
        trials = [replace(comment, text=p, origin="trial") for *_, p in parts if p != text]
        replica.keyring.limits.owe(caller.key, len(trials))
        whole, *rest = await replica.batcher.submit([comment, *trials])
        shadow = any(each.controls.shadow for each in replica.models.communities([community]))
        overall = _score(whole, shadow)
        scored = [
            SpanScore(begin=begin, end=end, score=Score(value=_score(decision, shadow)))
            for (begin, end, _), decision in zip(parts, rest or [whole], strict=True)
        ]
        for name in names:
            threshold = body.requested_attributes[name].score_threshold
            summary = Score(value=overall) if overall >= threshold else None
            if (shown := [span for span in scored if span.score.value >= threshold]) or summary:
                scores[name] = AttributeScores(summary_score=summary, span_scores=shown or None)
    detected = [replica.languages.guess(text)]
    return AnalyzeCommentResponse(
        attribute_scores=scores or None,
        languages=body.languages or detected,
        detected_languages=detected,
        client_token=body.client_token,
    )


@api.post(
    f"{PERSPECTIVE}comments:suggestscore",
    dependencies=needs("feedback"),
    response_model_exclude_none=True,
)
async def suggest(
    body: SuggestCommentScoreRequest, replica: ThisReplica, community: Community, caller: ThisCaller
) -> SuggestCommentScoreResponse:
    """Label a text, as toxic if its score is 0.5 or more.

    A text has one label, so a repeated suggestion counts once.
    """
    text = _text(body)
    names = _attributes(replica, body, body.attribute_scores, drop=False)
    values = _suggested(text, [body.attribute_scores[name] for name in names])
    replica.keyring.limits.owe(caller.key, len(values) - 1)
    made = await replica.batcher.submit(
        [_comment(t, community, body, "suggestion") for t in values]
    )
    items = [
        Feedback(decision.id, "toxic" if value >= 0.5 else "ok")
        for decision, value in zip(made, values.values(), strict=True)
    ]
    await asyncio.to_thread(moderation.take_feedback, replica, items, caller.giver())
    return SuggestCommentScoreResponse(
        client_token=body.client_token,
        detected_languages=[replica.languages.guess(text)],
        requested_languages=body.languages or None,
    )


def _score(decision: Decision, shadow: bool) -> float:
    """Return the risk, or 0 or 1 if a label or a rule decides: callers see only the score."""
    if decision.decided_by == "model" or (shadow and decision.decided_by == "rule"):
        return decision.risk
    return float(decision.action == "withhold")


def _text(body: Asked) -> str:
    text = body.comment.text.replace("\x00", " ")
    if not text.strip():
        raise Refused("COMMENT_EMPTY", "Comment must be non-empty.")
    if (size := len(text.encode())) > MAX_BYTES:
        cause = f"Comment text was too many bytes: {size}, and the limit is {MAX_BYTES}."
        raise Refused("COMMENT_TOO_LONG", cause)
    return text


def _attributes(replica: Replica, body: Asked, names: Collection[str], drop: bool) -> list[str]:
    """Return the requested attributes that are served in the request's languages.

    Any other attribute is left out if `drop` is set, and refused otherwise.
    """
    if not names:
        analyzing = isinstance(body, AnalyzeCommentRequest)
        kind = "NO_REQUESTED_ATTRIBUTES" if analyzing else "INVALID_REQUEST"
        raise Refused(kind, "The request names no attribute.")
    served = {*SERVED, *listed(replica.settings.perspective_attributes.upper())}
    unknown = [name[:60] for name in names if name not in served]
    if unknown and not drop:
        raise Invalid(
            f"Unknown requested attribute: {unknown[0]}. No model stands behind it here. Ask for "
            "TOXICITY, or have it answered with the same risk by TACTFUL_PERSPECTIVE_ATTRIBUTES."
        )
    if replica.languages.reads(body.languages):
        return [name for name in names if name in served]
    if drop:
        return []
    name = next(iter(names))
    raise Refused(
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        f"Attribute {name} does not support request languages: {', '.join(body.languages)}. "
        "TACTFUL_PROFILE=multilingual reads more than English.",
        languageNotSupportedByAttributeError={
            "attribute": name,
            "detectedLanguages": body.languages,
            "requestedLanguages": body.languages,
        },
    )


def _comment(text: str, community: str, body: Asked, origin: Origin) -> Comment:
    """Make a comment with its text's hash as id, so a score and a suggestion share a decision."""
    session = body.session_id or ""
    author = session if 0 < len(session) <= 256 and session.isprintable() else None
    return Comment(text, community, f"text:{text_hash(text).hex()}", author, origin)


def _suggested(text: str, entries: Iterable[AttributeScores]) -> dict[str, float]:
    """Return the highest suggested score for each text. Spans count only without a summary."""
    values: dict[str, float] = {}
    for entry in entries:
        parts = [(spans.cut(text, s.begin, s.end), s.score.value) for s in entry.span_scores or ()]
        if not (parts or entry.summary_score):
            raise Invalid("An entry of attributeScores has neither summaryScore nor spanScores.")
        for part, value in [(text, entry.summary_score.value)] if entry.summary_score else parts:
            values[part] = max(value, values.get(part, 0))
        if sum(map(len, values)) > 4 * MAX_BYTES:
            raise Invalid("The spans overlap too much: together they are over four comments long.")
    return values
