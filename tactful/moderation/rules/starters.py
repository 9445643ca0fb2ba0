"""The rules that the console offers by one click. Once added, they can be edited."""

from typing import Any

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

STARTERS: dict[str, list[dict[str, Any]]] = {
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
