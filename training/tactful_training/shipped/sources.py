"""List the public data sets, and say what each one's labels mean.

A 0 means only "not what this set labels": a hate set's 0 may be an insult. So a source gives a
target only for the outputs that it can speak for.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tactful_training.shipped.rows import Targets, harmless

_PRAISE = {"admiration", "approval", "gratitude", "love", "joy", "excitement", "positive"}
_COMPLAINT = {"disappointment", "sadness", "negative"}


@dataclass(frozen=True)
class PublicComment:
    cells: Mapping[str, str]
    label: float  # NaN where the source has none
    swears: bool
    rude: bool  # it has a word that is common in abuse, so a narrow set's 0 says little


def _ordinary(comment: PublicComment) -> Targets:
    """Nobody labelled these for abuse. They are presumed harmless, unless a word is rude."""
    if comment.rude and not comment.swears:
        return {}
    targets = harmless(comment.swears)
    if (kind := comment.cells.get("kind")) in _PRAISE | _COMPLAINT:
        targets["complaint"] = float(kind in _COMPLAINT)
    return targets


def _unlabelled(comment: PublicComment) -> Targets:
    return {}


def _spam(comment: PublicComment) -> Targets:
    if comment.label == 1:
        return {"harm": 1, "spam": 1, "threat": 0, "identity_attack": 0, "insult": 0}
    return {} if comment.rude else harmless(comment.swears)


def _toxicity(comment: PublicComment) -> Targets:
    """Take only an attack for harm, since these sets count swearing as toxic."""
    if not comment.label:
        return harmless(comment.swears) | {"toxicity": 0}
    attacks = [comment.cells.get(name) or 0 for name in ("insult", "threat", "identity_attack")]
    if attack := max(map(float, attacks)):
        return {"toxicity": comment.label, "harm": attack}
    return {"toxicity": comment.label} | ({} if comment.swears else {"harm": 0.8 * comment.label})


def _tweets(comment: PublicComment) -> Targets:
    """Leave the harm of the class "offensive" unknown: it holds much harmless dialect."""
    if comment.cells["class"] == "0":
        return {"toxicity": 1, "harm": 1, "identity_attack": 0.7}
    return {"toxicity": 1} if comment.label else _toxicity(comment)


def _influencers(comment: PublicComment) -> Targets:
    if comment.cells.get("kind") == "NOE":
        return harmless(swears=True)
    return _toxicity(comment) | ({"insult": 0.9} if comment.label else {})


def _narrow(sure: float, output: str | None = None) -> Callable[[PublicComment], Targets]:
    """Return the reading of a set that labels one kind of abuse. `sure` is how good its 1 is."""

    def targets(comment: PublicComment) -> Targets:
        own = {output: comment.label} if output else {}
        if comment.label:
            return own | {"harm": sure, "toxicity": sure}
        if comment.rude or comment.swears:
            return own | {"threat": 0}
        return own | {"harm": 0.05, "toxicity": 0.05, "insult": 0.03, "threat": 0}

    return targets


@dataclass(frozen=True)
class Source:
    file: str
    meaning: Callable[[PublicComment], Targets]
    quota: int  # its rows in a stage that takes a share of 1
    language: str = "en"  # of the rows that do not name theirs

    @property
    def name(self) -> str:
        return Path(self.file).name.partition(".")[0]


def _in_corpus(
    name: str, meaning: Callable[[PublicComment], Targets], quota: int, language: str = "en"
) -> Source:
    return Source(f"corpus/{name}.csv.gz", meaning, quota, language)


SOURCES = (
    _in_corpus("dynahate", _narrow(0.95), 9000),
    _in_corpus("cad", _narrow(0.9), 7000),
    _in_corpus("hatexplain", _narrow(0.9), 3000),
    _in_corpus("edos", _narrow(0.9, "sexism"), 4000),
    _in_corpus("convabuse", _narrow(0.9), 1200),
    _in_corpus("gab_hate", _narrow(0.9), 1200),
    _in_corpus("fox_news", _narrow(0.8), 800),
    _in_corpus("hatemoji_build", _narrow(0.9), 1200),
    _in_corpus("implicit_hate", _narrow(0.75), 2500),
    _in_corpus("jigsaw_six_labels", _toxicity, 4000),
    _in_corpus("jigsaw_2018_more", _toxicity, 6500),
    _in_corpus("jigsaw_severity_unlabelled", _unlabelled, 1000),
    _in_corpus("wiki_detox_identity", _toxicity, 400),
    _in_corpus("civil_comments", _toxicity, 6500),
    _in_corpus("civil_toxic_categories", _toxicity, 2500),
    _in_corpus("paradetox", _toxicity, 5000),
    _in_corpus("reddit_incivility", _toxicity, 2500),
    _in_corpus("reddit_toxichat", _toxicity, 2000),
    _in_corpus("stackoverflow_heat", _toxicity, 1800),
    _in_corpus("lol_tribunal", _toxicity, 5000),
    _in_corpus("dota_opendota", _toxicity, 2000),
    _in_corpus("goemotions", _ordinary, 6000),
    _in_corpus("goemotions_swearing", _ordinary, 800),
    _in_corpus("stackoverflow", _ordinary, 1500),
    _in_corpus("stackexchange", _ordinary, 1000),
    _in_corpus("ubuntu_irc", _ordinary, 2000),
    _in_corpus("banking_support", _ordinary, 500),
    _in_corpus("steam_reviews", _unlabelled, 500),
    _in_corpus("youtube_spam", _spam, 1300),
    _in_corpus("sms_spam", _spam, 800),
    _in_corpus("instagram_scam", _spam, 1600),
    _in_corpus("x_scam", _spam, 600),
    _in_corpus("telegram_spam", _spam, 500),
    _in_corpus("gambling_spam_id", _spam, 2500),
    Source("prior/davidson.csv", _tweets, 3000),
    Source("prior/wiki.csv", _toxicity, 800),
    Source("prior/wikitalk.csv", _toxicity, 2500),
    Source("prior/germeval.csv", _toxicity, 4500, "de"),
    _in_corpus("gahd_de", _narrow(0.95), 2500),
    _in_corpus("tupy_pt", _toxicity, 4000),
    _in_corpus("mlma_fr_ar_en", _narrow(0.75), 2500),
    _in_corpus("cold_zh", _narrow(0.9), 4000),
    _in_corpus("curse_ko", _toxicity, 2500),
    _in_corpus("apeach_ko", _narrow(0.9), 1500),
    _in_corpus("toxic_ja", _toxicity, 300),
    _in_corpus("uli_hi_en", _narrow(0.7), 3000),
    _in_corpus("news_comments_ar", _toxicity, 3000),
    _in_corpus("jigsaw_multi", _toxicity, 5500),
    _in_corpus("offendes_es", _influencers, 4500),
    _in_corpus("offenseval_tr", _toxicity, 4500),
    _in_corpus("poleval_pl", _toxicity, 3000),
    _in_corpus("parallel_jigsaw", _toxicity, 1200),
    _in_corpus("parallel_detox_hi", _toxicity, 900),
    _in_corpus("parallel_tatoeba", _ordinary, 3000),
    _in_corpus("parallel_nusax_id", _unlabelled, 300),
    _in_corpus("parallel_hinglish", _ordinary, 200),
)

# Each of these has both labels, and so a bar of its own for toxicity. The other rows are group 0.
_OWN_BAR = [s.name for s in SOURCES if s.meaning not in (_ordinary, _unlabelled, _spam)]
GROUPS = {name: number for number, name in enumerate(_OWN_BAR, 1)}
GROUPS["civil_toxic_categories"] = GROUPS["civil_comments"]
