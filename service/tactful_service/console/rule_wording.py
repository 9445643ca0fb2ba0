"""Put a rule's conditions into words, for the rules page."""

from collections.abc import Iterator, Sequence

from tactful.moderation.rules.definitions import When

ACTIONS = {
    "review": "Hold for a moderator",
    "withhold": "Withhold",
    "publish": "Publish",
    "ignore": "Ignore the words",
}
HAS = {
    "link": "a link",
    "masked_link": "a link that shows one address and goes to another",
    "image": "an image",
    "phone": "a phone number",
    "email": "an email address",
}
PARTS = {
    "text": "the text",
    "title": "the title",
    "author_name": "the author's name",
    "author_url": "the author's website",
}
_SHOWN = 5


def _any_of(items: Sequence[str]) -> str:
    shown = [item if len(item) <= 60 else f"{item[:60]}\u2026" for item in items[:_SHOWN]]
    if len(items) > _SHOWN:
        return f"{', '.join(shown)} or {len(items) - _SHOWN:,} more"
    return " or ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _quoted(items: Sequence[str]) -> str:
    return _any_of([f"\u201c{item}\u201d" for item in items])


def _counted(count: float, noun: str) -> str:
    return f"{count:g} {noun}{'' if count == 1 else 's'}"


def _conditions(when: When) -> Iterator[str]:
    if when.words:
        yield f"it says {_quoted(when.words)}"
    if when.pattern:
        yield f"it matches {_quoted(when.patterns)}"
    if when.domains:
        yield f"it links to {_any_of(when.domains)}"
    if when.parts:
        yield f"that is in {_any_of([PARTS[part] for part in when.parts])}"
    if when.mentions_over is not None:
        yield f"it mentions more than {_counted(when.mentions_over, 'name')}, or everyone"
    if when.languages:
        yield f"its language is {_any_of(when.languages)}"
    if when.not_languages:
        yield f"its language is clearly not {_any_of(when.not_languages)}"
    if when.has:
        yield f"it has {_any_of([HAS[kind] for kind in when.has])}"
    if limits := when.scores_over:
        over = [f"over {limit:.0%} for {name.replace('_', ' ')}" for name, limit in limits.items()]
        yield f"it scores {' or '.join(over)}"
    if when.like is not None:
        yield f"it is like {_counted(len(when.like), 'example')}"
    if when.authors:
        yield f"its author is {_quoted(when.authors)}"
    if when.roles:
        yield f"its author's role is {_any_of(when.roles)}"
    if when.approved_under is not None:
        yield f"its author has fewer than {_counted(when.approved_under, 'published comment')}"
    if when.approved_at_least is not None:
        yield f"its author has at least {_counted(when.approved_at_least, 'published comment')}"
    if when.account_days_under is not None:
        yield f"the account is under {_counted(when.account_days_under, 'day')} old"
    yield from _counts(when)


def _counts(when: When) -> Iterator[str]:
    posts, copies, removed = when.posts_over, when.copies_over, when.removed_at_least
    if posts:
        sent = _counted(posts.count, "comment")
        yield f"its author has sent more than {sent} in {_time(posts.seconds)}"
    if copies:
        times = _counted(copies.count, "time")
        yield f"nearly the same text has come more than {times} in {_time(copies.seconds)}"
    if removed:
        within = _counted(removed.days, "day")
        yield f"people have removed at least {removed.count} of its author's comments in {within}"


def _time(seconds: float) -> str:
    for unit, length in {"day": 86400, "hour": 3600, "minute": 60}.items():
        if seconds % length == 0:
            return _counted(seconds / length, unit)
    return _counted(seconds, "second")


def sentence(when: When) -> str:
    return f"When {', and '.join(_conditions(when))}."
