"""Serve OpenAI's `/v1/moderations`.

`flagged` carries the decision. Some clients read only the categories, so a withheld comment always
has one, and a published comment never does.
"""

import secrets
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import PydanticCustomError

from tactful.bandit.scores import Category
from tactful.moderation.records import Comment, Decision
from tactful_service import envelopes
from tactful_service.routes.common import Community, ThisCaller, ThisReplica, needs, router
from tactful_service.schemas.site import MAX_BATCH, OptionalText

api = router("OpenAI", envelopes.documented("OpenAI's error envelope."))

CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)
_BY_SCORE: dict[str, tuple[Category, ...]] = {  # A category takes the lowest of these.
    "harassment": ("insult",),
    "harassment/threatening": ("threat",),
    "violence": ("threat",),
    "hate": ("identity_attack",),
    "hate/threatening": ("identity_attack", "threat"),
    "self-harm": ("self_harm",),
    "sexual": ("sexual",),
}
_OTHERWISE = "harassment"  # for spam, and whatever else only this community forbids
_TRUE_FROM = 0.5


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


def _texts(given: Any) -> Any:
    """Turn the input into a list of texts. A list of parts is joined into one comment."""
    if isinstance(given, str):
        return [given]
    if not (isinstance(given, list) and given and all(isinstance(part, dict) for part in given)):
        return given
    if not all(part.get("type") == "text" and isinstance(part.get("text"), str) for part in given):
        raise PydanticCustomError("part", "takes parts of the type text only: images are not read")
    return ["\n".join(part["text"] for part in given)]


class ModerationIn(BaseModel):
    input: Annotated[
        list[OptionalText],
        Field(min_length=1, max_length=MAX_BATCH),
        BeforeValidator(_texts, json_schema_input_type=str | list[str] | list[TextPart]),
    ]
    model: str | None = Field(None, description="Not used.")


class Moderation(BaseModel):
    flagged: bool = Field(description="The action is `withhold`.")
    categories: dict[str, bool] = dict.fromkeys(CATEGORIES, False)
    category_scores: dict[str, float] = dict.fromkeys(CATEGORIES, 0.0)
    category_applied_input_types: dict[str, list[str]] = {name: [] for name in CATEGORIES}
    decision_id: str = Field(description="Tactful's own, for /feedback. Empty for a blank text.")
    risk: float = Field(description="Tactful's own.")

    @classmethod
    def of(cls, decision: Decision) -> Self:
        flagged, scored = decision.action == "withhold", decision.scores or {}
        values = dict.fromkeys(CATEGORIES, 0.0)
        values |= {name: min(scored.get(s, 0) for s in parts) for name, parts in _BY_SCORE.items()}
        if flagged:
            leading = [name for name, parts in _BY_SCORE.items() if parts == (decision.category,)]
            sure = decision.risk if decision.decided_by == "model" else 1
            values |= {
                name: max(values[name], sure, _TRUE_FROM) for name in leading or [_OTHERWISE]
            }
        else:
            values = {name: min(value, _TRUE_FROM - 0.01) for name, value in values.items()}
        return cls(
            flagged=flagged,
            categories={name: value >= _TRUE_FROM for name, value in values.items()},
            category_scores=values,
            category_applied_input_types={
                n: ["text"] if n in _BY_SCORE else [] for n in CATEGORIES
            },
            decision_id=decision.id,
            risk=decision.risk,
        )


class ModerationOut(BaseModel):
    id: str
    model: str
    results: list[Moderation]


@api.post(f"{envelopes.OPENAI}moderations", dependencies=needs("decide"))
async def moderate(
    body: ModerationIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> ModerationOut:
    """Decide on each input, as /decide does."""
    replica.keyring.limits.charge(caller.key, len(body.input) - 1)
    comments = [Comment(text, community) for text in body.input if text]
    made = await replica.decide(caller, comments)
    decided, blank = map(Moderation.of, made), Moderation(flagged=False, decision_id="", risk=0)
    return ModerationOut(
        id=f"modr-{made[0].id if made else secrets.token_hex(16)}",
        model=f"tactful-{replica.policy.name}",
        results=[next(decided) if text else blank for text in body.input],
    )
