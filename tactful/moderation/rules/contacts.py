"""Find phone numbers and email addresses in a text from `links.as_typed`."""

import re

import phonenumbers
from phonenumbers import Leniency, PhoneNumberMatcher

# A number without a country code counts if it is valid in one of these.
REGIONS = ("US", "GB", "DE", "FR", "IN", "BR", "AU", "ES")
MAX_NUMBERS = 50  # A text with more long numbers counts as having a phone number among them.

_EMAIL = re.compile(r"[\w+-](?:@| ?[\[({]at[\])}] ?)[\w-]++(?:\.[\w-]++)*?\.[^\W\d_]{2}")
_ADDRESS = re.compile(r"https?://(?!wa\.me/)\S++")
_NUMBER = re.compile(
    r"(?<![\w$#=])(?<!\d[.,-])\+?\(?\d(?:[ ().\u2010-\u2015-]{0,3}+\d){7,16}+(?!\w|:\d)"
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}")
# These are dates, IP addresses and decimals.
_NO_PHONE = re.compile(r"\d{1,4}([.-])\d\d?\1\d{1,4}(?: .*)?|\d{1,3}(?:\.\d{1,3}){3}|\d+\.\d+")


def has_email(typed: str) -> bool:
    return bool(_EMAIL.search(typed))


def has_phone(typed: str) -> bool:
    numbers = set(_NUMBER.findall(_ADDRESS.sub(" ", typed)))
    return len(numbers) > MAX_NUMBERS or any(map(_is_phone, numbers))


def _is_phone(number: str) -> bool:
    if number.startswith("+"):
        return phonenumbers.is_possible_number_string(number, REGIONS[0])
    if _NO_PHONE.fullmatch(number):
        return False
    return bool(_NORTH_AMERICAN.match(number)) or any(
        PhoneNumberMatcher(number, region, Leniency.STRICT_GROUPING).has_next()
        for region in REGIONS
    )
