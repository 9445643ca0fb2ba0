# ruff: noqa: RUF001
"""Handle invisible characters, emoji, and letters that only look Latin."""

import functools
import re
import unicodedata

import emoji
import ftfy
import regex


def _pairs(others: str, latin: str) -> dict[str, str]:
    return dict(zip(others, latin, strict=True))


_CYRILLIC = _pairs("аеорсухАВЕКМНОРСТХ", "aeopcyxABEKMHOPCTX")
# Homoglyphs cannot be told from Latin letters. Look-alikes pass for them only in a Latin word.
_HOMOGLYPHS = (
    _CYRILLIC
    | _pairs("іјѕһԁԛԝӏүІЈЅҮԌԜӀ", "ijshdqwlyIJSYGWI")
    | _pairs("οιϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹ", "oicjABEZHIKMNOPTYXC")
    | _pairs("օոսհցՕՏՍ", "onuhgOSU")
    | _pairs("ᎪᏴᏟᎠᎬᏀᎻᎫᏦᏞᎷᏢᏚᎢᏙᎳᏃ", "ABCDEGHJKLMPSTVWZ")
    | _pairs("ꓮꓐꓚꓓꓰꓝꓖꓧꓲꓙꓗꓡꓟꓠꓳꓑꓣꓢꓔꓴꓦꓪꓫꓬꓜ", "ABCDEFGHIJKLMNOPRSTUVWXYZ")
)
_LOOK_ALIKES = (
    _HOMOGLYPHS
    | _pairs("вгєёїикмнптцшьяѵԍУИЯ", "breeinkmhntuwbrvgYNR")
    | _pairs("αβγεηκμνρστυχως", "abyenkuvpotuxwc")
)
_TO_CYRILLIC = {latin: other for other, latin in _CYRILLIC.items()}

_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
_JOINERS = "\u200c\u200d"
_QUOTES = _pairs("‘’‚“”„", "'''\"\"\"")
_DECORATED = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|(?:PARENTHESIZED|NEGATIVE \w+) LATIN \w+ LETTER|"
    r"LATIN SMALL LETTER SCRIPT) ([A-Z])"
)
_FLAG_LETTERS = {0x1F1E6 + i: chr(ord("a") + i) for i in range(26)}
_PICTURES = re.compile("[\u2190-\u2bff\U0001f000-\U0001faff]")
_REPEATED_PICTURES = re.compile(r"(\0[^\0]++\0)(?:\s*+\1)++")
# Arabic and Indic scripts spell with joiners. After any other character, a joiner only disguises.
_STRAY_JOINERS = re.compile(rf"(?<![\u0600-\u1cff{_JOINERS}])[{_JOINERS}]+")
_LATIN_MARKS = re.compile(
    r"(?<=[\x00-\u024f\u1e00-\u1eff])[\u0300-\u036f\u0488\u0489\u20d0-\u20f0]+"
)
# The two libraries take quadratic time on one long run of joined emoji, or of combining marks.
_EMOJI_PIECE = re.compile(r".{1,200}\S{0,56}", re.DOTALL)
_EXCESS_MARKS = regex.compile(r"\p{M}{30}\K\p{M}+")  # 30 is the limit of Unicode's stream-safe form
_WORD = re.compile(r"[^\W\d_]+")


def visible(text: str) -> str:
    """Spell out emoji, make decorated letters plain, and remove characters that do not show."""
    if text.isascii() and text.isprintable():
        return text
    text = "".join(map(_plain, ftfy.fix_encoding(text)))
    if _PICTURES.search(text):
        named = _EMOJI_PIECE.sub(lambda piece: emoji.replace_emoji(piece[0], _name), text)
        text = _REPEATED_PICTURES.sub(r"\1", named)
        text = text.replace("\0", " ").translate(_FLAG_LETTERS)
    text = _EXCESS_MARKS.sub("", _STRAY_JOINERS.sub("", text))
    return _LATIN_MARKS.sub("", unicodedata.normalize("NFC", text))


def _name(_: str, picture: dict[str, str]) -> str:
    name = re.sub(r"_[a-z-]+_skin_tone", "", picture["en"].strip(":"))
    return f"\0({name.replace('_', ' ')})\0"


@functools.lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    if character in _JOINERS or character.isspace():
        return "\n" if character in "\u2028\u2029\x85" else character
    if character in _BLANKS:
        return " "
    name = unicodedata.name(character, "")
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs")
    if hidden or name.startswith(("VARIATION SELECTOR", "COMBINING GRAPHEME")):
        return ""
    if decorated := _DECORATED.fullmatch(name):
        return decorated[1].lower()
    folded = unicodedata.normalize("NFKC", character)
    if folded.isascii() and (folded.isalnum() or character == "…") and character not in "ªº™":
        return folded
    return _QUOTES.get(character, character)


def one_script(text: str) -> str:
    """Put each word of mixed alphabets into one. Leave real words of other alphabets alone."""
    if text.isascii():
        return text
    letters = [c for c in text if c.isalpha()]
    others = [c for c in letters if c > "\u036f" and not "\u1e00" <= c <= "\u1eff"]
    disguise_only = len(others) < len(letters) and all(c in _HOMOGLYPHS for c in others)
    cyrillic = [c for c in others if "\u0400" <= c <= "\u04ff" and c not in _HOMOGLYPHS]
    is_cyrillic = len(cyrillic) > len(letters) / 4

    def convert(match: re.Match[str]) -> str:
        word = match[0]
        mixed = not word.isascii() and any(c.isascii() for c in word)
        if mixed and is_cyrillic and all(c in _TO_CYRILLIC or not c.isascii() for c in word):
            return "".join(_TO_CYRILLIC.get(c, c) for c in word)
        if disguise_only or (mixed and all(c in _LOOK_ALIKES or c < "\u0370" for c in word)):
            return "".join(_LOOK_ALIKES.get(c, c) for c in word)
        return word

    return _WORD.sub(convert, text) if others else text
