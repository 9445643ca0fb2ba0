"""A stored decision, as moderators and statements of reasons show it."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from tactful.bandit.rewards import Action
from tactful.store.communities import rewards_of
from tactful.store.database import AnyRow
from tactful.store.decisions import Row
from tactful_service.desk import Case
from tactful_service.routes.schemas import Label

_GROUNDS = {
    "risk": "Its risk of {risk:.0%} was set against a threshold of {threshold:.0%}.",
    "exploration": "With a risk of {risk:.0%} and a threshold of {threshold:.0%}, the model was "
    "unsure, and went against its best guess in order to learn.",
    "review": "With a risk of {risk:.0%} and a threshold of {threshold:.0%}, the model was unsure, "
    "and held it for a moderator.",
    "shadow": "In shadow mode all is published. With a risk of {risk:.0%} and a threshold of "
    "{threshold:.0%}, the model would {meant} it.",
    "score": "The site was told its risk of {risk:.0%}, and applied its own threshold.",
    "suggestion": "It was decided by the site, and suggested as a label.",
    "import": "It was decided by the site, and imported.",
}


def label_of(toxic: bool | None) -> Label | None:
    return None if toxic is None else "toxic" if toxic else "ok"


class Record(BaseModel):
    decision_id: str
    id: str | None = Field(description="The site's own.")
    community: str
    author: str | None
    text: str | None = Field(description="Null where it was not stored, or has expired.")
    created_at: datetime
    action: Action
    meant: Action | None = Field(description="The action, but for shadow mode. Null: by a person.")
    ground: str = Field(description="risk, exploration, review, shadow, score, suggestion or import.")
    why: str
    risk: float
    uncertainty: float
    propensity: float | None
    explored: bool
    policy: str
    model_version: int
    audit: bool = Field(description="It was drawn at random for audit.")
    reports: int
    label: Label | None = Field(description="What stands, by a label or a reward.")

    @classmethod
    def of(cls, row: AnyRow) -> Self:
        stored = row._asdict()
        shown = {
            "decision_id": row.id,
            "id": row.external_id,
            "text": row.text or None,
            "why": _GROUNDS[row.ground].format(threshold=rewards_of(row).threshold, **stored),
            "audit": row.audit_share is not None,
            "label": label_of(row.verdict),
        }
        return cls(**stored | shown)


class Revision(BaseModel):
    created_at: datetime
    kind: Literal["label", "reward", "silence", "retraction"]
    label: Label | None
    key: str = Field(description="The id of the key that gave it.")
    restored: bool = Field(description="An undo brought it back.")
    withdrawn: bool
    version: int | None = Field(description="The first version of the model that holds it.")

    @classmethod
    def of(cls, row: Row) -> Self:
        restored = row["restores"] is not None
        return cls(label=label_of(row["toxic"]), restored=restored, version=row["batch"], **row)


class CaseOut(BaseModel):
    decision: Record
    history: list[Revision]
    report_reasons: list[str]

    @classmethod
    def of(cls, case: Case) -> Self:
        history = [Revision.of(row) for row in case.history]
        record = Record.of(case.decision)
        return cls(decision=record, history=history, report_reasons=case.report_reasons)


class Statement(BaseModel):
    decision_id: str
    action: Action = Field(description="After any label.")
    automated: bool = Field(description="No person's label stands on it.")
    ground: str = Field(description="That of the decision, or `label`.")
    explanation: str
    rule: str | None = Field(description="The community's, at the time.")
    reported: bool
    decided_at: datetime
    policy: str
    model_version: int

    @classmethod
    def of(cls, case: Case) -> Self:
        row, record = case.decision, Record.of(case.decision)
        told = {"action": row.action, "ground": row.ground, "explanation": record.why}
        told |= {"decided_at": row.created_at, "automated": row.meant is not None}
        if row.standing == "label":
            finding = "against" if row.verdict else "within"
            told = {"action": "withhold" if row.verdict else "publish", "ground": "label"}
            told["explanation"] = f"A person found it to be {finding} the community's rules."
            told |= {"decided_at": case.history[-1]["created_at"], "automated": False}
        model = {"policy": row.policy, "model_version": row.model_version}
        return cls(decision_id=row.id, rule=row.rule, reported=row.reports > 0, **model, **told)
