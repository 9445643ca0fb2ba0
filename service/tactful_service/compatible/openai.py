"""Serve OpenAI's `/v1/moderations`.

`flagged` carries the decision. Some clients read only the categories, so a withheld comment always
has one, and a published comment never does.
"""

import secrets
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from tactful.bandit.scores import Category
from tactful.moderation.records import NO_TEXT, Comment, Decision
from tactful_service import envelopes
from tactful_service.routes.common import Community, ThisCaller, ThisReplica, needs, router
from tactful_service.schemas.site import MAX_BATCH, MAX_IMAGES, OptionalText, is_web_address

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
    "self-harm/intent": ("self_harm",),  # That score is about the writer, and nobody else.
    "sexual": ("sexual",),
}
_OTHERWISE = "harassment"  # for spam, and whatever else only this community forbids
_TRUE_FROM = 0.5
_LONGEST_ADDRESS = 4096


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _ImageUrl(BaseModel):
    url: str


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: _ImageUrl


_PARTS = TypeAdapter(list[Annotated[TextPart | ImagePart, Field(discriminator="type")]])
_Given = str | list[str] | list[TextPart] | list[TextPart | ImagePart]


class _Input(BaseModel):
    text: OptionalText = None
    images: tuple[str, ...] = ()

    def comment(self, community: str) -> Comment | None:
        if not (self.text or self.images):
            return None
        return Comment(self.text or NO_TEXT, community, images=self.images)


def _inputs(given: Any) -> Any:
    """Turn the input into a list of comments. A list of parts is one comment."""
    if isinstance(given, str):
        return [{"text": given}]
    if not isinstance(given, list):
        return given
    if not (given and all(isinstance(part, dict) for part in given)):
        return [{"text": text} for text in given]
    parts = _PARTS.validate_python(given)
    texts = [part.text for part in parts if isinstance(part, TextPart)]
    urls = [part.image_url.url for part in parts if isinstance(part, ImagePart)]
    # A `data:` address is the image itself, which is never stored.
    images = [url for url in urls if len(url) <= _LONGEST_ADDRESS and is_web_address(url)]
    return [{"text": "\n".join(texts), "images": images[:MAX_IMAGES]}]


class ModerationIn(BaseModel):
    input: Annotated[
        list[_Input],
        Field(min_length=1, max_length=MAX_BATCH),
        BeforeValidator(_inputs, json_schema_input_type=_Given),
    ]
    model: str | None = Field(None, description="Not used.")


class Moderation(BaseModel):
    flagged: bool = Field(description="The action is `withhold`.")
    categories: dict[str, bool] = dict.fromkeys(CATEGORIES, False)
    category_scores: dict[str, float] = dict.fromkeys(CATEGORIES, 0.0)
    category_applied_input_types: dict[str, list[str]] = Field(
        {name: [] for name in CATEGORIES}, description="Empty: nothing was checked for it."
    )
    decision_id: str = Field(description="Tactful's own, for /feedback. Empty: none was stored.")
    risk: float = Field(description="Tactful's own.")

    @classmethod
    def of(cls, decision: Decision, has_text: bool) -> Self:
        flagged = decision.action == "withhold"
        scored = decision.scores if decision.scores and has_text else {}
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
        checked = list(_BY_SCORE) if scored else [_OTHERWISE]
        return cls(
            flagged=flagged,
            categories={name: value >= _TRUE_FROM for name, value in values.items()},
            category_scores=values,
            category_applied_input_types={
                name: ["text"] if has_text and name in checked else [] for name in CATEGORIES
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
    comments = [each.comment(community) for each in body.input]
    made = await replica.decide(caller, [comment for comment in comments if comment])
    decided = iter(made)
    blank = Moderation(flagged=False, decision_id="", risk=0)
    return ModerationOut(
        id=f"modr-{made[0].id if made else secrets.token_hex(16)}",
        model=f"tactful-{replica.policy.name}",
        results=[
            Moderation.of(next(decided), comment.text != NO_TEXT) if comment else blank
            for comment in comments
        ],
    )
