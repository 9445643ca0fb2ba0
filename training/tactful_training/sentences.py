"""Generate model-labelled sentences by filling the patterns in sentences.toml."""

import functools
import random
import re
import tomllib
from importlib import resources
from typing import Any

from tactful.cleaning.lexicon import words

_FEW_WORDS = 5
_SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_ARTICLE = re.compile(r"\ban? (?=([aeiou])|\w)")


@functools.cache
def _file() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("sentences.toml").read_text("utf-8"))


@functools.cache
def _slots() -> dict[str, list[str]]:
    identities = _file()["identities"]
    nouns, slurs = ([pair.split("/") for pair in identities[key]] for key in ("nouns", "slurs"))
    adjectives = identities["adjectives"]
    return dict(_file()["slots"]) | {
        "adjective": adjectives,
        "group": [many for _, many in nouns]
        + [f"{each} [people|people|people|men|women|folks]" for each in adjectives],
        "single": [one for one, _ in nouns] + [f"{each} [person|man|woman]" for each in adjectives],
        "one": ["a {single}"],
        "slur": [one for one, _ in slurs],
        "slurs": [many for _, many in slurs],
    }


@functools.cache
def _group_words() -> frozenset[str]:
    named = [term for terms in _file()["identities"].values() for term in terms]
    single = {form for term in named for form in term.split("/") if " " not in form}
    return frozenset(single - {"man", "men", "girl", "straight", "blind", "brown", "foreign"})


def rude_words() -> set[str]:
    slots = ("bad", "beasts", "insult", "harm", "slur")
    return {term.removeprefix("a ") for slot in slots for term in _slots()[slot]}


def names_a_group(text: str) -> bool:
    return not _group_words().isdisjoint(words(text))


@functools.cache
def _signs(kind: str) -> frozenset[str]:
    if kind == "slur":
        return frozenset(_slots()["slur"] + _slots()["slurs"])
    endings = ("", "s", "es", "ed", "ing")
    return frozenset(stem + ending for stem in _file()["signs"][kind] for ending in endings)


def shows(kind: str, text: str) -> bool:
    """Return whether a text has a word of the kind, which is crude, violent or slur."""
    return not _signs(kind).isdisjoint(words(text))


def fill(pattern: str, rng: random.Random) -> str:
    while _SLOT.search(pattern) or _CHOICE.search(pattern):
        pattern = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), pattern)
        pattern = _SLOT.sub(lambda slot: rng.choice(_slots()[slot[1]]), pattern)
    return _ARTICLE.sub(lambda match: "an " if match[1] else "a ", pattern)


def plain(count: int, rng: random.Random) -> tuple[list[str], list[bool]]:
    """Return insults and kind words, and whether each is an insult."""
    insults = generate("abusive", count, rng)
    kind = [fill("{kind}.", rng) for _ in insults]
    return insults + kind, [True] * len(insults) + [False] * len(kind)


def other_rules(count: int, rng: random.Random) -> list[tuple[list[str], list[bool]]]:
    """Return, for each rule that is not about abuse, some texts and whether each breaks it."""

    def text(patterns: list[str]) -> str:
        return " ".join(fill(rng.choice(patterns) + ".", rng) for _ in range(rng.randint(1, 3)))

    labels = [True, False] * count
    return [
        ([text(rule["breaks" if breaks else "keeps"]) for breaks in labels], labels)
        for rule in _file()["rules"].values()
    ]


def generate(kind: str, count: int, rng: random.Random) -> list[str]:
    """Return up to `count` different sentences of a kind.

    The kinds are hateful, abusive, crude, mentions and harmless.
    """
    texts = []
    for _ in range(count):
        pattern = rng.choice(_file()["patterns"][kind])
        if not pattern.endswith("?"):
            pattern += "[|||||, {tail}][.|.|.|!|]"
        text = fill(pattern, rng)
        # A few words about a group could by chance be a sentence of some test set.
        bare = len(words(text)) <= _FEW_WORDS and names_a_group(text)
        texts.append(fill("{lead} " if bare else "[||||{lead} ]", rng) + text)
    return list(dict.fromkeys(texts))
