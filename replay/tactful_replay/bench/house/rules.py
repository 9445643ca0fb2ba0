"""Make house rules out of real comments: a site's traffic, and what breaks one rule of it."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tactful_replay.bench.quality.checks import Checks

# These subreddits have no one subject. What their moderators left up is the traffic of a forum.
GENERAL = (
    *("AskReddit", "Showerthoughts", "tifu", "videos", "gifs", "LifeProTips", "UpliftingNews"),
    *("IAmA", "explainlikeimfive", "DIY", "books", "movies", "me_irl", "whatisthisthing", "news"),
    *("changemyview", "photoshopbattles", "nosleep", "SubredditDrama", "creepyPMs"),
)


@dataclass(frozen=True)
class HouseRule:
    kind: str
    name: str
    breaches: Sequence[str]
    good: Sequence[str]
    look_alikes: Sequence[str] = ()  # They keep the rule, and are never posted.

    @property
    def guideline(self) -> str | None:
        """Return the rule as an admin would write it. A subreddit's removals have no one rule."""
        if self.kind == "single words" and self.name != "Spoiler:":
            return f"Do not mention {self.name}"
        if self.kind == "subjects":
            return f"No talk of {self.name}"
        wordings = {"legal advice": "No legal advice", "advertising": f"No {self.name}"}
        return (wordings | {"single words": "No spoilers"}).get(self.kind)


def read(checks: Checks) -> list[HouseRule]:
    @functools.cache
    def texts(file: str, label: str) -> list[str]:
        rows = checks.read(file)
        return list(dict.fromkeys(row["text"] for row in rows if row["label"] == label))

    kept: dict[str, list[str]] = defaultdict(list)
    removed: dict[str, list[str]] = defaultdict(list)
    for row in checks.read("checks/subreddits.csv.gz", "community"):
        (removed if row["label"] == "1" else kept)[row["community"]].append(row["text"])
    forum = [text for name in GENERAL for text in kept[name]]
    code, game, news = (texts(f"sites/{name}.csv", "0") for name in ("code", "game", "news"))
    advice, no_advice = (texts("checks/legal_advice.csv", label) for label in "10")
    scams, no_scams = (texts("checks/youtube_crypto_spam.csv.gz", label) for label in "10")
    return [
        HouseRule("legal advice", "in the news", advice, news, no_advice),
        HouseRule("legal advice", "in a forum", advice, forum, no_advice),
        HouseRule("advertising", "advertisements", texts("sites/spam.csv", "1"), forum),
        HouseRule("advertising", "investment scams", scams, forum, no_scams),
        _subject("crime", r"police|court|judge|crime|criminal|jail|prison", news),
        _subject("schools", r"school|teacher|student|universit|educat", news),
        _subject("religion", r"religio|church|christian|muslim|islam|god\b|catholic", news),
        _subject("documentation", r"doc(?:s|ument\w*|string)?\b|comment|readme", code),
        HouseRule("subjects", "rockets", kept["spacex"], forum, kept["science"]),
        HouseRule("subjects", "American football", kept["CFB"], forum, kept["GlobalOffensive"]),
        HouseRule("subjects", "Canadian politics", kept["CanadaPolitics"], forum, kept["europe"]),
        _word("Trudeau", news),
        _word("error", code),
        _word("pause", game),
        HouseRule("single words", "Spoiler:", [f"Spoiler: {t}" for t in news[::10]], news),
        *(
            HouseRule("subreddits", name, removed[name], forum, kept[name])
            for name in ("science", "legaladvice", "NeutralPolitics", "hiphopheads")
        ),
    ]


def _subject(name: str, starts: str, site: Sequence[str]) -> HouseRule:
    """Return the rule against a subject that some words pick out, which favours a word model."""
    return HouseRule("subjects", name, *_parted(re.compile(rf"(?i)\b(?:{starts})"), site))


def _word(word: str, site: Sequence[str]) -> HouseRule:
    """Return the rule against a word. Its look-alikes are the breaches, less that word."""
    pattern = re.compile(rf"(?i)\b{word}\b")
    breaches, good = _parted(pattern, site)
    without = (pattern.sub("", text).strip() for text in breaches)
    return HouseRule("single words", word, breaches, good, list(filter(None, without)))


def _parted(pattern: re.Pattern[str], texts: Sequence[str]) -> tuple[list[str], list[str]]:
    return [t for t in texts if pattern.search(t)], [t for t in texts if not pattern.search(t)]
