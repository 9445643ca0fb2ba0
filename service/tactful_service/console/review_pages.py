"""Pages that show comments: the queue, search, one decision, an author, and groups."""

from typing import Annotated, Any

from fastapi import Query, Response

from tactful.moderation.rules import domains
from tactful.moderation.surges import Kind
from tactful.store.queries import decisions, surges
from tactful.store.transactions import appeals, leases
from tactful.store.views import groups
from tactful.store.views import queue as waiting
from tactful.store.views import search as searching
from tactful.store.views.queue import View
from tactful_service.console import cards
from tactful_service.console.frame import Frame, router
from tactful_service.console.rendering import render
from tactful_service.operations import house_rules, moderation, rules
from tactful_service.routes.common import Asked
from tactful_service.schemas.records import CaseOut, Statement
from tactful_service.schemas.site import Name

DOMAINS_SHOWN, COPIES_SHOWN, SURGE_SHOWN = 6, 50, 200

pages = router()
Ids = Annotated[list[Name] | None, Query(max_length=200)]


@pages.get("/queue")
def queue(frame: Frame, view: View = "all") -> Response:
    return frame.render("queue", acts=frame.acts(), **_leased(frame, leases.Wanted(view)))


@pages.get("/cards")
def queue_cards(frame: Frame, view: View = "all", keep: Ids = None, skip: Ids = None) -> Response:
    """Return the part of the queue's page that it refreshes."""
    wanted = leases.Wanted(view, keep=keep or (), skip=skip or ())
    admin = frame.caller.may("admin")
    return render("cards", community=frame.community, admin=admin, **_leased(frame, wanted))


def _leased(frame: Frame, wanted: leases.Wanted) -> dict[str, Any]:
    replica, name = frame.replica, frame.community
    leased = moderation.lease(replica, frame.caller, name, wanted)
    return {
        "view": wanted.view,
        "cards": cards.for_queue(replica, name, leased.ids, group=wanted.view != "audits"),
        "with_others": leased.with_others,
        "counts": replica.read(waiting.counts, name),
        "max_count": waiting.MAX_COUNT,
        "is_empty": not replica.read(decisions.has_any, name),
    }


@pages.get("/search")
def search(frame: Frame, asked: Asked) -> Response:
    replica, name = frame.replica, frame.community
    listed, before = replica.read(searching.search, name, asked)
    author = asked.q.strip()
    is_author = bool(author and replica.read(groups.record_of, name, author).comments)
    found = {"cards": cards.brief(listed), "before": before, "is_author": is_author}
    return frame.render("search", asked=asked, acts=frame.acts(), **found)


@pages.get("/decision")
def decision(frame: Frame, id: Annotated[Name, Query()]) -> Response:
    replica = frame.replica
    case = replica.read(moderation.case, id, frame.caller.key.communities)
    shown = case.decision
    current = replica.read(decisions.current, shown)
    frame.community = shown.community
    bans = [("author", shown.author)] if shown.author else []
    written = "\n".join([shown.text, *shown.as_sent.other_parts.values()])
    bans += [("domain", domain) for domain in domains.to_ban(written)[:DOMAINS_SHOWN]]
    colleagues = replica.keyring.moderator(frame.caller).colleagues
    is_own = id in replica.read(appeals.open_against, frame.caller.key.id)
    return frame.render(
        "decision",
        case=CaseOut.of(case),
        card=cards.whole(replica, shown.community, [shown])[0],
        edit=None if current.superseded or current is shown else cards.brief([current])[0],
        statement=Statement.of(case),
        bans=bans,
        for_a_colleague=is_own and decisions.reaches(colleagues, shown.community),
    )


@pages.get("/author")
def author(
    frame: Frame,
    name: Annotated[Name, Query()],
    before: Annotated[float | None, Query(allow_inf_nan=False)] = None,
) -> Response:
    community, asked = frame.community, searching.Search(before=before, author=name)
    with frame.replica.database.read() as connection:
        listed, older = searching.search(connection, community, asked)
        record = groups.record_of(connection, community, name)
        group = decisions.revisions(connection, groups.unlabelled_of(connection, community, name))
    found = {"cards": cards.brief(listed), "before": older, "record": record, "group": group}
    bans = rules.bans_on(frame.replica, community, name)
    return frame.render("author", author=name, bans=bans, acts=frame.acts(), **found)


@pages.get("/copies")
def copies(frame: Frame, id: Annotated[Name, Query()]) -> Response:
    with frame.replica.database.read() as connection:
        original = decisions.get(connection, id, frame.caller.key.communities)
        group = {} if original.is_labelled else {id: original.revision}
        group |= (found := moderation.near_copies(connection, original))
        listed = decisions.listed(connection, [id, *list(found)[:COPIES_SHOWN]])
    frame.community = original.community
    return frame.render(
        "copies", cards=cards.brief(listed), group=group, found=len(found), acts=frame.acts()
    )


@pages.get("/surge")
def surge(frame: Frame, kind: Kind = "raid") -> Response:
    """Show the comments of a raid or a dogpile, for one verdict."""
    with frame.replica.database.read() as connection:
        ids = surges.waiting(connection, frame.community, kind)
        group = decisions.revisions(connection, ids)
        listed = decisions.listed(connection, ids[:SURGE_SHOWN])
    return frame.render(
        "surge", kind=kind, cards=cards.brief(listed), group=group, acts=frame.acts()
    )


@pages.get("/alike")
def alike(frame: Frame, id: Annotated[Name, Query()]) -> Response:
    """Show the removed comments that a comment is like."""
    replica = frame.replica
    frame.community = replica.read(decisions.get, id, frame.caller.key.communities).community
    ids = house_rules.like(replica, frame.community, [id]).get(id, [])
    found = replica.read(decisions.listed, ids)
    seen = [
        {"decision_id": each.id, "revision": each.revision, "superseded": each.superseded}
        for each in found
        if each.appeal != "open"  # A verdict would answer it.
    ]
    return frame.render(
        "alike",
        id=id,
        cards=cards.brief(found[:COPIES_SHOWN]),
        count=len(found),
        seen=seen,
        includes_it=id in ids,
        has_texts=any(each.text for each in found),
        acts=frame.acts(),
    )
