"""Models that describe what a site sends and receives, and the fields that all routes share."""

import re
import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from tactful.bandit.rewards import Action
from tactful.bandit.scores import Category
from tactful.errors import Invalid
from tactful.moderation.records import NO_TEXT, Comment, DecidedBy, Decision, Part, Role, if_late
from tactful.settings import MAX_TEXT_BYTES
from tactful.store.transactions.intake import Feedback, Status
from tactful_service.auth.callers import Caller

MAX_BATCH, MAX_IMAGES = 256, 10
MAX_GUIDELINES = 8000
TOO_LARGE = "too_large"

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WEB_ADDRESS = re.compile(r"(?i:https?)://[^\s/\x00-\x1f][^\x00-\x1f\x7f-\x9f]*")
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z+-]*:(?!\d)")
_LAST_TIME = 1e10  # pydantic would read a later one as milliseconds.


def _text_or_blank(text: str) -> str:
    if (size := len(text.encode())) > MAX_TEXT_BYTES:
        raise PydanticCustomError(
            TOO_LARGE, "is {size} bytes of UTF-8, and the limit is 64 KiB", {"size": size}
        )
    if "\x00" in text:
        raise PydanticCustomError("nul", "contains a NUL character")
    return text


def _text(text: str) -> str:
    if not _text_or_blank(text).strip():
        raise PydanticCustomError("blank", "is empty or blank")
    return text


def _name(name: str) -> str:
    if _CONTROL.search(name):
        raise PydanticCustomError("control", "contains NUL or another control character")
    if not name.strip():
        raise PydanticCustomError("blank", "is empty or blank")
    return name


def is_web_address(url: str) -> bool:
    return bool(_WEB_ADDRESS.fullmatch(url))


def _address(url: str) -> str:
    if not is_web_address(url):
        raise PydanticCustomError("url", "is not an address that begins with http:// or https://")
    return url


def _website(typed: str) -> str:
    """Take a website as people type it into a form, which is often without `https://`."""
    url = typed.strip()
    return _address(url if _SCHEME.match(url) else f"http://{url}")


def _unless_blank(value: Any) -> Any:
    """Take a blank field of a comment's context as one that was not sent."""
    return None if isinstance(value, str) and not value.strip() else value


def _unless_unfilled(website: Any) -> Any:
    """Take what a form's field for a website holds at first as nothing."""
    return None if str(website).strip() in ("", "http://", "https://") else website


def _optional_key(value: Any) -> Any:
    """Accept an integer, as sites number comments and users, and a form's "" for none."""
    if type(value) is int:
        return str(value)
    return None if value == "" else value


Name = Annotated[str, Field(max_length=256), AfterValidator(_name)]
CommunityName = Annotated[str, Field(max_length=128), AfterValidator(_name)]
OwnKey = Annotated[
    Name | None, BeforeValidator(_optional_key, json_schema_input_type=Name | int | None)
]
Text = Annotated[str, AfterValidator(_text), Field(description="Up to 64 KiB of UTF-8.")]
_OR_BLANK = BeforeValidator(_unless_blank)
OptionalText = Annotated[Text | None, _OR_BLANK]
_Moment = Annotated[Annotated[datetime, Field(strict=False)] | None, _OR_BLANK]
_Title = Annotated[str, Field(max_length=1000), AfterValidator(_text)]
Guidelines = Annotated[
    Annotated[str, Field(max_length=MAX_GUIDELINES), AfterValidator(_text)] | None, _OR_BLANK
]
Address = Annotated[str, Field(max_length=4096), AfterValidator(_address)]
_SignedName = Annotated[str, Field(max_length=256), AfterValidator(_text)]
_Website = Annotated[str, Field(max_length=4096), AfterValidator(_website)]
Label = Literal["ok", "toxic"]
Reward = Annotated[float, Field(ge=-1e6, le=1e6, allow_inf_nan=False)]
ScoresOut = Annotated[
    dict[Category, float] | None,
    Field(description="Each from 0 to 1. They describe the text. Null: the model has none."),
]
CategoryOut = Annotated[
    Category | None, Field(description="The score that best explains a withheld comment.")
]
Urgent = Annotated[
    bool, Field(description="A person should look now: a threat, self-harm, or by a rule.")
]
Teach = Annotated[
    bool, Field(description="False: it acts on this comment, teaches nothing and is no precedent.")
]
PartOut = Annotated[Part | None, Field(description="The part that decided. Null: the text.")]
RuleOut = Annotated[str | None, Field(description="The name of the rule that decided.")]


class Body(BaseModel):
    # Unknown fields are refused, so that a misspelt `community` cannot train the default one.
    model_config = ConfigDict(extra="forbid", strict=True)


def _seconds(moment: datetime) -> float:
    return min(max(0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), _LAST_TIME)


def community_of(caller: Caller, in_body: str | None, in_query: str | None) -> str:
    if in_query and in_body not in (None, in_query):
        raise Invalid(f"the body names the community {in_body!r}, and the query {in_query!r}")
    return caller.community(in_body or in_query)


