"""Find phone numbers and email addresses in a text as it was typed."""

import re

import phonenumbers
from phonenumbers import Leniency, PhoneNumberMatcher

# A number without a country code counts if it is valid in one of these.
REGIONS = ("US", "GB", "DE", "FR", "IN", "BR", "AU", "ES")
MAX_NUMBERS = 50  # A text with more long numbers counts as having a phone number among them.

# "@jo@example.com" is a name on the fediverse.
_EMAIL = re.compile(
    r"(?<![\w.+@-])[\w.+-]++(?:@| ?[\[({]at[\])}] ?)[\w-]++(?:\.[\w-]++)*?\.[^\W\d_]{2}",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"https?://(?!wa\.me/)\S++", re.IGNORECASE)
_PLAIN_SIGNS = str.maketrans(
    dict.fromkeys("\u2719\u271a\u2795", "+") | {"\ufe0f": "", "\u20e3": ""}
)
_ORNAMENT = re.compile(r"(?<=\d)[\u2022\u00b7\u2190-\u21ff\u2500-\u27bf](?=\d)")
_SPACED_DIGITS = re.compile(r"(?<![\d.,])(?<!\d )\d(?: \d){8,14}+(?! ?\d)")
_NUMBER = re.compile(
    r"(?<![\w$#=])(?<!\d[.,-])\+?\(?\d(?:[ ().\u2010-\u2015-]{0,3}+\d){7,16}+(?!\w|:\d)"
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}")
# These are dates, IP addresses and decimals.
_NO_PHONE = re.compile(r"\d{1,4}([.-])\d\d?\1\d{1,4}(?: .*)?|\d{1,3}(?:\.\d{1,3}){3}|\d+\.\d+")


def has_email(typed: str) -> bool:
    return bool(_EMAIL.search(typed))


def has_phone(typed: str) -> bool:
    text = _ORNAMENT.sub("-", _ADDRESS.sub(" ", typed).translate(_PLAIN_SIGNS))
    numbers = set(_NUMBER.findall(_SPACED_DIGITS.sub(_joined, text)))
    return len(numbers) > MAX_NUMBERS or any(map(_is_phone, numbers))


def _joined(spaced: re.Match[str]) -> str:
    """Join digits that have a space after each, unless they are just counting."""
    digits = spaced[0].replace(" ", "")
    return spaced[0] if digits in "01234567890" or digits in "9876543210" else digits


def _is_phone(number: str) -> bool:
    if number.startswith("+"):
        return phonenumbers.is_possible_number_string(number, REGIONS[0])
    if _NO_PHONE.fullmatch(number):
        return False
    return bool(_NORTH_AMERICAN.match(number)) or any(
        PhoneNumberMatcher(number, region, Leniency.STRICT_GROUPING).has_next()
        for region in REGIONS
    )
