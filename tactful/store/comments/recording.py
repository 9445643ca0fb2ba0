"""This module stores new decisions, and answers a repeated comment with its first decision."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import sqlalchemy as sa

from tactful.bandit import worth
from tactful.bandit.policy import Array
from tactful.moderation.records import Comment, Decision, NewDecision
from tactful.store.comments import authors, edits, tallies, traces
from tactful.store.db.database import AnyRow, insert_new
from tactful.store.db.tables import WITH_TEXT, other_authors
from tactful.store.db.tables import decisions as table
from tactful.store.reviewing import transparency
from tactful.store.reviewing.transparency import Event

# A comment is identified by its community, the site's id and the text's hash.
_Identity = tuple[str, str | None, bytes]

_ANSWER = [field.name for field in fields(Decision)]
_IDENTITY = ("community", "external_id", "text_hash")
_STATE = ("standing", "verdict", "shown", "superseded", "author", "origin")


def text_hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def id_of_text(text: str) -> str:
    """Return the id of a comment from a platform that sends none."""
    return f"text:{text_hash(text).hex()}"


def record(connection: sa.Connection, rows: Sequence[NewDecision]) -> list[Decision]:
    """Store the decisions, and return the answer to each.

    Where the site's id and the text were decided before, that decision stands. It is answered with
    its label's action, if it has a label. Otherwise a score, or a shared text, is answered anew.
    """
    values = [_columns(new) for new in rows]
    edits.take_turns(connection, [new.comment for new in rows])
    # The order is the same everywhere, or two replicas with the same comments could deadlock.
    in_order = sorted(values, key=lambda row: [row[name] or "" for name in _IDENTITY])
    stored = _insert(connection, in_order, [new.comment for new in rows])
    answers = [_answer(new, first) for new, first in zip(rows, stored, strict=True)]

    posted, repeats, fresh = [], [], []
    for new, row, first, answer in zip(rows, values, stored, answers, strict=True):
        if first and new.comment.origin == "decide":
            posted.append(first)
        if first and first.id != new.decision.id:
            repeats.append((new.comment, first, answer))
        else:
            fresh.append(row)
    approved = edits.make_current(connection, posted, {row["id"] for row in fresh})
    _note_repeats(connection, repeats)
    approved.update(authors.among(connection, [row["id"] for row in fresh if row["author"]]))
    authors.change(connection, approved)
    tallies.add(connection, fresh)
    transparency.count(connection, _withheld(rows, answers))
    return answers


def _insert(
    connection: sa.Connection, values: Sequence[dict[str, Any]], comments: Sequence[Comment]
) -> list[AnyRow | None]:
    """Insert the decisions that are new, and return the stored one with each comment's identity."""
    while True:
        connection.execute(insert_new(connection, table), values)
        stored = identified(connection, comments)
        # An earlier decision may keep a new one out, and be pruned or erased before it is read.
        if all(row or c.external_id is None for c, row in zip(comments, stored, strict=True)):
            return stored


def _withheld(rows: Sequence[NewDecision], answers: Sequence[Decision]) -> Iterator[Event]:
    for new, answer in zip(rows, answers, strict=True):
        is_fresh = answer.id == new.decision.id
        if is_fresh and new.comment.origin == "decide" and answer.action == "withhold":
            yield Event(new.comment.community, "withheld", answer.decided_by, answer.category or "")


def _columns(new: NewDecision) -> dict[str, Any]:
    comment = new.comment
    is_flagged = new.decision.urgent or new.decision.ground == "review"
    return {
        **vars(new),
        **vars(comment),
        **vars(new.decision),
        **vars(new.rewards),
        **({} if new.keeps_text else dict.fromkeys(WITH_TEXT)),
        "text": comment.text if new.keeps_text else "",
        "text_hash": _identity(comment)[2],
        "trace": traces.pack(new.trace),
        "likeness": new.likeness.to_bytes() if new.likeness and new.keeps_text else None,
        "flagged_at": new.created_at if is_flagged else None,
        "audit_order": worth.audit_order(new.created_at) if new.audit_share else None,
    }


def _identity(comment: Comment) -> _Identity:
    hashed = b"" if comment.external_id is None else text_hash(comment.text)
    return comment.community, comment.external_id, hashed


def identified(connection: sa.Connection, comments: Sequence[Comment]) -> list[AnyRow | None]:
    """Return the stored decision with each comment's identity. One without an id has none."""
    return _with_identity(connection, comments, (*_ANSWER, *_STATE))


def stored_traces(
    connection: sa.Connection, comments: Sequence[Comment], fingerprint: str
) -> list[Array | None]:
    """Return the features of each comment that was decided before by the same policy."""
    rows = _with_identity(connection, comments, ("trace", "fingerprint"))
    return [traces.unpack(r.trace) if r and r.fingerprint == fingerprint else None for r in rows]


def _with_identity(
    connection: sa.Connection, comments: Sequence[Comment], columns: Sequence[str]
) -> list[AnyRow | None]:
    wanted = [_identity(comment) for comment in comments]
    if not (named := [each for each in wanted if each[1] is not None]):
        return [None] * len(wanted)
    # SQLite would scan the table for one list of tuples, so there is a list for each column.
    lists = (table.c[name].in_({each[i] for each in named}) for i, name in enumerate(_IDENTITY))
    rows = connection.execute(sa.select(*table.c[(*columns, *_IDENTITY)]).where(*lists))
    stored: dict[_Identity, AnyRow] = {(r.community, r.external_id, r.text_hash): r for r in rows}
    return [stored.get(each) for each in wanted]


def _answer(new: NewDecision, first: AnyRow | None) -> Decision:
    if first is None:
        return new.decision
    if new.comment.origin == "score" or new.comment.shared:
        answer = replace(new.decision, id=first.id)
    else:
        answer = Decision(*first[: len(_ANSWER)])
    return answer.labelled(first.verdict) if first.standing == "label" else answer


def _note_repeats(
    connection: sa.Connection, repeats: Sequence[tuple[Comment, AnyRow, Decision]]
) -> None:
    """Record the further authors of repeated comments, and the action that the site is told."""
    if others := [
        {"decision_id": first.id, "author": comment.author, "community": comment.community}
        for comment, first, _ in repeats
        if comment.author not in (None, first.author)
    ]:
        connection.execute(insert_new(connection, other_authors), others)
    if told := [
        {"decision": first.id, "shown": answer.action}
        for comment, first, answer in repeats
        if comment.origin == "decide"
        and not comment.shared
        and answer.action != (first.shown or first.action)
    ]:
        # A decision that is locked is being labelled, which makes this answer out of date.
        unlocked = sa.select(table.c.id).where(table.c.id == sa.bindparam("decision"))
        unlocked = unlocked.with_for_update(key_share=True, skip_locked=True)
        connection.execute(table.update().where(table.c.id.in_(unlocked)), told)
