"""Store what became of a question to the adviser, and do what its answer calls for."""

import time
from dataclasses import replace

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.bandit.controls import Controls
from tactful.bandit.rewards import Action
from tactful.moderation.advising import weighing
from tactful.moderation.advising.questions import Answer, Question
from tactful.moderation.state import StoredDecision
from tactful.store.db.rows import Row
from tactful.store.db.tables import ADVISER
from tactful.store.queries import advice, communities, decisions, transparency
from tactful.store.queries.advice import Advice, State
from tactful.store.queries.transparency import Event
from tactful.store.transactions import intake, reversals
from tactful.store.transactions.intake import Feedback, Sender
from tactful.store.transactions.recording import SHARED_ID
from tactful.store.views import advising


def is_wanted(asked: Advice, decision: StoredDecision) -> bool:
    """Return whether an answer on a comment is still of any use."""
    is_open = not decision.is_labelled and not decision.superseded
    return decision.text != "" and (is_open or asked.cause == "check")


def close(connection: sa.Connection, asked: Advice, state: State) -> None:
    """End the wait for an answer. A comment that speaks to the adviser goes to a person."""
    decision = decisions.find(connection, [asked.decision_id], lock=True).get(asked.decision_id)
    advice.update(connection, asked.decision_id, state=state)
    if decision and state == "refused" and not decision.is_labelled:
        flagged = replace(
            decision,
            waiting=True,
            flagged_at=decision.flagged_at or time.time(),
            priority=decision.priority + worth.REPORT,
        )
        decisions.save(connection, [flagged])


def take(
    connection: sa.Connection,
    asked: Advice,
    question: Question,
    answer: Answer,
    *,
    model: str,
    saw_all: bool,
) -> None:
    """Store an answer. It is dropped if its comment or its guidelines have changed meanwhile."""
    id, name = asked.decision_id, question.decision.community
    communities.hold(connection, name)  # An erasure holds this lock too.
    decision = decisions.find(connection, [id], lock=True).get(id)
    if decision is None:
        return
    controls = communities.get(connection, name).controls
    if controls.adviser == "off" or controls.guidelines != question.guidelines:
        return  # It goes on waiting.
    setup = advice.setup_of(question.guidelines, model)
    stored: Row = {"state": "answered", "answered_at": time.time(), "setup": setup}
    stored |= {"verdict": answer.verdict, "category": answer.category}
    if _are_still_stored(connection, question, decision):
        stored["reason"] = answer.reason or None
        advice.note_sources(connection, id, question.sources)
    if asked.cause == "check" or not is_wanted(asked, decision):
        advice.update(connection, id, **stored | {"cause": "check"})  # It only measures.
        return

    toxic = answer.verdict == "toxic"
    agreement = advising.agreement(connection, name, setup)
    weighed = weighing.weigh(asked.chance, toxic, agreement, asked.noise, decision.rewards)
    action: Action = "withhold" if toxic else "publish"
    is_sure = answer.verdict != "unsure"
    acts = is_sure and weighed.is_believed and _may_act(decision, controls, action, saw_all)
    if not is_sure or (action != decision.meant and agreement.is_trusted):
        decisions.save(connection, [replace(decision, priority=decision.priority + worth.DOUBTED)])
    if is_sure:
        advice.update(connection, id, action=action if acts else None)
        teaches = weighed.teaches and question.is_answered_by_its_words(answer)
        category = answer.category if toxic else None
        label = Feedback(
            id, "toxic" if toxic else "ok", category=category, teach=teaches, target=weighed.target
        )
        intake.append(connection, [label], Sender(ADVISER))
    # A retraction until this time must cover the label.
    advice.update(connection, id, **stored | {"answered_at": time.time()})
    if acts:
        _tell_site(connection, decisions.get(connection, id))


def _are_still_stored(connection: sa.Connection, question: Question, now: StoredDecision) -> bool:
    """Return whether none of the words that the adviser saw has been erased or has expired."""
    sources = decisions.columns(connection, question.sources, "text")
    has_all = sum(row.text != "" for row in sources) == len(set(question.sources))
    return has_all and now.text != "" and now.parent_text == question.decision.parent_text


def _may_act(decision: StoredDecision, controls: Controls, action: Action, saw_all: bool) -> bool:
    """Return whether the adviser may set a comment's action, and that would change anything."""
    is_reversible = decision.origin == "decide" and not decision.shadow
    is_shared = (decision.external_id or "").startswith(SHARED_ID)
    if controls.adviser != "act" or controls.shadow or not is_reversible or is_shared:
        return False
    if decision.recalled or decision.appeal or (decision.urgent and decision.is_held):
        return False  # A person has to look.
    if action == "withhold":
        return decision.action == "publish" or decision.is_held
    return decision.action == "withhold" and saw_all and not decision.urgent


def _tell_site(connection: sa.Connection, decision: StoredDecision) -> None:
    if decision.advised == "withhold" and decision.action == "publish":
        category = decision.named_category or ""
        transparency.count(connection, [Event(decision.community, "withheld", "adviser", category)])
    reversals.send(connection, [decision])
