"""Models that describe Perspective's requests and responses.

A field may be spelled in camelCase or snake_case, and null means that it is unset.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

Probability = Annotated[float, Field(ge=0, le=1)]
ScoreType = Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"]
Languages = Annotated[list[Annotated[str, Field(max_length=64)]], Field(max_length=64)]

MAX_CONTEXT_BYTES = 1_000_000


class _Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return {} if data is None else data


class TextEntry(_Message):
    text: str = ""
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] = "PLAIN_TEXT"


class ArticleAndParentComment(_Message):
    article: TextEntry = TextEntry()
    parent_comment: TextEntry = TextEntry()


class Context(_Message):
    """The context is validated, but the model does not read it and it is not stored."""

    entries: list[TextEntry] = Field([], max_length=1000)
    article_and_parent_comment: ArticleAndParentComment | None = None

    @model_validator(mode="after")
    def _within_limits(self) -> "Context":
        pair = self.article_and_parent_comment
        if self.entries and pair:
            raise PydanticCustomError(
                "one_of", "takes entries or articleAndParentComment, not both"
            )
        entries = [pair.article, pair.parent_comment] if pair else self.entries
        if any(len(entry.text.encode()) > MAX_CONTEXT_BYTES for entry in entries):
            raise PydanticCustomError("size", "has an entry over the limit of 1 MB")
        return self


class AttributeParameters(_Message):
    score_type: ScoreType = "PROBABILITY"
    score_threshold: Probability = 0


class Score(_Message):
    value: Probability = 0  # Protocol buffers omit a field that is zero.
    type: ScoreType = "PROBABILITY"


class SpanScore(_Message):
    begin: int = Field(ge=0, description="In UTF-16 units.")
    end: int = Field(ge=0)
    score: Score


class AttributeScores(_Message):
    summary_score: Score | None = None
    span_scores: list[SpanScore] | None = Field(None, max_length=256)


class _RequestMessage(_Message):
    comment: TextEntry = TextEntry()
    context: Context | None = None
    languages: Languages = []
    client_token: str | None = None
    session_id: str | None = Field(None, description="Stored as the author.")
    community_id: str | None = Field(None, description="Not used: the key picks the community.")


class AnalyzeCommentRequest(_RequestMessage):
    requested_attributes: dict[str, AttributeParameters] = Field({}, max_length=100)
    span_annotations: bool = False
    do_not_store: bool = False
    drop_unsupported_attributes: bool = False


class AnalyzeCommentResponse(_Message):
    attribute_scores: dict[str, AttributeScores] | None = None
    languages: Languages
    detected_languages: Languages
    client_token: str | None = None


class SuggestCommentScoreRequest(_RequestMessage):
    attribute_scores: dict[str, AttributeScores] = Field({}, max_length=100)


class SuggestCommentScoreResponse(_Message):
    client_token: str | None = None
    detected_languages: Languages
    requested_languages: Languages | None = None
