"""This module serves OpenAI's `/v1/moderations`.

`flagged` carries the decision. No category is modelled, so every category is false.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import PydanticCustomError

from tactful.moderation.records import Comment
from tactful_service.routes.common import Community, ThisCaller, ThisReplica, needs, router
from tactful_service.schemas import envelopes
from tactful_service.schemas.site import MAX_BATCH, Text

api = router("OpenAI", envelopes.documented("OpenAI's error envelope."))

CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)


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
        list[Text],
        Field(min_length=1, max_length=MAX_BATCH),
        BeforeValidator(_texts, json_schema_input_type=str | list[str] | list[TextPart]),
    ]
    model: str | None = Field(None, description="Not used.")


class Moderation(BaseModel):
    flagged: bool = Field(description="The action is `withhold`.")
    categories: dict[str, bool] = dict.fromkeys(CATEGORIES, False)
    category_scores: dict[str, float] = dict.fromkeys(CATEGORIES, 0.0)
    category_applied_input_types: dict[str, list[str]] = {name: [] for name in CATEGORIES}
    decision_id: str = Field(description="Tactful's own, for /feedback.")
    risk: float = Field(description="Tactful's own.")


class ModerationOut(BaseModel):
    id: str
    model: str
    results: list[Moderation]


@api.post(f"{envelopes.OPENAI}moderations", dependencies=needs("decide"))
async def moderate(
    body: ModerationIn, replica: ThisReplica, community: Community, caller: ThisCaller
) -> ModerationOut:
    """Decide on each input, as /decide does."""
    replica.keyring.limits.owe(caller.key, len(body.input) - 1)
    made = await replica.batcher.submit([Comment(text, community) for text in body.input])
    results = [
        Moderation(flagged=d.action == "withhold", decision_id=d.id, risk=d.risk) for d in made
    ]
    return ModerationOut(
        id=f"modr-{made[0].id}", model=f"tactful-{made[0].policy}", results=results
    )
