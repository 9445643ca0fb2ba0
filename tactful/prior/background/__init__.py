"""Comments that stand in for a community's own. They are model-written and model-labelled.

Each file holds comments of one label. A rebuild draws from them again, so a change to these files
changes the models that stored ledgers give.
"""

from importlib import resources


def ordinary() -> list[str]:
    return _lines("ordinary-chat.txt") + _lines("ordinary-forums.txt")


def abusive() -> list[str]:
    return _lines("abusive.txt")


def assorted() -> list[str]:
    """Return about 1,100 harmless comments on all subjects, a third of them on the news."""
    return ordinary()[::2] + _lines("assorted.txt")


def by_language() -> dict[str, list[str]]:
    """Return about 80 harmless comments in each of the model's languages."""
    found = {"en": ordinary()[::10]}
    for line in _lines("languages.txt"):
        code, _, text = line.partition("\t")
        found.setdefault(code, []).append(text)
    return found


def _lines(name: str) -> list[str]:
    return resources.files(__package__).joinpath(name).read_text("utf-8").splitlines()