class CommentIn(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "Thanks, that helped!"}]})

    text: Annotated[str, AfterValidator(_text_or_blank)] = Field(
        description="Up to 64 KiB of UTF-8. It may be blank if it has another part to judge."
    )
    id: OwnKey = Field(None, description="Yours. The same id and text is the same decision.")
    community: CommunityName | None = Field(None, description="Unset: the key's, or `default`.")
    author: OwnKey = None
    author_role: Annotated[Role | None, _OR_BLANK] = Field(None, description="Unset: `member`.")
    author_since: _Moment = Field(
        None, description="When the account was made. Without a zone, it is in UTC."
    )
    posted_at: _Moment = Field(None, description="When it was posted, if you send it late.")
    parent_id: OwnKey = Field(None, description="Your id of the comment that this one answers.")
    parent_text: OptionalText = None
    thread: Annotated[_Title | None, _OR_BLANK] = Field(None, description="The page's title.")
    url: Annotated[Address | None, _OR_BLANK] = Field(None, description="The comment's address.")
    title: Annotated[_Title | None, _OR_BLANK] = Field(
        None, description="The title that this author gave a new topic."
    )
    author_name: Annotated[_SignedName | None, _OR_BLANK] = Field(
        None, description="The name that readers see."
    )
    author_url: Annotated[_Website | None, BeforeValidator(_unless_unfilled)] = Field(
        None, description="The author's website."
    )
    images: Annotated[list[Address], Field(max_length=MAX_IMAGES)] | None = Field(
        None, description="Their addresses. Tactful never fetches them."
    )

    @model_validator(mode="after")
    def _has_a_part(self) -> Self:
        if self.text.strip() or self.title or self.author_name or self.author_url or self.images:
            return self
        blank = PydanticCustomError("blank", "is empty or blank")
        details: InitErrorDetails = {"type": blank, "loc": ("text",), "input": self.text}
        raise ValidationError.from_exception_data("CommentIn", [details])

    def comment(self, caller: Caller, in_query: str | None = None) -> Comment:
        community = community_of(caller, self.community, in_query)
        return Comment(
            self.text if self.text.strip() else NO_TEXT,
            community,
            self.id,
            self.author,
            author_role=self.author_role or "member",
            author_since=_seconds(self.author_since) if self.author_since else None,
            posted_at=if_late(_seconds(self.posted_at), time.time()) if self.posted_at else None,
            parent_id=self.parent_id,
            parent_text=self.parent_text,
            thread=self.thread,
            url=self.url,
            title=self.title,
            author_name=self.author_name,
            author_url=self.author_url,
            images=tuple(self.images or ()),
        )


class CommentsIn(Body):
    comments: list[CommentIn] = Field(max_length=MAX_BATCH)


class DecisionOut(BaseModel):
    decision_id: str
    action: Action
    decided_by: DecidedBy = Field(description="A precedent is a label on a copy of the text.")
    risk: float = Field(description="The model's probability that it breaks the community's rules.")
    uncertainty: float = Field(description="The posterior standard deviation of its score.")
    propensity: float | None = Field(description="The probability that this action had.")
    explored: bool = Field(description="The draw went against the model's best guess.")
    review: bool = Field(description="It was sent to a moderator.")
    policy: str
    model_version: int
    reason: str | None = Field(description="Generated, under gibbs-igw and capped-igw.")
    shadow_action: Action | None = Field(description="In shadow mode, what it would have done.")
    scores: ScoresOut = None
    category: CategoryOut = None
    urgent: Urgent = False
    rule: RuleOut = None
    part: PartOut = None

    @classmethod
    def of(cls, decision: Decision) -> Self:
        shown = {
            "decision_id": decision.id,
            "decided_by": decision.decided_by,
            "review": decision.held,
            "rule": decision.ruled_by if decision.decided_by == "rule" else None,
            "shadow_action": decision.meant if decision.shadow else None,
            "category": decision.category,
        }
        return cls(**vars(decision) | shown)


class PreviewOut(BaseModel):
    action: Action
    category: CategoryOut
    explanation: str = Field(description="It is written for the comment's author.")


class DecisionsOut(BaseModel):
    decisions: list[DecisionOut]


class About(Body):
    """A comment's name: by its decision, or by the site's own id."""

    decision_id: Name = ""
    id: OwnKey = Field(None, description="Yours, in place of `decision_id`: its current text.")
    community: CommunityName | None = Field(None, description="Of `id`, as for /decide.")

    @model_validator(mode="after")
    def _one_id(self) -> Self:
        if bool(self.decision_id) == (self.id is not None):
            raise PydanticCustomError("one_of", "takes either a decision_id or your own id")
        return self


class FeedbackIn(About):
    label: Label | None = None
    reward: Reward | None = None
    teach: Teach = True

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if (self.label is None) == (self.reward is None):
            raise PydanticCustomError("one_of", "takes either a label or a reward")
        return self

    def feedback(self, decision_id: str = "") -> Feedback:
        return Feedback(decision_id or self.decision_id, self.label, self.reward, teach=self.teach)


class FeedbacksIn(Body):
    feedback: list[FeedbackIn] = Field(max_length=MAX_BATCH)


class ReceiptOut(BaseModel):
    decision_id: str
    status: Status = Field(description="`ignored`: it is kept, but other feedback stands over it.")


class ReceiptsOut(BaseModel):
    feedback: list[ReceiptOut]


class ModelOut(BaseModel):
    community: str
    version: int
    policy: str
    feedback_seen: int = Field(description="Decisions whose feedback is in this version.")
    pending: int = Field(description="Decisions whose feedback or erasure is not in it yet.")
    pending_erasures: int = Field(0, description="Those of them that are erased.")
    pending_rebuild: bool = Field(False, description="A rebuild is due, now or later.")
    tuning: str | None = Field(description="The tuning of the encoder that it is built on.")
    earlier_model: bool = Field(False, description="It is on the model of an earlier release.")
    warnings: list[str]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class FieldProblem(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    """A problem document describes an error, as RFC 9457 specifies."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    plain: str | None = Field(None, description="The cause for a moderator, if it differs.")
    # The schema of a problem is copied into each route's, where a reference would lead nowhere.
    errors: (
        list[Annotated[FieldProblem, WithJsonSchema(FieldProblem.model_json_schema())]] | None
    ) = Field(None, description="In plain words, for a form.")
