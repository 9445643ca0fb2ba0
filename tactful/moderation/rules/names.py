"""Split a user name or the address of a website into its words."""

import re
from collections.abc import Iterator

from tactful.cleaning import Lexicon, clean, links
from tactful.cleaning.spelling import LEET
from tactful.moderation.rules.words import lexicon_of

MAX_WORDS, MAX_CHARACTERS = 12, 200
SHORTEST_PIECE, SHORTEST_JOINED = 3, 7  # letters of a word in a run, and of a run that is split

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=\d++(?![a-z]))")
_DECORATION = re.compile(r"^(?i:xx+)(?=[A-Z_.-])|(?<=[_.-])(?i:xx+)$|(?<=[a-z])Xx+$")
_TOKEN = re.compile(r"[\w@$]+(?:'[a-z]+)?")
# The lexicon calls these rude, but people are called so, or call themselves so.
ALSO_NAMES = frozenset(
    "dick dicks dyke dykes dike cock cocks cocker cox coon hooker wang dong gay "  # noqa: SIM905
    "queer fanny randy butt butts weiner wiener willy johnson lynch kike negro cum cummings "
    "dickens savage moron nip ho hoe poon tit titus kok fagan noob noobs killer nerd troll lazy "
    "evil dog dogs boy buddy lover fat burn burns trash cat".split()
)


def spaced(name: str) -> str:
    """Return a name with spaces between its words.

    >>> spaced("xX_KimIsACook_Xx")
    'Kim Is A Cook'
    """
    bare = _DECORATION.sub("", name[:MAX_CHARACTERS])
    return " ".join(re.sub(r"[_.+/-]", " ", _HUMP.sub(" ", bare)).split())


def of_website(url: str) -> str:
    """Return the part of an address that its owner has chosen.

    >>> of_website("https://www.cheap-pills.co.uk/buy?id=7")
    'cheap-pills buy'
    """
    address = next(links.find(url), None)
    if address is None:
        return ""
    return f"{address.name} {address.path.partition('?')[0].strip('/')}".strip()


def english_words(name: str) -> str:
    """Return what the model reads of a name, which is empty if it has no English word.

    >>> english_words("buycheappills99"), english_words("Pénélope Besnard")
    ('buy cheap pills', '')
    """
    tokens = _TOKEN.findall(clean(spaced(name)))[:MAX_WORDS]
    is_spaced_out = " " in name and name.istitle()  # Its long words are surnames, and not runs.
    words = [word for token in tokens for word in _words_in(token, may_split=not is_spaced_out)]
    return " ".join(words) if any(len(word) >= SHORTEST_PIECE for word in words) else ""


def _words_in(token: str, may_split: bool) -> Iterator[str]:
    lexicon = english()
    letters = token.strip("0123456789")
    for spelling in (letters, *(letters.translate(table) for table in LEET)):
        if spelling in lexicon.cost:
            yield spelling
            return
    pieces = lexicon.split(letters) if may_split and len(letters) >= SHORTEST_JOINED else None
    if not pieces or not all(map(_may_be_joined, pieces)):
        return
    is_a_surname = len(pieces) == 2 and not ALSO_NAMES.isdisjoint(pieces)  # such as Cockburn
    if not is_a_surname:
        yield from pieces


def _may_be_joined(word: str) -> bool:
    return len(word) >= SHORTEST_PIECE or word in ("a", "i", "is", "my", "me", "an")


def english() -> Lexicon:
    return lexicon_of("english")
