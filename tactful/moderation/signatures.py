"""Judge the name and the website that a comment is signed with.

The model learned from sentences, and takes one real name in twenty for an insult, most of them
foreign ones. So it reads only the English words in a name, and its score counts for less unless one
of those is rude. The weights here are our own heuristic; `tactful bench names` measures them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tactful.bandit import scores
from tactful.bandit.policy import Array, Policy
from tactful.bandit.scores import Scores
from tactful.cleaning import clean
from tactful.moderation.assessments import Assessment
from tactful.moderation.records import Comment, Part
from tactful.moderation.rules import names

# The odds of the model's score are multiplied by one of these.
RUDE_ODDS, PLAIN_ODDS = 0.5, 0.05
TRADE_RISK = 0.95
# Comment spam is signed with what it sells. A text about these need not be spam, so the model
# passes most of them.
_TRADES = re.compile(
    r"viagra|cialis|levitra|kamagra|sildenafil|tadalafil|slot ?gacor|judi ?online|togel ?online"
    r"|(?:online|best|live) ?casino|casino ?(?:online|bonus)|betting ?(?:site|tips)|payday ?loan"
    r"|essay ?writ(?:ing|er)|seo ?(?:service|agency|compan)|backlinks|escorts? ?(?:service|girl|in)"
    r"|replica ?(?:watch|bag|rolex)|porn ?(?:video|site|tube)|free ?(?:porn|bitcoin|robux)"
    r"|(?:crypto|forex) ?signals|buy ?(?:\w+ )?(?:followers|likes)|(?:make|earn) ?money ?"
    r"(?:fast|online)|onlyfans ?leak|sex ?cams|hot ?singles"
    r"|(?:whats ?app|telegram)\W*(?:me\b|[\d ]{7})|(?:message|text|contact|dm) me on"
)
_NOT_A_TRADE = re.compile(r"[a-z]*cialis[mtie][a-z]*|viagra[nh][a-z]*")  # as in "specialist"


class Signature(NamedTuple):
    part: Part
    value: str

    @property
    def name(self) -> str:
        return names.of_website(self.value) if self.part == "author_url" else self.value


class Judged(NamedTuple):
    risk: float
    scores: Scores | None = None


def of(comment: Comment) -> list[Signature]:
    parts = comment.other_parts.items()
    return [Signature(part, value) for part, value in parts if part.startswith("author_")]


def judge_all(
    comments: Sequence[Comment], policy: Policy, read: Callable[[Sequence[str]], Sequence[Array]]
) -> dict[Signature, Judged]:
    """Judge the signatures of some comments. `read` returns the policy's contexts of texts."""
    words = {each: names.english_words(each.name) for comment in comments for each in of(comment)}
    texts = [text for text in set(words.values()) if _is_worth_reading(text)]
    contexts = read(texts) if texts else []
    scored = {text: scores.of(policy, x) for text, x in zip(texts, contexts, strict=True)}
    return {each: _judge(each.name, text, scored.get(text)) for each, text in words.items()}


def _is_worth_reading(words: str) -> bool:
    return " " in words or _has_a_rude_word(words)


def _has_a_rude_word(words: str) -> bool:
    return not names.english().rude.isdisjoint(set(words.split()) - names.ALSO_NAMES)


def _judge(name: str, words: str, of_words: Scores | None) -> Judged:
    if _TRADES.search(_NOT_A_TRADE.sub("", clean(names.spaced(name)))):
        return Judged(TRADE_RISK, dict.fromkeys(scores.NAMES, 0.0) | {"spam": TRADE_RISK})
    if of_words is None:
        return Judged(0)
    harm = max(of_words[kind] for kind in scores.HARMS)
    weighed = harm * (RUDE_ODDS if _has_a_rude_word(words) else PLAIN_ODDS)
    return Judged(weighed / (weighed + 1 - harm), of_words)


def withheld(text: Assessment, part: Part, name: Judged) -> Assessment:
    """Return the assessment of a comment whose signature is bad."""
    choice = replace(
        text.choice, action="withhold", risk=name.risk, propensity=1.0, explored=False, reason=None
    )
    both = scores.highest(name.scores, text.scores)
    return replace(text, choice=choice, scores=both, precedent=None, by_precedent=None, part=part)
