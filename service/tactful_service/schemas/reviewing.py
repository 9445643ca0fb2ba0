"""Models that describe leases on the queue, verdicts, and their undoing."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator
from pydantic_core import PydanticCustomError

from tactful.bandit.scores import Category
from tactful.store.transactions.intake import Feedback, Receipt
from tactful.store.transactions.leases import Wanted
from tactful.store.views.queue import View
from tactful_service.schemas.records import Records
from tactful_service.schemas.site import MAX_BATCH, About, Body, Label, Name, ReceiptOut, Teach

ActId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class LeaseIn(Body):
    view: View = "all"
    limit: int = Field(10, ge=1, le=50)
    keep: list[Name] = Field([], max_length=200, description="Leased before, and still wanted.")
    skip: list[Name] = Field([], max_length=200, description="Left to colleagues.")

    def wanted(self) -> Wanted:
        return Wanted(self.view, self.limit, self.keep, self.skip)


class LeasedOut(Records):
    with_others: int = Field(description="The view's comments that colleagues hold.")
    copies: dict[str, dict[str, int]] = Field(
        {}, description="The revisions of the held copies that each decision stands for."
    )


class VerdictIn(About):
    label: Label
    revision: int | None = Field(
        None, ge=0, description="The decision's, as it was read. A label since then is a 409."
    )
    category: Category | None = Field(None, description="What is wrong with a toxic comment.")
    appealed: bool | None = Field(None, description="If false, an open appeal is a 409.")
    applied: bool = Field(False, description="The site has acted on it, and needs no reversal.")
    superseded: bool | None = Field(
        None, description="The decision's, as it was read. If true, only this older text is judged."
    )
    teach: Teach = True

    @model_validator(mode="after")
    def _only_toxic_has_a_category(self) -> Self:
        if self.category and self.label == "ok":
            raise PydanticCustomError("category", "takes a category only with the label toxic")
        return self

    def feedback(self, decision_id: str) -> Feedback:
        given = self.model_dump(exclude=set(About.model_fields))
        return Feedback(decision_id, **given)


class VerdictsIn(Body):
    verdicts: list[VerdictIn] = Field(max_length=MAX_BATCH)
    act: ActId | None = Field(None, description="Batches with the same one are undone together.")


class VerdictOut(ReceiptOut):
    revision: int = Field(description="This verdict's place in the decision's history.")
    reversal: bool = Field(False, description="It has made one, so the site is being told.")

    @classmethod
    def of(cls, receipt: Receipt) -> Self:
        return cls(revision=receipt.number, **vars(receipt))


class VerdictsOut(BaseModel):
    verdicts: list[VerdictOut]
    refused: dict[str, str] = Field(description="The cause, by the decision's id.")
    edited: dict[str, str] = Field({}, description="The new text's decision, by the refused id.")


class ActOut(BaseModel):
    id: str
    description: str = Field(description="What an undo takes back, in words.")
    count: int
    decision_ids: list[str] = Field(description="The first of them.")


class ActsOut(BaseModel):
    acts: list[ActOut] = Field(description="Newest first.")


class UndoIn(Body):
    decision_id: Name
    revision: int | None = Field(
        None, ge=1, description="That of the feedback to take back. Unset: the caller's last."
    )


class UndosIn(Body):
    verdicts: list[UndoIn] = Field(max_length=MAX_BATCH)


class GroupOut(BaseModel):
    revisions: dict[str, int] = Field(description="Each decision's, by its id.")


class UndoneOut(GroupOut):
    refused: dict[str, str] = Field(description="The cause, by the decision's id.")
