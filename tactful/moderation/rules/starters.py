"""The rules that the console offers by one click. Once added, they can be edited."""

from collections.abc import Sequence
from typing import Any

from tactful.errors import Invalid
from tactful.moderation.rules.definitions import Rule
from tactful.moderation.rules.sanctions import Written

SWEAR_WORDS = [
    *("*fuck*", "fck*", "wtf", "ffs", "shit", "shits", "shitty", "shitting", "shite", "bullshit"),
    *("horseshit", "batshit", "shitshow", "shitload", "damn", "damned", "dammit", "goddamn*"),
    *("crap", "crappy", "piss", "pissed", "pissing", "ass", "arse", "badass", "bollocks"),
]
_NAMES = ["asshole*", "arsehole*", "bitch*", "cunt*", "dickhead*", "twat*", "wanker*", "bastard*"]
_STREET = (
    r"\b\d{1,5}[a-z]?,? (?:[A-Z][a-z]+ ){1,3}"
    r"(?i:street|st|road|rd|avenue|ave|lane|drive|boulevard|blvd|court|terrace)\b"
)


def _holding(name: str, **when: Any) -> dict[str, Any]:
    return {"name": name, "when": {"roles": ["member"], **when}, "then": "review"}


# These suit any community, so the first visit offers them ticked.
RECOMMENDED: dict[str, Written] = {
    "Hold floods": [_holding("Too many comments at once", posts_over={"count": 5, "seconds": 90})],
    "Hold copies": [
        _holding(
            "Copies from newcomers", approved_under=3, copies_over={"count": 2, "seconds": 600}
        ),
        _holding("Many copies", copies_over={"count": 5, "seconds": 300}),
    ],
    "Hold mass mentions": [_holding("Mentions of many people", mentions_over=5)],
    "Hold masked links": [_holding("Links that hide where they go", has=["masked_link"])],
    "Three strikes": [
        _holding("Three removals in a week", removed_at_least={"count": 3, "days": 7})
    ],
}
STARTERS: dict[str, Written] = {
    **RECOMMENDED,
    "Hold newcomers' links": [
        {
            "name": "Links from newcomers",
            "when": {"has": ["link"], "roles": ["member"], "approved_under": 3},
            "then": "review",
        }
    ],
    "Hold phone numbers and addresses": [
        {
            "name": "Phone numbers and email addresses",
            "when": {"has": ["phone", "email"]},
            "then": "review",
        },
        {"name": "Street addresses", "when": {"pattern": _STREET}, "then": "review"},
    ],
    "Trust staff": [{"name": "Staff are trusted", "when": {"roles": ["staff"]}, "then": "publish"}],
    "Allow swearing": [
        {"name": "Swearing is allowed", "when": {"words": SWEAR_WORDS}, "then": "ignore"}
    ],
    "No swearing": [
        {"name": "No swearing", "when": {"words": SWEAR_WORDS + _NAMES}, "then": "withhold"},
        {
            "name": "Profanity",
            "when": {"scores_over": {"profanity": 0.9}},
            "then": "withhold",
        },
    ],
}
_OPPOSITES = {"Allow swearing": "No swearing", "No swearing": "Allow swearing"}


def added(written: Written, labels: Sequence[str]) -> Written:
    """Return some rules with these starters switched on, and their opposites off."""
    for label in labels:
        if label not in STARTERS:
            raise Invalid(f"there is no starter {label!r}; there are: {', '.join(STARTERS)}")
        written = _switched(written, STARTERS.get(_OPPOSITES.get(label, ""), []), on=False)
        written = _switched(written, STARTERS[label], on=True)
        names = {rule["name"] for rule in written}
        new = [Rule.model_validate(r).written() for r in STARTERS[label] if r["name"] not in names]
        # An exception works only above the rules that it is an exception to.
        is_exception = STARTERS[label][0]["then"] in ("publish", "ignore")
        written = [*new, *written] if is_exception else [*written, *new]
    return written


def _switched(written: Written, which: Written, on: bool) -> Written:
    names = {rule["name"] for rule in which}
    return [
        Rule.model_validate(rule | {"enabled": on}).written() if rule["name"] in names else rule
        for rule in written
    ]
